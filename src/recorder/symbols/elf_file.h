// Names the code at an offset in an executable or library.
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include <cstdint>
#include <string>
#include <vector>

#include "evidence/evidence.h"
#include "recorder/descriptor.h"

namespace memwhy {

class ElfFile {
 public:
  // It stays usable if the file is deleted. `file` may be closed or not be ELF.
  ElfFile(Descriptor file, std::string path);
  ~ElfFile();
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  Frame describe(uint64_t file_offset);

 private:
  struct Symbol {
    uint64_t address;
    uint32_t size;
    uint32_t name;
  };

  void read_symbols();
  [[nodiscard]] uint64_t address_of(uint64_t file_offset) const;
  [[nodiscard]] std::string function_at(uint64_t address) const;

  Descriptor file_;
  std::string path_;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
  size_t names_section_ = 0;
  std::vector<Symbol> symbols_;
};

}  // namespace memwhy
