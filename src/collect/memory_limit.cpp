#include "collect/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "collect/proc.h"
#include "common/kernel_files.h"

namespace memwhy {
namespace {

using common::Cgroup;
using common::FileBuffer;

// Above memory.high a job without swap is throttled almost to a halt, or systemd-oomd kills it.
Bytes job_limit(common::CgroupLimits limits) { return std::min(limits.hard, limits.high); }

}  // namespace

MemoryGroup::MemoryGroup(const std::string& process, std::string root) : root_(std::move(root)) {
  FileBuffer buffer;
  common::for_each_cgroup(buffer, root_.c_str(), process.c_str(), [this](const Cgroup& group) {
    if (access(group.folder, F_OK) == 0) groups_.push_back(group);
  });
}

Bytes MemoryGroup::limit() const {
  return static_cast<Bytes>(static_cast<double>(kernels_limit()) * usable_share_);
}

Bytes MemoryGroup::kernels_limit() const {
  FileBuffer buffer;
  Bytes limit = common::field(buffer.load(root_.c_str(), "/proc/meminfo"), "MemTotal:") * kKiB;
  for (const Cgroup& group : groups_) limit = std::min(limit, job_limit(group.limits(buffer)));
  return limit;
}

Bytes MemoryGroup::headroom() const {
  FileBuffer buffer;
  Bytes room = common::field(buffer.load(root_.c_str(), "/proc/meminfo"), "MemAvailable:") * kKiB;
  for (const Cgroup& group : groups_) {
    const Bytes limit = job_limit(group.limits(buffer));
    if (limit == common::kNoLimit) continue;
    const common::CgroupUsage usage = group.unreclaimable(buffer);
    room = std::min(room, limit - usage.processes - usage.kernel);
  }
  if (usable_share_ < 1) room -= kernels_limit() - limit();
  return std::max<Bytes>(room, 0);
}

bool MemoryGroup::is_killed_as_one() const {
  FileBuffer buffer;
  return std::ranges::any_of(groups_, [&](const Cgroup& group) {
    return common::number(buffer.load(group.folder, "/memory.oom.group")) == 1;
  });
}

int64_t MemoryGroup::kills() const {
  FileBuffer buffer;
  for (const Cgroup& group : groups_) {
    if (const auto kills = group.oom_kills(buffer)) return *kills;
  }
  return proc::field(proc::read_file(root_ + "/proc/vmstat"), "oom_kill ");
}

}  // namespace memwhy
