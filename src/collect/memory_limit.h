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

  // The lowest of their hard limits.
  [[nodiscard]] Bytes limit() const;

  // How much more fits under all of them. Page cache that can be dropped takes no room.
  [[nodiscard]] Bytes headroom() const;

  // How often the kernel has killed for memory in the innermost, or else on this machine.
  [[nodiscard]] int64_t kills() const;

  bool operator==(const MemoryGroup&) const = default;

 private:
  std::string root_;
  std::vector<common::Cgroup> groups_;  // Innermost first.
};

}  // namespace memwhy
