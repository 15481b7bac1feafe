// How near the process is to a limit on its memory: its cgroups', the machine's, its own, or
// the job's --limit.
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
  // `root` stands for "/" in tests. `room` is the path in kHeapRoomVariable, or empty.
  explicit PressureGauge(const char* root = "", const char* room = "") : root_(root), room_(room) {}

  Pressure read();
  // The bytes of this process that are resident, and belong to no file.
  int64_t read_resident();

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
  Pressure of_job();

  const char* root_;
  const char* room_;
  uint32_t readings_ = 0;
  bool is_overcommit_strict_ = false;
  int group_count_ = 0;
  LimitedGroup groups_[kMostGroups];
  common::FileBuffer buffer_;
};

}  // namespace memwhy::heap
