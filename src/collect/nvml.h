// What NVIDIA's driver counts. Its library is loaded at run time, and does not initialise CUDA.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/units.h"

namespace memwhy {

struct Gpu {
  Bytes capacity = 0;
  Bytes free = 0;
  std::map<int, Bytes> used;  // By pid. In a container these may be the host's pids.
};

class Nvml {
 public:
  // In the driver's order, and none without a driver. The first call wakes the GPUs, so make it
  // only when the job has done so.
  std::vector<Gpu> read();

 private:
  template <typename... Arguments>
  int call(const char* function, Arguments... arguments) const;
  [[nodiscard]] std::map<int, Bytes> users_of(void* device) const;
  [[nodiscard]] std::vector<void*> parts_of(void* device) const;

  void* library_ = nullptr;
  std::optional<bool> is_usable_;
};

}  // namespace memwhy
