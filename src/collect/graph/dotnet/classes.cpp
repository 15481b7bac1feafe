#include "collect/graph/dotnet/classes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace memwhy::graph {
namespace {

// Offsets in the runtime's MethodTable.
constexpr int kAuxiliaryData = 32;
constexpr int kClassOrSharedType = 40;  // It is the latter if one of its two lowest bits is set.
constexpr int kItemType = 48;

// The runtime's FieldDesc.
struct FieldDescription {
  Address owner;
  uint32_t row : 17, : 7, is_static : 1, is_thread_static : 1, is_in_file : 1, : 5;
  uint32_t offset : 27, type : 5;
};
constexpr uint32_t kStruct = 0x11;  // A static one is boxed.
constexpr uint32_t kReference = 0x12;

// The compiler calls the field of a property "<Outputs>k__BackingField", and that of an async
// method's variable "<outputs>5__2".
std::string as_in_source(std::string_view field) {
  if (field.ends_with("__this")) return "this";
  const size_t end = field.find('>');
  return std::string(field.starts_with('<') && end > 1 ? field.substr(1, end - 1) : field);
}

}  // namespace

// Instances of a generic class share one list, which is that of the type that stands for them all.
std::vector<ManagedClasses::Field> ManagedClasses::fields_declared_by(Address type) {
  constexpr size_t kMostFields = 4096;
  Address details = memory_.load(type + kClassOrSharedType);
  if (details % 4 != 0) {
    type = details / 4 * 4;
    details = memory_.load(type + kClassOrSharedType);
  }
  const auto words = memory_.load<std::array<Address, 5>>(details);
  const auto* own = std::find(words.begin(), words.end() - 1, type);
  std::vector<Field> fields;
  for (size_t at = 0; own + 1 != words.end() && at < kMostFields; ++at) {
    const auto field = memory_.load<FieldDescription>(own[1] + at * sizeof(FieldDescription));
    // What follows the list may begin with the same word, but it has no type there.
    if (field.owner != type || field.type == 0) break;
    const bool is_on_heap = (field.type == kStruct || field.type == kReference) &&
                            field.is_thread_static == 0 && field.is_in_file == 0;
    if (field.is_static == 0 || is_on_heap)
      fields.push_back({field.row, field.offset, field.is_static != 0});
  }
  return fields;
}

std::string ManagedClasses::name_of(Address type, int depth) {
  constexpr int kDeepest = 3;
  const auto found = code_.classes().find(type);
  if (found == code_.classes().end()) {
    const std::string item = heap_.is_array_type(type) && depth < kDeepest
                                 ? name_of(memory_.load(type + kItemType), depth + 1)
                                 : "";
    return item.empty() ? "" : item + "[]";
  }
  const auto [module, token, arguments] = found->second;
  std::string name = code_.assembly_of(module).class_name(token);
  for (size_t tick = 0; (tick = name.find('`')) != std::string::npos;)
    name.erase(tick, name.find('+', tick) - tick);
  std::ranges::replace(name, '+', '.');
  std::ranges::replace(name, ' ', '_');
  if (arguments.empty() || name.empty() || depth >= kDeepest) return name;
  std::vector<std::string> brief;
  for (const Address argument : arguments) {
    const std::string its = name_of(argument, depth + 1);
    brief.push_back(its.substr(its.rfind('.') + 1));
  }
  return fmt::format("{}<{}>", name, fmt::join(brief, ","));
}

// The compiler's class for them is "Job.<Train>d__4". A release build makes it a struct, which lies
// within the task.
void ManagedClasses::add_variables_of_method(Address type, ManagedClass& known) {
  const auto found = code_.classes().find(type);
  if (found == code_.classes().end()) return;
  const auto [module, token, arguments] = found->second;
  const auto inner = std::ranges::find_if(
      known.fields, [](const auto& field) { return field.second == "StateMachine"; });
  if (code_.is_of_framework(module)) {
    if (inner == known.fields.end() || arguments.empty() || !heap_.is_struct_type(arguments.back()))
      return;
    const ManagedClass& machine = of_type(arguments.back());
    const uint64_t start = inner->first;
    for (const auto& [offset, name] : machine.fields) known.fields[start + offset - 8] = name;
    known.method = machine.method;
  } else if (const size_t end = known.name.find(">d__"); end != std::string::npos) {
    known.method = known.name.substr(0, end) + "()";
    std::erase_if(known.method, [](char letter) { return letter == '<' || letter == '>'; });
  }
}

