#include "collect/integrations/dotnet/metadata.h"

#include <utility>

namespace memwhy::dotnet {
namespace {

// A table's place depends on the width of all before it, so each is listed, with a letter for each
// column. A digit is a size, s, g and b index the heaps, and a capital is one of the kIndexes.
constexpr std::array<std::string_view, kMethodLines + 1> kColumns{
    "2sggg", "Ass", "4ssBFM",    "F",   "2sb", "M",         "422sbP", "P",    "22s",  "TB",
    "Csb",   "2Db", "GHb",       "Ib",  "2Jb", "24T",       "4F",     "b",    "TE",   "E",
    "2sB",   "TQ",  "Q",         "2sb", "2MK", "TLL",       "s",      "b",    "2NsR", "4F",
    "44",    "4",   "422224bss", "4",   "444", "22224bssb", "4S",     "444S", "4sb",  "44ssO",
    "44sO",  "TT",  "22Us",      "Lb",  "",    "",          "",       "",     "bgbg", "Vb"};

// It can point into any of some tables, and its lowest bits tell which.
struct Index {
  char letter;
  int tag_bits;
  std::vector<int> tables;
};

const std::vector<Index>& indexes() {
  static const std::vector<Index> all{
      {'A', 2, {0x00, 0x1a, 0x23, 0x01}},
      {'B', 2, {0x02, 0x01, 0x1b}},
      {'C', 3, {0x02, 0x01, 0x1a, 0x06, 0x1b}},
      {'D', 2, {0x04, 0x08, 0x17}},
      {'E', 0, {0x14}},
      {'F', 0, {0x04}},
      {'G', 5, {0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14,
                0x11, 0x1a, 0x1b, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b}},
      {'H', 3, {0x06, 0x0a}},
      {'I', 1, {0x04, 0x08}},
      {'J', 2, {0x02, 0x06, 0x20}},
      {'K', 1, {0x14, 0x17}},
      {'L', 1, {0x06, 0x0a}},
      {'M', 0, {0x06}},
      {'N', 1, {0x04, 0x06}},
      {'O', 2, {0x26, 0x23, 0x27}},
      {'P', 0, {0x08}},
      {'Q', 0, {0x17}},
      {'R', 0, {0x1a}},
      {'S', 0, {0x23}},
      {'T', 0, {0x02}},
      {'U', 1, {0x02, 0x06}},
      {'V', 0, {0x30}}};
  return all;
}

// With how many bits it was given.
std::pair<uint32_t, int> take_number(Cursor& cursor) {
  const auto first = cursor.take<uint8_t>();
  const auto [more, bits] = first < 0x80   ? std::pair(0, 7)
                            : first < 0xc0 ? std::pair(1, 14)
                                           : std::pair(3, 29);
  uint32_t value = first;
  for (int at = 0; at < more; ++at) value = value << 8 | cursor.take<uint8_t>();
  return {value & ((1U << bits) - 1), bits};
}

}  // namespace

uint32_t Cursor::take_compressed() { return take_number(*this).first; }

// The sign is in the lowest bit.
int32_t Cursor::take_signed() {
  const auto [value, bits] = take_number(*this);
  return static_cast<int32_t>(value >> 1) - (value % 2 == 1 ? 1 << (bits - 1) : 0);
}

Metadata::Metadata(std::string bytes) : bytes_(std::move(bytes)) {
  if (!bytes_.starts_with("BSJB")) return;
  Cursor root{from(bytes_, 12)};
  root.take_bytes(size_t{root.take<uint32_t>()} + 2);  // A version and flags.
  for (int streams = root.take<uint16_t>(); streams > 0; --streams) {
    const auto [offset, size] = root.take<std::array<uint32_t, 2>>();
    const std::string_view name = root.rest.substr(0, root.rest.find('\0'));
    root.take_bytes(name.size() / 4 * 4 + 4);
    const std::string_view stream = from(bytes_, offset).substr(0, size);
    if (name == "#~") read_tables(stream);
    if (name == "#Strings") strings_ = stream;
    if (name == "#Blob") blobs_ = stream;
    if (name == "#Pdb") pdb_ = stream;
  }
}

void Metadata::read_tables(std::string_view stream) {
  const auto wide_heaps = value_at<uint8_t>(stream, 6);
  const auto present = value_at<uint64_t>(stream, 8);
  Cursor cursor{from(stream, 24)};
  for (size_t table = 0; table < tables_.size(); ++table) {
    tables_[table] = {.rows = (present >> table & 1) != 0 ? row_of(cursor.take<uint32_t>()) : 0};
  }
  const auto width_of = [&](char column) -> size_t {
    if (column == '2' || column == '4') return column - '0';
    if (const size_t heap = std::string_view("sgb").find(column); heap != std::string_view::npos)
      return (wide_heaps >> heap & 1) != 0 ? 4 : 2;
    const Index& index = *std::ranges::find(indexes(), column, &Index::letter);
    const auto is_large = [&](int table) {
      return tables_[table].rows >> (16 - index.tag_bits) != 0;
    };
    return std::ranges::any_of(index.tables, is_large) ? 4 : 2;
  };
  for (size_t table = 0; table < kColumns.size(); ++table) {
    Layout& layout = tables_[table];
    for (const char column : kColumns[table])
      layout.offsets.push_back(layout.offsets.back() + width_of(column));
    layout.bytes = cursor.take_bytes(layout.offsets.back() * layout.rows);
  }
}

uint32_t Metadata::cell(Table table, uint32_t row, size_t column) const {
  const auto& [bytes, rows, offsets] = tables_[table];
  if (row == 0 || row > rows || column + 1 >= offsets.size()) return 0;
  const std::string_view rest = from(bytes, (row - 1) * offsets.back() + offsets[column]);
  return Cursor{rest.substr(0, offsets[column + 1] - offsets[column])}.take<uint32_t>();
}

std::string_view Metadata::text(Table table, uint32_t row, size_t column) const {
  constexpr size_t kLongest = 256;
  const std::string_view rest = from(strings_, cell(table, row, column)).substr(0, kLongest);
  return rest.substr(0, rest.find('\0'));
}

std::string_view Metadata::blob(uint32_t index) const {
  Cursor cursor{from(blobs_, index)};
  return cursor.take_bytes(cursor.take_compressed());
}

}  // namespace memwhy::dotnet
