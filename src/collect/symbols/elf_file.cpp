#include "collect/symbols/elf_file.h"

#include <fmt/format.h>
#include <gelf.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "collect/symbols/function_name.h"
#include "collect/symbols/unpacked_size.h"
#include "collect/symbols/untrusted_file.h"

namespace memwhy {
namespace {

// Their DWARF takes up to 0.2 s and 100 MiB to read, they are in nearly every stack, and no leak is
// fixed on their lines. So they get neither lines nor a debug file.
bool is_language_runtime(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("python3") || name.starts_with("libpython") ||
         name.starts_with("libstdc++") || name.starts_with("libc.so") ||
         name.starts_with("ld-linux") || path.find("/lib-dynload/") != std::string_view::npos;
}

// libdwfl would also take a compressed file, which it unpacks whole, or an object file.
bool is_loadable(const Descriptor& file) {
  GElf_Ehdr header{};
  return gelf_getehdr(open_elf(file).get(), &header) != nullptr &&
         (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

}  // namespace

ElfFile::ElfFile(Descriptor file, std::string path, std::string root)
    : path_(std::move(path)), finder_(std::move(root)) {
  const TruncationGuard guard;
  if (!is_loadable(file)) return;
  session_.reset(dwfl_begin(&DebugFileFinder::kCallbacks));
  if (!session_) return;
  // At base 0, the module's addresses are those in the file's own headers.
  module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), file.get(), 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (module_ == nullptr) return;
  file.release();  // The session closes it.
  GElf_Addr bias = 0;
  const UnpackedSize size = unpacked_size(dwfl_module_getelf(module_, &bias));
  if (size.symbols > kMostBytesAtOnce) return;
  if (!is_language_runtime(path_)) {
    finder_.enable_for(module_);
    if (size.dwarf <= kMostBytesAtOnce) open_dwarf();
  }
  index_symbols();
}

void ElfFile::open_dwarf() {
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(module_, &bias);
  if (dwarf != nullptr && finder_.attach_shared_file(module_, dwarf)) lines_.emplace(dwarf, bias);
}

// dwfl_module_addrname scans the whole table for each address, and libtorch has half a million
// symbols.
void ElfFile::index_symbols() {
  const int count = dwfl_module_getsymtab(module_);
  for (int index = 0; index < count; ++index) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name =
        dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0)
      symbols_.push_back({address, static_cast<uint32_t>(symbol.st_size), index});
  }
  std::ranges::sort(symbols_, {}, &Symbol::address);
}

uint64_t ElfFile::address_of(uint64_t file_offset) const {
  GElf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(module_, &bias);
  GElf_Phdr segment{};
  for (int at = 0; gelf_getphdr(elf, at, &segment) != nullptr; ++at) {
    if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz) {
      return file_offset - segment.p_offset + segment.p_vaddr + bias;
    }
  }
  return file_offset;
}

std::string ElfFile::function_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (after != symbols_.begin() && address - after[-1].address < after[-1].size) {
    GElf_Sym symbol{};
    const char* name = dwfl_module_getsym(module_, after[-1].index, &symbol, nullptr);
    if (name != nullptr && *name != '\0') return readable_symbol(name);
  }
  return fmt::format("{}+{:#x}", path_.substr(path_.rfind('/') + 1), address);
}

std::vector<Frame> ElfFile::describe(uint64_t file_offset) {
  const TruncationGuard guard;
  const uint64_t address = address_of(file_offset);
  const Frame function{.function = function_at(address), .library = path_};
  return lines_ ? lines_->frames_at(address, function) : std::vector{function};
}

}  // namespace memwhy
