#include "injected/agent/names.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "injected/agent/frames.h"
#include "injected/agent/views.h"

namespace memwhy::agent {
namespace {

using protocol::Link;

constexpr int kManagedDict = 24;  // Before the object.

void add_number(Text& text, long long number) {
  char digits[24];
  std::snprintf(digits, sizeof digits, "%lld", number);
  text.add(digits);
}

// The compiler interns the words in source code. Text that came from data is not interned.
bool is_source_word(Python& python, Object string) {
  char word[40];
  const size_t length = python.read_text(string, word);
  const auto is_letter = [](char letter) {
    return letter == '_' || (letter >= '0' && letter <= '9') ||
           ((letter | 32) >= 'a' && (letter | 32) <= 'z');
  };
  return length != 0 && length == size_of(string) &&
         (load<uint8_t>(string + cpython::kStringState) & 3) != 0 &&
         std::all_of(word, word + length, is_letter);
}

bool quote_numbers(Python& python, Object key, Text& text, int depth = 0) {
  const Kind kind = python.kind_of(key);
  if (kind == Kind::kInteger) {
    int overflow = 0;
    add_number(text, python.api.to_integer(key, &overflow));
    return overflow == 0;
  }
  if (kind == Kind::kFloat) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%g", load<double>(key + 16));
    text.add(digits);
    return true;
  }
  if (kind != Kind::kTuple || size_of(key) > 6 || depth > 1) return false;
  text.add("(");
  const char* separator = "";
  for (const Object item : python.items_of_tuple(key)) {
    text.add(separator);
    if (!quote_numbers(python, item, text, depth + 1)) return false;
    separator = ", ";
  }
  text.add(size_of(key) == 1 ? ",)" : ")");
  return true;
}

// The key under which a dict has `value`: at `position`, or else among the first few.
Object key_of(Python& python, Object dict, Object value, uint32_t position) {
  constexpr int kMostEntries = 256;
  for (ptrdiff_t next : {ptrdiff_t{position}, ptrdiff_t{0}}) {
    Object key = 0;
    Object found = 0;
    for (int seen = 0; seen < kMostEntries && python.api.dict_next(dict, &next, &key, &found) != 0;
         ++seen) {
      if (found == value) return key;
    }
  }
  return 0;
}

Link name_key(Python& python, Object dict, Object child, uint32_t position, bool may_quote,
              Text& label) {
  const Object key = key_of(python, dict, child, position);
  if (key == 0) return Link::kUnnamed;
  if (is_source_word(python, key) && size_of(dict) <= 256) {
    label.add("'");
    label.add(python, key);
    label.add("'");
  } else if (!may_quote || !quote_numbers(python, key, label)) {
    label.clear();
  }
  return Link::kKey;
}

// __slots__, and the fields that C types declare.
const char* member_name(Object parent, Object child) {
  struct Member {
    const char* name;
    int type;
    ptrdiff_t offset;
    int flags;
    const char* doc;
  };
  constexpr int kObject = 6;
  constexpr int kRequiredObject = 16;
  for (Object type = type_of(parent); type != 0; type = load(type + type_field::kBase)) {
    for (const auto* member = load<const Member*>(type + type_field::kMembers);
         member != nullptr && member->name != nullptr; ++member) {
      if ((member->type == kObject || member->type == kRequiredObject) &&
          load(parent + member->offset) == child)
        return member->name;
    }
  }
  return nullptr;
}

// From 3.11 an instance keeps its attributes in a bare array, and its class has their names.
uintptr_t values_of(const Python& python, Object object) {
  const uint64_t flags = flags_of(type_of(object));
  if ((flags & type_flag::kManagedDict) == 0) return 0;
  if (python.layout.minor == 11) return load(object - 32);
  if (python.layout.minor == 12)
    return load(object - kManagedDict) % 2 == 1 ? load(object - kManagedDict) + 1 : 0;
  return (flags & type_flag::kInlineValues) != 0
             ? object + load(type_of(object) + type_field::kBasicSize) + 8
             : 0;
}

Object value_name(const Python& python, Object parent, Object child) {
  const uintptr_t values = python.layout.minor >= 11 ? values_of(python, parent) : 0;
  const uintptr_t keys = values != 0 ? load(type_of(parent) + python.layout.type_cached_keys) : 0;
  if (keys == 0) return 0;
  const uintptr_t entries = keys + 32 + (uintptr_t{1} << load<uint8_t>(keys + 9));
  for (size_t at = 0; at < load(keys + 24); ++at) {
    if (load(values + at * 8) == child) return load(entries + at * 16);
  }
  return 0;
}

Object variable_name(Python& python, Object parent, Object child) {
  const Frame frame = Frame::inside(python, parent);
  for (size_t at = 0; at < frame.variable_count(); ++at) {
    if (frame.slot(at) == child) return frame.variable_name(at);
  }
  return 0;
}

// Attributes that C types compute, so that no table lists their fields.
const char* computed_name(Python& python, Object parent, Object child) {
  constexpr int kDefaults = 56;
  constexpr int kKeywordDefaults = 64;
  const Kind kind = python.kind_of(parent);
  const Kind child_kind = python.kind_of(child);
  if (kind == Kind::kBuiltInFunction) return "__self__";
  if (kind == Kind::kCell) return "cell_contents";
  if (kind == Kind::kArray && base_of_array(parent) == child) return "base";
  if (kind == Kind::kFunction && load(parent + kDefaults) == child) return "__defaults__";
  if (kind == Kind::kFunction && load(parent + kKeywordDefaults) == child) return "__kwdefaults__";
  if (child_kind == Kind::kTraceback) return kind == Kind::kTraceback ? "tb_next" : "__traceback__";
  if (child_kind == Kind::kFrame && kind == Kind::kGenerator) return "gi_frame";
  if (child_kind == Kind::kFrame && kind == Kind::kFrame) return "f_back";
  return nullptr;
}

}  // namespace

