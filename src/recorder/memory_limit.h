#pragma once

#include <string>

#include "evidence/units.h"

namespace memwhy {

// Reads the limits that this process's children inherit. `root` stands for "/" in tests.

// The lowest of the machine's memory and the limits of all enclosing cgroups, v1 or v2.
Bytes memory_limit(const std::string& root = "");

// How often the kernel has killed for memory in this cgroup, or else on this machine.
int64_t out_of_memory_kills(const std::string& root = "");

}  // namespace memwhy
