// Turns one process's stack numbers into the recording's, which all processes share.
#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <vector>

#include "collect/integrations/dotnet/runtime.h"
#include "collect/proc.h"
#include "collect/symbols/stack_store.h"
#include "common/protocol/tables.h"
#include "model/evidence.h"

namespace memwhy {

// The probe keeps its stacks as a tree of nodes, each with a caller and an address. Addresses
// differ between processes, so the recording's tree has named frames in their place:
//
//   the probe's nodes                   the recording's stacks
//   1: caller 0, at 0x55a0              1: caller 0, main at job.cpp:30
//   2: caller 1, at 0x5710              2: caller 1, load at job.cpp:12
//                                       3: caller 2, std::vector::push_back, inlined there
//
// Each node is translated once, after its callers, to its innermost frame: here node 2 to stack 3.
class StackTranslator {
 public:
  StackTranslator(StackStore& store, int pid, const protocol::Tables& tables, DotnetRuntime& dotnet)
      : store_(store), pid_(pid), tables_(tables), dotnet_(dotnet) {}

  // The empty stack for a number that makes no sense.
  StackId translate(uint32_t node);

 private:
  StackId push(StackId caller, uint32_t node, uint64_t frame);
  StackId as_caller_of(const Frame& method, StackId caller, uint32_t node);
  uint32_t python_frame(uint64_t frame);
  const proc::Mapping* code_at(uint64_t address, uint32_t node);

  StackStore& store_;
  int pid_;
  const protocol::Tables& tables_;
  DotnetRuntime& dotnet_;
  std::unordered_map<uint32_t, StackId> stacks_;
  std::unordered_map<uint64_t, uint32_t> python_frames_;
  std::vector<proc::Mapping> code_;
  uint32_t nodes_before_code_ = 0;  // So many had been made when `code_` was read.
};

}  // namespace memwhy
