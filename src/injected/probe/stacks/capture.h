#pragma once

#include <cstdint>

#include "common/protocol/tables.h"

namespace memwhy::probe {

struct Caller {
  uint32_t stack = 0;
  uintptr_t module = 0;  // As in protocol::Block.
};

// The calling thread's stack, with its Python and native frames merged.
Caller capture_stack(protocol::Tables& tables);

// The same for a tensor on a GPU, where each one is recorded and a launch takes only microseconds.
// Under Python it has no native frames, and is nearly always known from an earlier call.
Caller capture_stack_quickly(protocol::Tables& tables, uint64_t now_ns);

}  // namespace memwhy::probe
