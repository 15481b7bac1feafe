// Turns each process's own stack numbers into the recording's, which all processes share.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "evidence/evidence.h"
#include "protocol/tables.h"
#include "recorder/elf_file.h"
#include "recorder/perf_map.h"
#include "recorder/proc.h"

namespace memwhy {

// Adds frames and stacks to the evidence, each once.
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

class StackTranslator {
 public:
  StackTranslator(StackStore& store, int pid, const protocol::Tables& tables)
      : store_(store), pid_(pid), tables_(tables), methods_(pid) {}

  // Libraries come and go, so an unknown address rereads the map, once between calls to this.
  void expire_mappings() { mappings_are_fresh_ = false; }

  // The empty stack for a number that makes no sense.
  StackId translate(uint32_t node);

  // The process's own numbers for these stacks, in order.
  [[nodiscard]] std::vector<uint32_t> nodes_of(const std::set<StackId>& stacks) const;

 private:
  uint32_t frame_for(uint64_t frame);
  uint32_t python_frame(uint64_t frame);
  std::optional<Frame> dotnet_frame(uint64_t address, const proc::Mapping* mapping);
  const proc::Mapping* code_at(uint64_t address);

  StackStore& store_;
  int pid_;
  const protocol::Tables& tables_;
  PerfMap methods_;
  std::unordered_map<uint32_t, StackId> stacks_;
  std::unordered_map<uint64_t, uint32_t> python_frames_;
  std::vector<proc::Mapping> code_;
  bool mappings_are_fresh_ = false;
};

}  // namespace memwhy
