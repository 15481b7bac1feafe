// Notes a request that failed, with what was live at that instant.
#pragma once

#include <cstdint>

#include "common/protocol/tables.h"

namespace memwhy::probe {

// The exception that follows frees most of what filled the memory. So in a Python program this
// waits, for at most 3 s, while the recorder finds the holders. The last two are for a GPU.
void note_refusal(uint8_t device, uint64_t requested, uint64_t allocated = 0,
                  uint64_t reserved = 0);

// Call it for each block that a thread gets after it was refused.
void note_recovery(protocol::Tables& tables, const protocol::Block& block);

}  // namespace memwhy::probe
