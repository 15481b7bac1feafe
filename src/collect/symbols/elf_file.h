// Names the code at an offset in an executable or library.
#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collect/descriptor.h"
#include "collect/symbols/debug_file.h"
#include "collect/symbols/source_lines.h"
#include "model/evidence.h"

namespace memwhy {

class ElfFile {
 public:
  // `file` may be closed or not be ELF. `path` is as the job sees it, and `root` leads to the job's
  // "/". All files are opened now, so it stays usable once they or the job are gone.
  ElfFile(Descriptor file, std::string path, std::string root);

  // The function there, and then those inlined at that place, outermost first. Never empty.
  std::vector<Frame> describe(uint64_t file_offset);

 private:
  struct Symbol {
    uint64_t address;
    uint32_t size;
    int index;  // In libdwfl's table.
  };

  void open_dwarf();
  void index_symbols();
  [[nodiscard]] uint64_t address_of(uint64_t file_offset) const;
  [[nodiscard]] std::string function_at(uint64_t address) const;

  std::string path_;
  DebugFileFinder finder_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  std::vector<Symbol> symbols_;  // By address.
  std::optional<SourceLines> lines_;
};

}  // namespace memwhy
