#include "collect/descriptor.h"

#include <algorithm>

#include "collect/proc.h"

namespace memwhy {

void close_descriptors_except(const std::vector<int>& kept) {
  for (const int descriptor : proc::numbered_entries("/proc/self/fd")) {
    if (std::ranges::count(kept, descriptor) == 0) close(descriptor);
  }
}

}  // namespace memwhy
