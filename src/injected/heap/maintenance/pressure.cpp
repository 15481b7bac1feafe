#include "injected/heap/maintenance/pressure.h"

#include <sys/resource.h>

#include <algorithm>
#include <string_view>

namespace memwhy::heap {
namespace {

using common::field;
using common::kNoLimit;

constexpr int64_t kKiB = 1024;
constexpr int64_t kNearMargin = int64_t{2} << 30;
constexpr uint32_t kReadingsPerSearch = 100;  // Limits seldom change.

// The heap goes by memory.high too: its cache must not be the reason that the job is throttled.
int64_t limit_for_caching(common::CgroupLimits limits) {
  return std::min(limits.hard, limits.high);
}

Pressure pressure_of(int64_t left, int64_t limit) {
  if (left < limit / 10) return Pressure::kCritical;
  return left < kNearMargin + limit / 10 ? Pressure::kNear : Pressure::kNone;
}

// The kernel takes nothing back to make room in an address space, so there kNear is critical.
Pressure address_pressure(int64_t left, int64_t limit) {
  return pressure_of(left, limit) == Pressure::kNone ? Pressure::kNone : Pressure::kCritical;
}

}  // namespace

Pressure PressureGauge::read() {
  if (readings_++ % kReadingsPerSearch == 0) {
    find_groups();
    is_overcommit_strict_ = field(buffer_.load(root_, "/proc/sys/vm/overcommit_memory"), "") == 2;
  }
  Pressure worst = std::max({of_machine(), of_address_space(), of_job()});
  for (int at = 0; at < group_count_; ++at) worst = std::max(worst, of_group(groups_[at]));
  return worst;
}

int64_t PressureGauge::read_resident() {
  return field(buffer_.load(root_, "/proc/self/status"), "RssAnon:") * kKiB;
}

void PressureGauge::find_groups() {
  group_count_ = 0;
  common::for_each_cgroup(buffer_, root_, "self", [this](const common::Cgroup& cgroup) {
    const int64_t limit = limit_for_caching(cgroup.limits(buffer_));
    if (limit != kNoLimit && group_count_ < kMostGroups) groups_[group_count_++] = {cgroup, limit};
  });
}

// What is charged is cheap to read, but counts page cache, which the kernel can drop.
Pressure PressureGauge::of_group(const LimitedGroup& group) {
  const auto& [cgroup, limit] = group;
  if (pressure_of(limit - cgroup.charged(buffer_), limit) == Pressure::kNone)
    return Pressure::kNone;
  return pressure_of(limit - cgroup.unreclaimable(buffer_).processes, limit);
}

Pressure PressureGauge::of_machine() {
  const std::string_view counts = buffer_.load(root_, "/proc/meminfo");
  const Pressure pressure =
      pressure_of(field(counts, "MemAvailable:") * kKiB, field(counts, "MemTotal:") * kKiB);
  if (!is_overcommit_strict_) return pressure;
  const int64_t limit = field(counts, "CommitLimit:") * kKiB;
  return std::max(pressure, address_pressure(limit - field(counts, "Committed_AS:") * kKiB, limit));
}

// The kernel knows nothing of that limit, so it would take no lazily freed page for it.
Pressure PressureGauge::of_job() {
  if (*room_ == '\0') return Pressure::kNone;
  const std::string_view room = buffer_.load(room_, "");
  const int64_t limit = field(room, "limit:");
  return limit - field(room, "used:") < limit / 10 ? Pressure::kCritical : Pressure::kNone;
}

Pressure PressureGauge::of_address_space() {
  Pressure worst = Pressure::kNone;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limits{};
    if (getrlimit(resource, &limits) != 0 || limits.rlim_cur >= kNoLimit) continue;
    const auto limit = static_cast<int64_t>(limits.rlim_cur);
    const int64_t used = field(buffer_.load(root_, "/proc/self/status"),
                               resource == RLIMIT_AS ? "VmSize:" : "VmData:");
    worst = std::max(worst, address_pressure(limit - used * kKiB, limit));
  }
  return worst;
}

}  // namespace memwhy::heap
