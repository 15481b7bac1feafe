#include "collect/integrations/dotnet/assembly.h"

#include <sys/stat.h>
#include <zlib.h>

#include <utility>

#include "collect/symbols/untrusted_file.h"

namespace memwhy::dotnet {
namespace {

// It counts against the job's memory. The largest assemblies have a quarter of this.
constexpr size_t kLargestPart = 64 << 20;

std::string read_part(const Descriptor& file, size_t offset, size_t size) {
  struct stat info {};
  if (fstat(file.get(), &info) != 0) return "";
  size = std::min<size_t>(size, info.st_size);
  std::string bytes(size <= kLargestPart ? size : 0, '\0');
  const ssize_t got = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  bytes.resize(std::max<ssize_t>(0, got));
  return bytes;
}

// "MPDB", the size, and then the PDB, deflated.
std::string unpack_pdb(std::string packed) {
  constexpr size_t kHeader = 8;
  const size_t size = value_at<uint32_t>(packed, 4);
  z_stream stream{};
  if (packed.size() < kHeader || size > kLargestPart || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    return "";
  std::string bytes(size, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(&packed[kHeader]);
  stream.avail_in = packed.size() - kHeader;
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = size;
  inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  return bytes;
}

// A separator, and then the blobs that it stands between.
std::string document_name(const Metadata& pdb, uint32_t row) {
  constexpr size_t kLongest = 1024;
  Cursor parts{pdb.blob(pdb.cell(kDocument, row, 0))};
  const char separator = parts.take<char>();
  std::string name;
  for (bool is_first = true; !parts.rest.empty() && name.size() < kLongest; is_first = false) {
    if (!is_first && separator != 0) name += separator == '\\' ? '/' : separator;
    name += pdb.blob(parts.take_compressed()).substr(0, kLongest);
  }
  return name;
}

}  // namespace

Assembly::Assembly(std::filesystem::path path)
    : path_(std::move(path)),
      file_(open_regular_file(path_)),
      headers_(read_part(file_, value_at<uint32_t>(read_part(file_, 0x3c, 4), 0), 4096)),
      metadata_(read_metadata()) {}

Assembly::Directory Assembly::directory(size_t number) const {
  constexpr uint16_t kIs64Bit = 0x20b;
  const size_t first = value_at<uint16_t>(headers_, 24) == kIs64Bit ? 136 : 120;
  return value_at<Directory>(headers_, first + number * sizeof(Directory));
}

std::string Assembly::read(uint32_t address, size_t size) const {
  struct Section {
    char name[8];
    uint32_t loaded_size, address, size, offset;
    char rest[16];
  };
  Cursor sections{from(headers_, 24 + value_at<uint16_t>(headers_, 20))};
  for (int count = value_at<uint16_t>(headers_, 6); count > 0; --count) {
    const auto section = sections.take<Section>();
    if (const uint32_t within = address - section.address; within < section.size)
      return read_part(file_, size_t{section.offset} + within, size);
  }
  return "";
}

std::string Assembly::read_metadata() const {
  constexpr size_t kRuntimeHeader = 14;
  const auto [address, size] = value_at<Directory>(read(directory(kRuntimeHeader).address, 16), 8);
  return read(address, size);
}

std::string Assembly::class_name(uint32_t token) const {
  constexpr int kDeepest = 8;
  uint32_t row = row_of(token);
  std::string name(metadata_.text(kTypeDef, row, 1));
  // The table has the inner classes in order, and each comes after the one that is around it.
  for (uint32_t at = metadata_.rows(kNestedClass), depth = 0; at > 0 && depth < kDeepest; --at) {
    if (metadata_.cell(kNestedClass, at, 0) != row) continue;
    row = metadata_.cell(kNestedClass, at, 1);
    name.insert(0, std::string(metadata_.text(kTypeDef, row, 1)) + '+');
    ++depth;
  }
  const std::string space(metadata_.text(kTypeDef, row, 2));
  return space.empty() ? name : space + '.' + name;
}

std::string_view Assembly::field_name(uint32_t token) const {
  return metadata_.text(kField, row_of(token), 1);
}

std::string_view Assembly::method_name(uint32_t token) const {
  uint32_t table = token >> 24;
  uint32_t row = row_of(token);
  if (table == kMethodSpec) {
    const uint32_t generic = metadata_.cell(kMethodSpec, row, 0);
    table = generic % 2 == 0 ? kMethodDef : kMemberRef;
    row = generic / 2;
  }
  if (table == kMethodDef) return metadata_.text(kMethodDef, row, 3);
  return table == kMemberRef ? metadata_.text(kMemberRef, row, 1) : "";
}

// No other bytes are likely to look like a call of that very name, so nothing is decoded.
std::optional<uint32_t> Assembly::find_call(uint32_t method, std::string_view callee,
                                            uint32_t begin, uint32_t end) const {
  constexpr std::string_view kCalls = "\x28\x6f\x73";  // call, callvirt and newobj
  const uint32_t address = metadata_.cell(kMethodDef, row_of(method), 0);
  const std::string header = read(address, 12);
  const auto first = value_at<uint8_t>(header, 0);
  const bool is_tiny = first % 4 == 2;
  end = std::min(end, is_tiny ? first / 4U : value_at<uint32_t>(header, 4));
  if (begin >= end || callee.empty()) return std::nullopt;
  const std::string code = read(address + (is_tiny ? 1 : 12) + begin, end - begin);
  for (size_t at = 0; (at = code.find_first_of(kCalls, at)) != std::string::npos; ++at) {
    if (method_name(value_at<uint32_t>(code, at + 1)) == callee) return begin + at;
  }
  return std::nullopt;
}

// Where each `try` begins whose `finally` calls Dispose. Their table follows the method's code.
std::vector<uint32_t> Assembly::using_blocks_of(uint32_t method) const {
  constexpr uint8_t kLongWithTable = 0x0b;
  constexpr uint8_t kIsWide = 0x40;
  constexpr uint32_t kFinally = 2;
  const uint32_t address = metadata_.cell(kMethodDef, row_of(method), 0);
  const std::string header = read(address, 12);
  if ((value_at<uint8_t>(header, 0) & kLongWithTable) != kLongWithTable) return {};
  const uint32_t table = (address + 12 + value_at<uint32_t>(header, 4) + 3) / 4 * 4;
  const auto kind_and_size = value_at<uint32_t>(read(table, 4), 0);
  const bool is_wide = (kind_and_size & kIsWide) != 0;
  const std::string clauses = read(table, kind_and_size >> 8 & (is_wide ? 0xffff : 0xff));
  std::vector<uint32_t> blocks;
  for (Cursor cursor{from(clauses, 4)}; !cursor.rest.empty();) {
    const auto take = [&](size_t if_narrow) {
      return Cursor{cursor.take_bytes(is_wide ? 4 : if_narrow)}.take<uint32_t>();
    };
    const auto [kind, begin, size, handler, handler_size, type] =
        std::array{take(2), take(2), take(1), take(2), take(1), take(4)};
    if (kind == kFinally && find_call(method, "Dispose", handler, handler + handler_size))
      blocks.push_back(begin);
  }
  return blocks;
}

// One that is left from another build would give wrong lines, so its id must be the assembly's.
void Assembly::open_pdb() {
  constexpr size_t kDebugDirectory = 6;
  constexpr uint32_t kNamesPdb = 2;
  constexpr uint32_t kEmbedsPdb = 17;
  struct Entry {
    char unused[12];
    uint32_t type, size, address, offset;
  };
  const auto [address, size] = directory(kDebugDirectory);
  const std::string entries = read(address, std::min<size_t>(size, 16 * sizeof(Entry)));
  std::string ids;
  for (Cursor cursor{entries}; !cursor.rest.empty();) {
    const auto entry = cursor.take<Entry>();
    if (entry.type == kNamesPdb) ids += read_part(file_, entry.offset, 20);
    if (entry.type == kEmbedsPdb)
      pdb_.emplace(unpack_pdb(read_part(file_, entry.offset, entry.size)));
  }
  if (pdb_) return;
  const Descriptor beside =
      open_regular_file(std::filesystem::path(path_).replace_extension(".pdb"));
  pdb_.emplace(read_part(beside, 0, SIZE_MAX));
  if (ids.find(pdb_->id()) == std::string::npos) pdb_.emplace();
}

// Each record gives a statement's offset, size and place as differences from the one before.
std::vector<Statement> Assembly::statements_of(uint32_t method) {
  constexpr size_t kMostStatements = 1 << 14;
  if (!pdb_) open_pdb();
  if (!pdb_) return {};
  Cursor records{pdb_->blob(pdb_->cell(kMethodLines, row_of(method), 1))};
  records.take_compressed();  // The signature of its variables.
  const uint32_t document = pdb_->cell(kMethodLines, row_of(method), 0);
  Statement next{.file =
                     document_name(*pdb_, document != 0 ? document : records.take_compressed())};
  std::vector<Statement> statements;
  for (bool is_first = true; !records.rest.empty() && statements.size() < kMostStatements;
       is_first = false) {
    const uint32_t further = records.take_compressed();
    if (further == 0 && !is_first) {
      next.file = document_name(*pdb_, records.take_compressed());
      continue;
    }
    next.begin += further;
    const uint32_t lines = records.take_compressed();
    const uint32_t columns = records.take_compressed();
    if (lines == 0 && columns == 0) continue;  // The compiler's own code.
    const int64_t step =
        statements.empty() ? int64_t{records.take_compressed()} : records.take_signed();
    next.line = static_cast<int>(std::clamp<int64_t>(next.line + step, 0, 1 << 24));
    records.take_compressed();  // Its column.
    statements.push_back(next);
  }
  for (const uint32_t block : using_blocks_of(method)) {
    const auto after = std::ranges::lower_bound(statements, block, {}, &Statement::begin);
    if (after != statements.begin()) after[-1].is_using = true;
  }
  return statements;
}

}  // namespace memwhy::dotnet
