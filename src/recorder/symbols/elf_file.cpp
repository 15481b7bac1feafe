#include "recorder/symbols/elf_file.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <utility>

#include "recorder/symbols/function_name.h"

namespace memwhy {
namespace {

// Their line tables take 0.2 s and 100 MiB to read, and no fault is fixed on those lines.
bool is_language_runtime(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("python3") || name.starts_with("libpython") ||
         name.starts_with("libstdc++") || path.find("/lib-dynload/") != std::string_view::npos;
}

}  // namespace

ElfFile::ElfFile(Descriptor file, std::string path)
    : file_(std::move(file)), path_(std::move(path)) {
  elf_version(EV_CURRENT);
  if (file_) elf_ = elf_begin(file_.get(), ELF_C_READ_MMAP, nullptr);
  if (elf_kind(elf_) != ELF_K_ELF) return;
  read_symbols();
  if (!is_language_runtime(path_)) dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
}

ElfFile::~ElfFile() {
  dwarf_end(dwarf_);
  elf_end(elf_);
}

// libdwfl would scan the whole table for every address, and libtorch has half a million symbols.
void ElfFile::read_symbols() {
  Elf_Data* table = nullptr;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && table == nullptr)) {
      table = elf_getdata(section, nullptr);
      names_section_ = header.sh_link;
    }
  }
  GElf_Sym symbol{};
  for (int at = 0; gelf_getsym(table, at, &symbol) != nullptr; ++at) {
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) {
      symbols_.push_back({symbol.st_value, static_cast<uint32_t>(symbol.st_size), symbol.st_name});
    }
  }
  std::ranges::sort(symbols_, {}, &Symbol::address);
}

uint64_t ElfFile::address_of(uint64_t file_offset) const {
  GElf_Phdr segment{};
  for (int at = 0; gelf_getphdr(elf_, at, &segment) != nullptr; ++at) {
    if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz) {
      return file_offset - segment.p_offset + segment.p_vaddr;
    }
  }
  return file_offset;
}

std::string ElfFile::function_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (after != symbols_.begin() && address - after[-1].address < after[-1].size) {
    if (const char* name = elf_strptr(elf_, names_section_, after[-1].name))
      return readable_symbol(name);
  }
  return fmt::format("{}+{:#x}", path_.substr(path_.rfind('/') + 1), address);
}

Frame ElfFile::describe(uint64_t file_offset) {
  const uint64_t address = address_of(file_offset);
  Frame frame{.function = function_at(address), .library = path_};
  Dwarf_Die unit{};
  if (dwarf_ == nullptr || dwarf_addrdie(dwarf_, address, &unit) == nullptr) return frame;
  Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
  if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) {
    Dwarf_Attribute attribute{};
    const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    frame.file = (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
    dwarf_lineno(line, &frame.line);
  }
  return frame;
}

}  // namespace memwhy
