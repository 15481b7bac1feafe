// The tables and heaps of ECMA-335, in which an assembly has its names and a portable PDB its
// lines. The job chooses the files, so whatever is out of range reads as zero or as empty.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace memwhy::dotnet {

struct Cursor {
  std::string_view rest;

  std::string_view take_bytes(size_t size) {
    const std::string_view bytes = rest.substr(0, size);
    rest.remove_prefix(bytes.size());
    return bytes;
  }

  template <typename Value>
  Value take() {
    Value value{};
    take_bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  // In one, two or four bytes.
  uint32_t take_compressed();
  int32_t take_signed();
};

inline std::string_view from(std::string_view bytes, size_t offset) {
  return bytes.substr(std::min(offset, bytes.size()));
}

template <typename Value>
Value value_at(std::string_view bytes, size_t offset) {
  return Cursor{from(bytes, offset)}.take<Value>();
}

// A token is one of these in its highest byte, and then the number of a row.
enum Table : uint8_t {
  kTypeDef = 0x02,
  kField = 0x04,
  kMethodDef = 0x06,
  kMemberRef = 0x0a,
  kNestedClass = 0x29,
  kMethodSpec = 0x2b,
  kDocument = 0x30,
  kMethodLines = 0x31,
};

inline uint32_t row_of(uint32_t token) { return token & 0xff'ffff; }

class Metadata {
 public:
  Metadata() = default;
  explicit Metadata(std::string bytes);
  Metadata(const Metadata&) = delete;  // It points into its own bytes.
  Metadata& operator=(const Metadata&) = delete;

  [[nodiscard]] uint32_t rows(Table table) const { return tables_[table].rows; }
  // Rows count from 1, and columns from 0.
  [[nodiscard]] uint32_t cell(Table table, uint32_t row, size_t column) const;
  [[nodiscard]] std::string_view text(Table table, uint32_t row, size_t column) const;
  [[nodiscard]] std::string_view blob(uint32_t index) const;
  // Of a PDB. Its assembly has the same.
  [[nodiscard]] std::string_view id() const { return pdb_.substr(0, 16); }

 private:
  struct Layout {
    std::string_view bytes;
    uint32_t rows = 0;
    std::vector<size_t> offsets{0};  // Of each column, and then of the next row.
  };

  void read_tables(std::string_view stream);

  std::string bytes_;
  std::string_view strings_;
  std::string_view blobs_;
  std::string_view pdb_;
  std::array<Layout, 64> tables_;
};

}  // namespace memwhy::dotnet
