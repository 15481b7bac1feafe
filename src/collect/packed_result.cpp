#include "collect/packed_result.h"

#include <type_traits>

#include "model/recording/tables.h"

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

template <typename Table>
void carry_row(auto& carry, auto& row) {
  Table::columns([&](std::string_view /*name*/, auto& value) { carry(value); }, row);
}

template <typename Table>
void carry_rows(auto& carry, auto& rows) {
  carry.length_of(rows);
  for (auto& row : rows) carry_row<Table>(carry, row);
}

void carry_search(auto& carry, auto& search) {
  carry_row<tables::Searches>(carry, search);
  carry_rows<tables::Hops>(carry, search.hops);
  carry_rows<tables::Targets>(carry, search.targets);
  carry_rows<tables::Modules>(carry, search.modules);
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
