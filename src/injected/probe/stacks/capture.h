#pragma once

#include <cstdint>

#include "common/protocol/tables.h"

namespace memwhy::probe {

// The number of the calling thread's stack, with its Python and native frames merged.
uint32_t capture_stack(protocol::Tables& tables);

}  // namespace memwhy::probe