void Text::add(std::string_view text) {
  const size_t length = std::min(text.size(), buffer_.size() - used_ - 1);
  std::memcpy(&buffer_[used_], text.data(), length);
  buffer_[used_ += length] = '\0';
}

void name_type(Python& python, Object object, Text& text) {
  for (Object type = type_of(object); type != 0; type = load(type + type_field::kBase)) {
    if (!text.empty() && load(type + type_field::kBase) == 0) break;
    if (!text.empty()) text.add(" ");
    const char* name = name_of(type);
    if ((flags_of(type) & type_flag::kHeapType) != 0 && std::strchr(name, '.') == nullptr) {
      text.add(python, python.look_up(load(type + type_field::kDict), "__module__"));
      text.add(".");
    }
    text.add(name);
  }
}

bool is_attribute_dict(Python& python, Object owner, Object dict) {
  const Object type = type_of(owner);
  if (python.kind_of(dict) != Kind::kDict) return false;
  if (python.layout.minor >= 11 && (flags_of(type) & type_flag::kManagedDict) != 0)
    return load(owner - kManagedDict) == dict;
  const auto offset = load<ptrdiff_t>(type + type_field::kDictOffset);
  return offset > 0 && load(owner + offset) == dict;
}

Link name_attribute(Python& python, Object dict, Object child, uint32_t position, Text& label) {
  label.add(python, key_of(python, dict, child, position));
  return label.empty() ? Link::kUnnamed : Link::kAttribute;
}

Link name_link(Python& python, Object parent, Object child, uint32_t position, bool may_quote,
               Text& label) {
  const char* member = member_name(parent, child);
  if (member == nullptr) member = computed_name(python, parent, child);
  if (member != nullptr) {
    label.add(member);
    return Link::kAttribute;
  }
  if (const Object name = value_name(python, parent, child)) {
    label.add(python, name);
    return Link::kAttribute;
  }
  switch (python.kind_of(parent)) {
    case Kind::kDict: return name_key(python, parent, child, position, may_quote, label);
    case Kind::kList:
    case Kind::kTuple:
    case Kind::kArray:
    case Kind::kDeque: add_number(label, position); return Link::kIndex;
    case Kind::kFrame:
    case Kind::kGenerator:
      label.add(python, variable_name(python, parent, child));
      return label.empty() ? Link::kUnnamed : Link::kLocal;
    default: return Link::kUnnamed;
  }
}

}  // namespace memwhy::agent