const ManagedClass& ManagedClasses::of_type(Address type) {
  constexpr int kDeepestHierarchy = 64;
  const auto [entry, is_new] = known_.try_emplace(type);
  ManagedClass& known = entry->second;
  if (!is_new) return known;
  known.name = name_of(type, 0);
  const Address own = type;
  for (int depth = 0; depth < kDeepestHierarchy; ++depth, type = heap_.parent_of(type)) {
    const auto found = code_.classes().find(type);
    if (found == code_.classes().end()) break;
    const dotnet::Assembly& assembly = code_.assembly_of(found->second.module);
    if (const std::string name = assembly.class_name(found->second.token);
        depth == 0 && name.starts_with("System.Collections.")) {
      known.is_collection = true;
      known.is_part_of_collection = std::ranges::any_of(
          std::array{"+", "Node`", "Segment`"},
          [&](const char* part) { return name.find(part) != std::string::npos; });
    }
    if (depth == 0) known.may_own_blocks = !code_.is_of_framework(found->second.module);
    for (const auto [token, offset, is_static] : fields_declared_by(type)) {
      if (!is_static) known.fields[8 + offset] = as_in_source(assembly.field_name(token));
    }
  }
  add_variables_of_method(own, known);
  known.may_own_blocks |=
      known.name == "System.IntPtr" || known.is_part_of_collection ||
      std::ranges::any_of(known.fields, [](const auto& field) { return field.second == "handle"; });
  return known;
}

std::optional<Address> ManagedClasses::field_of(Address object, std::string_view name) {
  for (const auto& [offset, its_name] : of(object).fields) {
    if (its_name == name) return object + offset;
  }
  return std::nullopt;
}

// From .NET 9 each class has its own. Three words before its auxiliary data say where, and whose.
Address ManagedClasses::statics_of_class(Address type) {
  const auto [references, numbers, owner] =
      memory_.load<std::array<Address, 3>>(memory_.load(type + kAuxiliaryData) - 24);
  return owner == type ? references / 2 * 2 : 0;
}

// The hook has one static field, which holds a marker. So these are the offsets that lead there.
std::optional<ManagedClasses::StaticsOfModules> ManagedClasses::locate_statics_of_modules(
    Address marker_type) {
  const auto marker = code_.classes().find(marker_type);
  if (marker == code_.classes().end()) return std::nullopt;
  const Address module = marker->second.module;
  for (const auto& [type, known] : code_.classes()) {
    if (known.module != module || statics_of_class(type) != 0) continue;
    for (const auto [token, offset, is_static] : fields_declared_by(type)) {
      for (uint64_t first = 0; is_static && first < 2048; first += 8) {
        for (uint64_t second = 0; second < 64; second += 8) {
          const Address slot = memory_.load(memory_.load(module + first) + second) + offset;
          if (heap_.contains(slot) && heap_.type_of(memory_.load(slot)) == marker_type)
            return StaticsOfModules{first, second};
        }
      }
    }
  }
  return std::nullopt;
}

std::map<Address, StaticField> ManagedClasses::static_fields(Address marker_type) {
  const auto classes = code_.classes();
  const std::optional<StaticsOfModules> of_modules = locate_statics_of_modules(marker_type);
  std::map<Address, StaticField> fields;
  for (const auto& [type, known] : classes) {
    const Address first = of_modules && known.arguments.empty()
                              ? memory_.load(memory_.load(known.module + of_modules->in_module) +
                                             of_modules->in_statics)
                              : statics_of_class(type);
    if (!heap_.contains(first)) continue;
    for (const auto [token, offset, is_static] : fields_declared_by(type)) {
      if (!is_static || memory_.load(first + offset) == 0) continue;
      fields[first + offset] = {type,
                                as_in_source(code_.assembly_of(known.module).field_name(token)),
                                code_.is_of_framework(known.module)};
    }
  }
  return fields;
}

}  // namespace memwhy::graph
