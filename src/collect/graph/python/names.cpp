#include "collect/graph/python/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "collect/graph/frameworks/classes.h"
#include "collect/graph/frameworks/numpy.h"
#include "collect/graph/python/frame.h"

namespace memwhy::graph {
namespace {

// PyMemberDef, by which __slots__ and C types declare their fields.
struct Member {
  Address name;
  int64_t type;
  int64_t offset;
  int64_t flags;
  Address doc;
};

uint64_t bytes_viewed_by_memoryview(Python& python, Address view) {
  constexpr uint32_t kIsReleased = 1;
  Memory& memory = python.memory;
  const Address exporter = memory.load(view + 64);
  if ((memory.load<uint32_t>(view + 40) & kIsReleased) != 0 || exporter == 0) return 0;
  const uint64_t views = memory.load(memory.load(view + 24) + 24);
  return memory.load(view + 72) * python.reference_count(exporter) * views;
}

}  // namespace

const std::string& Names::type_name(const Type& own) {
  constexpr size_t kLongest = 300;
  const auto [entry, is_new] = type_names_.try_emplace(&own);
  std::string& text = entry->second;
  for (const Type* type = &own; is_new && type != nullptr && text.size() < kLongest;
       type = type->base) {
    if (!text.empty() && type->base == nullptr) break;
    if (!text.empty()) text += ' ';
    if (type->has(type_flag::kHeapType) && type->name.find('.') == std::string::npos) {
      const Address dict = python_.memory.load(type->address + type_field::kDict);
      text += python_.text_of(python_.look_up(dict, "__module__")) + '.';
    }
    text += type->name;
  }
  return text;
}

void Names::describe(const Node& node, Hop& hop) {
  if (node.type == nullptr) return;
  hop.type = type_name(*node.type);
  if (python_.type_of(node.address) != node.type) return;
  if (const Type* own = node.type->kind == Kind::kType ? python_.types.at(node.address) : nullptr) {
    const std::string& names = type_name(*own);
    hop.type += kClassPrefix + names.substr(0, names.find(' '));
  }
  hop.length = python_.length_of(node.address, *node.type);
  hop.capacity = python_.capacity_of(node.address, *node.type);
}

// The compiler interns the words in source code. Text that came from data is not interned.
bool Names::is_source_word(Address string) {
  const std::string word = python_.text_of(string, 39);
  const auto is_letter = [](unsigned char letter) { return letter == '_' || std::isalnum(letter); };
  return !word.empty() && word.size() == python_.item_count(string) &&
         (python_.memory.load<uint8_t>(string + cpython::kStringState) & 3) != 0 &&
         std::ranges::all_of(word, is_letter);
}

std::optional<std::string> Names::numbers_in(Address key, int depth) {
  if (const auto integer = python_.integer_of(key)) return std::to_string(*integer);
  if (python_.is(Kind::kFloat, key))
    return fmt::format("{:g}", python_.memory.load<double>(key + 16));
  const uint64_t count = python_.item_count(key);
  if (!python_.is(Kind::kTuple, key) || count > 6 || depth > 1) return std::nullopt;
  std::vector<std::string> items;
  for (uint64_t at = 0; at < count; ++at) {
    auto item =
        numbers_in(python_.memory.load(key + python_.layout.tuple_items + 8 * at), depth + 1);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  return fmt::format("({}{})", fmt::join(items, ", "), count == 1 ? "," : "");
}

// An entry keeps its place when its value changes, and moves only if earlier ones are deleted.
Address Names::key_of(const Node& dict, const Node& child, uint32_t index) {
  constexpr uint64_t kMostEntries = 512;
  if (python_.type_of(dict.address) != dict.type) return 0;
  Memory& memory = python_.memory;
  const Entries entries = python_.entries_of(dict.address);
  const Address value = index < entries.count ? memory.load(entries.value_at(index)) : 0;
  const Type* now = python_.type_of(value);
  // A dead value has only been replaced again, and another entry may have got the child's address.
  if (value == child.address || (value != 0 && (now == nullptr || now == child.type)))
    return memory.load(entries.key_at(index));
  for (uint64_t at = 0; at < std::min(entries.count, kMostEntries); ++at) {
    if (memory.load(entries.value_at(at)) == child.address) return memory.load(entries.key_at(at));
  }
  // Python sets each variable to None as it ends.
  return now != nullptr && now->name != "NoneType" ? memory.load(entries.key_at(index)) : 0;
}

std::string Names::field_name(const Node& parent, const Node& child, uint32_t offset) {
  constexpr int kMostMembers = 1024;
  const auto is_at = [offset](int64_t field) { return std::cmp_equal(field, offset); };
  for (const Type* type = parent.type; type != nullptr; type = type->base) {
    const Address members = python_.memory.load(type->address + type_field::kMembers);
    for (int at = 0; members != 0 && at < kMostMembers; ++at) {
      const auto member = python_.memory.load<Member>(members + at * sizeof(Member));
      if (member.name == 0) break;
      if (is_at(member.offset)) return python_.memory.text(member.name, 63);
    }
  }
  // C types compute these attributes, so no table lists their fields.
  const Kind kind = parent.type->kind;
  const Kind child_kind = child.type != nullptr ? child.type->kind : Kind::kOther;
  if (kind == Kind::kBuiltInFunction) return "__self__";
  if (kind == Kind::kCell) return "cell_contents";
  if (kind == Kind::kArray && is_at(NumpyArray::kBaseField)) return "base";
  if (kind == Kind::kArray && is_at(NumpyArray::kTypeField)) return "dtype";
  if (kind == Kind::kFunction && is_at(python_.layout.function_defaults)) return "__defaults__";
  if (kind == Kind::kFunction && is_at(python_.layout.function_keyword_defaults))
    return "__kwdefaults__";
  if (child_kind == Kind::kTraceback) return kind == Kind::kTraceback ? "tb_next" : "__traceback__";
  if (child_kind == Kind::kFrame && kind == Kind::kGenerator) return "gi_frame";
  return child_kind == Kind::kFrame && kind == Kind::kFrame ? "f_back" : "";
}

void Names::name_link(const Node& parent, bool holds_attributes, const Node& child, Slot slot,
                      bool may_quote, Hop& hop) {
  constexpr uint64_t kMostNamedKeys = 256;
  const auto set = [&hop](Link link, std::string label) {
    hop.link = label.empty() ? Link::kUnnamed : link;
    hop.label = std::move(label);
  };
  hop.link = Link::kUnnamed;
  switch (slot.place()) {
    case Place::kItem: return set(Link::kIndex, std::to_string(slot.index()));
    case Place::kField: return set(Link::kAttribute, field_name(parent, child, slot.index()));
    case Place::kClass: return set(Link::kAttribute, "__class__");
    case Place::kFar: hop.link = Link::kChain; return;
    case Place::kVariable:
      return set(Link::kLocal, PythonFrame(python_, parent.address).variable_name(slot.index()));
    case Place::kAttribute: {
      const Entries names = python_.shared_keys_of(*parent.type);
      if (slot.index() >= names.count) return;
      return set(Link::kAttribute,
                 python_.text_of(python_.memory.load(names.key_at(slot.index()))));
    }
    case Place::kValue: {
      const Address key = key_of(parent, child, slot.index());
      if (holds_attributes) return set(Link::kAttribute, python_.text_of(key));
      hop.link = Link::kKey;
      if (is_source_word(key) && python_.item_count(parent.address) <= kMostNamedKeys) {
        hop.label = fmt::format("'{}'", python_.text_of(key));
      } else if (may_quote) {
        hop.label = numbers_in(key, 0).value_or("");
      }
      return;
    }
    default: return;
  }
}

std::string Names::function_of(const Node& frame) {
  return PythonFrame(python_, frame.address).function_name();
}

bool Names::has_interned_strings(const Node& node) {
  constexpr uint64_t kEnough = 16;
  if (node.type == nullptr || !python_.is(Kind::kDict, node.address)) return false;
  const Entries entries = python_.entries_of(node.address);
  for (uint64_t at = 0; at < std::min(entries.count, kEnough); ++at) {
    if (python_.memory.load(entries.key_at(at)) != python_.memory.load(entries.value_at(at)))
      return false;
  }
  return entries.count >= kEnough;
}

double Names::share_viewed_by(const Node& node) {
  return share_viewed_by_arrow(python_.memory, python_.heap, node.address);
}

double Names::share_viewed_by_column(const Node& node) {
  return share_viewed_by_polars(python_.memory, python_.heap, node.address);
}

uint64_t Names::bytes_viewed_by(const Node& node, Block block) {
  if (node.class_name != nullptr && role_of(*node.class_name) == ClassRole::kTensor)
    return bytes_viewed_by_tensor(python_.memory, python_.heap, node.address, block);
  if (node.type == nullptr || python_.type_of(node.address) != node.type) return 0;
  if (node.type->kind == Kind::kMemoryView)
    return bytes_viewed_by_memoryview(python_, node.address);
  if (node.type->kind != Kind::kArray) return 0;
  const NumpyArray array(python_.memory, node.address);
  return array.bytes() * (array.base() != 0 ? python_.reference_count(array.base()) : 1);
}

}  // namespace memwhy::graph
