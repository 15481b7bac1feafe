// How near the process is to a limit on its memory: its cgroups', the machine's, or its own.
#pragma once

#include <cstdint>

#include "common/cgroup.h"
#include "common/kernel_files.h"

namespace memwhy::heap {

enum class Pressure : uint8_t {
  kNone,
  kNear,      // Other processes could use up the rest before we look again.
  kCritical,  // Under a tenth is left.
};

class PressureGauge {
 public:
  // `root` stands for "/" in tests.
  explicit PressureGauge(const char* root = "") : root_(root) {}

  Pressure read();

 private:
  static constexpr int kMostGroups = 4;
  struct LimitedGroup {
    common::Cgroup cgroup;
    int64_t limit;
  };

  void find_groups();
  Pressure of_group(const LimitedGroup& group);
  Pressure of_machine();
  Pressure of_address_space();

  const char* root_;
  uint32_t readings_ = 0;
  bool is_overcommit_strict_ = false;
  int group_count_ = 0;
  LimitedGroup groups_[kMostGroups];
  common::FileBuffer buffer_;
};

}  // namespace memwhy::heap
