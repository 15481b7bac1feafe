// Adds frames and stacks to the evidence, each once, for all processes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "evidence/evidence.h"
#include "recorder/proc.h"
#include "recorder/symbols/elf_file.h"

namespace memwhy {

class StackStore {
 public:
  explicit StackStore(Evidence& evidence) : evidence_(evidence) {}

  uint32_t frame(const Frame& frame);
  uint32_t native_frame(int pid, const proc::Mapping& mapping, uint64_t address);
  StackId stack(StackId caller, uint32_t frame);

 private:
  struct Library {
    std::unique_ptr<ElfFile> file;
    std::unordered_map<uint64_t, uint32_t> frames;
  };

  Evidence& evidence_;
  std::map<Frame, uint32_t> frames_;
  std::unordered_map<uint64_t, StackId> stacks_;
  std::map<std::pair<uint64_t, std::string>, Library> libraries_;
};

}  // namespace memwhy
