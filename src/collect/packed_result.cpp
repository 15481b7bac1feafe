#include "collect/packed_result.h"

#include <type_traits>

namespace memwhy {
namespace {

struct Packer {
  std::string bytes;

  template <typename Value>
  requires std::is_trivially_copyable_v<Value>
  void operator()(const Value& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void operator()(const std::string& text) {
    length_of(text);
    bytes += text;
  }
  void length_of(const auto& items) { (*this)(items.size()); }
  void presence_of(const std::optional<Search>& search) { (*this)(search.has_value()); }
};

struct Unpacker {
  std::string_view bytes;

  template <typename Value>
  requires std::is_trivially_copyable_v<Value>
  void operator()(Value& value) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  }
  void operator()(std::string& text) {
    length_of(text);
    bytes.remove_prefix(bytes.copy(text.data(), text.size()));
  }
  void length_of(auto& items) {
    size_t length = 0;
    (*this)(length);
    items.resize(length);
  }
  void presence_of(std::optional<Search>& search) {
    bool is_present = false;
    (*this)(is_present);
    if (is_present) search.emplace();
  }
};

void carry_all(auto& carry, auto&... values) { (carry(values), ...); }

// The bindings stop compiling when a struct gains a field.
void carry_search(auto& carry, auto& search) {
  auto& [process, time, work, outcome, collector_enabled, objects_visited, is_census, is_exact,
         hops, targets, modules, scopes] = search;
  carry_all(carry, process, time, work, outcome, collector_enabled, objects_visited, is_census,
            is_exact, scopes);
  carry.length_of(hops);
  for (auto& [parent, link, label, type, length, count, capacity] : hops)
    carry_all(carry, parent, link, label, type, length, count, capacity);
  carry.length_of(targets);
  for (auto& target : targets) carry(target);
  carry.length_of(modules);
  for (auto& [address, parent, name, hop] : modules) carry_all(carry, address, parent, name, hop);
}

void carry_result(auto& carry, auto& result) {
  carry(result.python);
  carry_search(carry, result.search);
  carry.presence_of(result.census);
  if (result.census) carry_search(carry, *result.census);
}

}  // namespace

std::string pack(const graph::Result& result) {
  Packer packer;
  carry_result(packer, result);
  return packer.bytes;
}

graph::Result unpack(std::string_view bytes) {
  Unpacker unpacker{bytes};
  graph::Result result;
  carry_result(unpacker, result);
  return result;
}

}  // namespace memwhy
