#include "collect/symbols/data_symbols.h"

#include <gelf.h>

#include <algorithm>
#include <utility>

#include "collect/symbols/function_name.h"

namespace memwhy {

DataSymbols::DataSymbols(int pid, const proc::Mapping& first)
    : file_(open_mapped_file(pid, first)), elf_(nullptr, elf_end) {
  const TruncationGuard guard;
  elf_ = open_elf(file_);
  GElf_Ehdr header{};
  if (elf_ && gelf_getehdr(elf_.get(), &header) != nullptr && header.e_type == ET_DYN)
    bias_ = first.begin;
}

template <typename Visit>
void DataSymbols::for_each_symbol(uint32_t section_type, Visit visit) const {
  for (Elf_Scn* section = nullptr;
       elf_ && (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != section_type) continue;
    Elf_Data* table = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; table != nullptr && gelf_getsym(table, index, &symbol) != nullptr;
         ++index) {
      if (symbol.st_shndx != SHN_UNDEF) visit(symbol, header.sh_link);
    }
  }
}

uint64_t DataSymbols::address_of(std::string_view name) const {
  const TruncationGuard guard;
  uint64_t address = 0;
  for_each_symbol(SHT_DYNSYM, [&](const GElf_Sym& symbol, size_t names) {
    const char* text = elf_strptr(elf_.get(), names, symbol.st_name);
    if (text != nullptr && text == name) address = bias_ + symbol.st_value;
  });
  return address;
}

std::pair<uint64_t, uint64_t> DataSymbols::variable_ending_in(std::string_view suffix) const {
  const TruncationGuard guard;
  std::pair<uint64_t, uint64_t> found;
  for_each_symbol(SHT_SYMTAB, [&](const GElf_Sym& symbol, size_t names) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT) return;
    const char* text = elf_strptr(elf_.get(), names, symbol.st_name);
    if (text != nullptr && std::string_view(text).ends_with(suffix))
      found = {bias_ + symbol.st_value, symbol.st_size};
  });
  return found;
}

std::string DataSymbols::name_at(uint64_t address, bool is_thread_local) {
  const TruncationGuard guard;
  const auto place = [](const Symbol& one) { return std::pair(one.is_thread_local, one.address); };
  if (!symbols_) {
    std::vector<Symbol>& all = symbols_.emplace();
    for (const uint32_t section_type : {SHT_DYNSYM, SHT_SYMTAB}) {
      for_each_symbol(section_type, [&](const GElf_Sym& symbol, size_t names) {
        const int type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_OBJECT && type != STT_TLS) || symbol.st_size < 8) return;
        all.push_back({type == STT_TLS, symbol.st_value + (type == STT_TLS ? 0 : bias_),
                       symbol.st_size, names, symbol.st_name});
      });
    }
    std::ranges::sort(all, {}, place);
  }
  const auto after =
      std::ranges::upper_bound(*symbols_, std::pair(is_thread_local, address), {}, place);
  if (after == symbols_->begin()) return "";
  const Symbol& symbol = after[-1];
  const char* name = elf_strptr(elf_.get(), symbol.names, symbol.name);
  const bool covers =
      symbol.is_thread_local == is_thread_local && address - symbol.address < symbol.size;
  return covers && name != nullptr ? readable_variable(name) : "";
}

}  // namespace memwhy
