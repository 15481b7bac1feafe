#include "collect/graph/dotnet/names.h"

#include <fmt/format.h>

#include "collect/graph/frameworks/classes.h"

namespace memwhy::graph {

std::optional<int64_t> ManagedNames::length_of(Address object) {
  const auto count_in = [&](std::string_view field) -> std::optional<int64_t> {
    const std::optional<Address> address = walk_.classes().field_of(object, field);
    if (!address) return std::nullopt;
    return walk_.memory().load<uint32_t>(*address);
  };
  if (walk_.is_array(object)) return walk_.memory().load<uint32_t>(object + 8);
  if (!walk_.classes().of(object).is_collection) return std::nullopt;
  for (const char* field : {"_size", "_count", "count"}) {
    if (const auto count = count_in(field))
      return std::max<int64_t>(0, *count - count_in("_freeCount").value_or(0));
  }
  return std::nullopt;
}

void ManagedNames::describe(const Node& node, Hop& hop) {
  constexpr size_t kLongest = 300;
  if (!walk_.is_object(node.address)) return;
  Address type = walk_.managed_heap().type_of(node.address);
  hop.type = walk_.classes().of_type(type).name;
  hop.length = length_of(node.address);
  while (!hop.type.empty() && hop.type.size() < kLongest) {
    type = walk_.managed_heap().parent_of(type);
    const std::string& base = walk_.classes().of_type(type).name;
    if (base.empty() || base == "System.Object") break;
    hop.type += ' ' + base;
  }
}

// A reference may lie within a struct, which is then the field.
std::string ManagedNames::field_name(const Node& parent, uint32_t offset) {
  if (parent.kind == Reference::Kind::kFrame) {
    for (const auto& [slot, field] : walk_.static_fields()) {
      if (field.owner == parent.address && slot % kStaticOffsets == offset) return field.name;
    }
  }
  if (!walk_.is_object(parent.address)) return "";
  const auto& fields = walk_.classes().of(parent.address).fields;
  const auto after = fields.upper_bound(offset);
  return after == fields.begin() ? "" : std::prev(after)->second;
}

void ManagedNames::name_link(const Node& parent, bool /*holds_attributes*/, const Node& /*child*/,
                             Slot slot, bool /*may_quote*/, Hop& hop) {
  hop.link = Link::kUnnamed;
  const bool is_on_stack =
      parent.kind == Reference::Kind::kFrame && method_at(methods_, parent.address) != nullptr;
  const Place place = slot.place() != kLastResort ? slot.place()
                      : is_on_stack               ? Place::kVariable
                                                  : Place::kAttribute;
  switch (place) {
    case Place::kAttribute:
      hop.label = field_name(parent, slot.index());
      if (!hop.label.empty()) hop.link = Link::kAttribute;
      return;
    case Place::kVariable: {
      if (!is_on_stack) return;
      // Compiled code has no names for its variables.
      std::string own = hop.type.substr(0, hop.type.find(' '));
      own.erase(0, own.rfind('.') + 1);
      hop.link = Link::kLocal;
      hop.label = own.starts_with("<>c")
                      ? "(a closure)"
                      : fmt::format("(a local {})", own.empty() ? "object" : own);
      return;
    }
    case Place::kItem:
      // The runtime keeps thread-static fields in such arrays.
      if (walk_.classes().of(parent.address).name == "System.Object[]") return;
      [[fallthrough]];
    case Place::kValue: hop.link = Link::kIndex; return;
    case Place::kFar: hop.link = Link::kChain; return;
    default: return;
  }
}

std::string ManagedNames::function_of(const Node& frame) {
  const CompiledMethod* method = method_at(methods_, frame.address);
  return method != nullptr ? method->function : "";
}

uint64_t ManagedNames::bytes_viewed_by(const Node& node, Block block) {
  if (node.class_name == nullptr || role_of(*node.class_name) != ClassRole::kTensor) return 0;
  return bytes_viewed_by_tensor(walk_.memory(), walk_.native_heap(), node.address, block);
}

}  // namespace memwhy::graph
