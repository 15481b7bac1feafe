// Adds frames and stacks to the evidence, each once, for all processes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "collect/proc.h"
#include "collect/symbols/elf_file.h"
#include "model/evidence.h"

namespace memwhy {

class StackStore {
 public:
  explicit StackStore(Evidence& evidence) : evidence_(evidence) {}

  uint32_t frame_index(const Frame& frame);

  [[nodiscard]] StackId caller_of(StackId stack) const { return evidence_.stacks[stack].caller; }
  [[nodiscard]] const Frame& innermost_of(StackId stack) const {
    return evidence_.frames[evidence_.stacks[stack].frame];
  }

  // Each returns the stack in which `caller` calls the frame.
  StackId push(StackId caller, uint32_t frame);
  StackId push(StackId caller, const Frame& frame);

  // One address gives several frames where functions were inlined.
  StackId push_native(StackId caller, int pid, const proc::Mapping& mapping, uint64_t address);

 private:
  struct Library {
    std::optional<ElfFile> file;
    std::unordered_map<uint64_t, std::vector<uint32_t>> frames;  // By offset in the file.
  };

  Evidence& evidence_;
  std::map<Frame, uint32_t> frames_;
  std::unordered_map<uint64_t, StackId> stacks_;
  std::map<std::pair<uint64_t, std::string>, Library> libraries_;  // By inode and path.
};

}  // namespace memwhy
