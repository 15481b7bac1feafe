// The variables of an executable or library that a process has loaded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "collect/descriptor.h"
#include "collect/proc.h"
#include "collect/symbols/untrusted_file.h"

namespace memwhy {

// Addresses are the process's, and thread-local variables go by their offset in the library's
// block.
class DataSymbols {
 public:
  // `first` is the library's mapping at offset 0. The file may be missing or damaged.
  DataSymbols(int pid, const proc::Mapping& first);

  // Of an exported variable or function. 0 if there is none.
  [[nodiscard]] uint64_t address_of(std::string_view name) const;

  // The address and the size of a variable, exported or not. Both are 0 if there is none.
  [[nodiscard]] std::pair<uint64_t, uint64_t> variable_ending_in(std::string_view suffix) const;

  // Empty if no symbol covers it.
  [[nodiscard]] std::string name_at(uint64_t address, bool is_thread_local = false);

 private:
  struct Symbol {
    bool is_thread_local;
    uint64_t address;
    uint64_t size;
    size_t names;  // The section.
    size_t name;
  };

  template <typename Visit>
  void for_each_symbol(uint32_t section_type, Visit visit) const;

  Descriptor file_;
  ElfHandle elf_;
  uint64_t bias_ = 0;
  std::optional<std::vector<Symbol>> symbols_;
};

}  // namespace memwhy
