// What `memwhy holders` prints.
#pragma once

#include <string>

#include "model/holders.h"

namespace memwhy {

struct HoldersReport {
  int pid = 0;
  std::string command;
  Bytes private_memory = 0;  // Resident or swapped, by the kernel's count.
  Search census;
};

// Branches under 1% of the whole are added up.
std::string holders_text(const HoldersReport& report, size_t width);
std::string holders_json(const HoldersReport& report);

}  // namespace memwhy
