#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/cgroup.h"
#include "model/units.h"

namespace memwhy {

// The cgroups, v1 or v2, that enclose a process, and the machine around them.
class MemoryGroup {
 public:
  // `root` stands for "/" in tests.
  explicit MemoryGroup(const std::string& process = "self", std::string root = "");

  // For a job that is killed when this share of the limit is in use, as by Ray.
  void set_usable_share(double share) { usable_share_ = share; }

  // The lowest of their limits, memory.high included.
  [[nodiscard]] Bytes limit() const;

  // How much more fits under all of them. Page cache that can be dropped takes no room.
  [[nodiscard]] Bytes headroom() const;

  // How often the kernel has killed for memory in the innermost, or else on this machine.
  [[nodiscard]] int64_t kills() const;

  // Whether the kernel kills all of the processes in one of them, and not only the largest.
  [[nodiscard]] bool is_killed_as_one() const;

  bool operator==(const MemoryGroup& other) const { return groups_ == other.groups_; }

 private:
  [[nodiscard]] Bytes kernels_limit() const;

  double usable_share_ = 1;
  std::string root_;
  std::vector<common::Cgroup> groups_;  // Innermost first.
};

}  // namespace memwhy
