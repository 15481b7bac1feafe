#include "heap/maintenance/pressure.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "heap/core/kernel.h"

namespace memwhy::heap {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kNearMargin = int64_t{2} << 30;
constexpr int64_t kNoLimit = int64_t{1} << 60;
constexpr uint32_t kReadingsPerSearch = 100;  // Limits seldom change.

// The number after `name` at the start of a line, or 0. The text ends in a NUL.
int64_t field(std::string_view text, std::string_view name) {
  for (size_t at = text.find(name); at < text.size(); at = text.find(name, at + 1)) {
    if (at == 0 || text[at - 1] == '\n')
      return std::strtoll(text.data() + at + name.size(), nullptr, 10);
  }
  return 0;
}

Pressure pressure_of(int64_t left, int64_t limit) {
  if (left < limit / 10) return Pressure::kCritical;
  return left < kNearMargin + limit / 10 ? Pressure::kNear : Pressure::kNone;
}

// The kernel takes nothing back to make room in an address space, so near is as bad as short.
Pressure address_pressure(int64_t left, int64_t limit) {
  return pressure_of(left, limit) == Pressure::kNone ? Pressure::kNone : Pressure::kCritical;
}

}  // namespace

Pressure PressureGauge::read() {
  if (readings_++ % kReadingsPerSearch == 0) {
    find_groups();
    is_overcommit_strict_ = field(load(root_, "/proc/sys/vm/overcommit_memory"), "") == 2;
  }
  Pressure worst = std::max(of_machine(), of_address_space());
  for (int at = 0; at < group_count_; ++at) worst = std::max(worst, of_group(groups_[at]));
  return worst;
}

void PressureGauge::find_groups() {
  group_count_ = 0;
  for (const bool is_v1 : {true, false}) {
    const std::string_view text = load(root_, "/proc/self/cgroup");
    const std::string_view mark = is_v1 ? ":memory:" : "0::";
    const size_t at = text.find(mark);
    if (at == std::string_view::npos) continue;
    const char* path = text.data() + at + mark.size();
    add_groups({path, std::min(std::strcspn(path, "\n"), kLongestPath / 2)}, is_v1);
  }
}

// The group and its ancestors. In a container the inner ones are missing, and its own is the top.
void PressureGauge::add_groups(std::string_view path, bool is_v1) {
  char folder[kLongestPath];
  const int top =
      std::snprintf(folder, sizeof folder / 2, "%s/sys/fs/cgroup%s", root_, is_v1 ? "/memory" : "");
  std::snprintf(folder + top, sizeof folder / 2, "%.*s/", static_cast<int>(path.size()),
                path.data());
  while (char* slash = std::strrchr(folder + top, '/')) {
    *slash = '\0';
    int64_t limit = kNoLimit;
    for (const char* file : {"/memory.limit_in_bytes", "/memory.max", "/memory.high"}) {
      if (const int64_t stated = field(load(folder, file), ""); stated > 0)
        limit = std::min(limit, stated);
    }
    if (limit == kNoLimit || group_count_ == kMostGroups) continue;
    Group& group = groups_[group_count_++];
    std::memcpy(group.folder, folder, sizeof folder);
    group.limit = limit;
    group.is_v1 = is_v1;
  }
}

// The usage is cheap to read, but counts page cache, which the kernel can drop.
Pressure PressureGauge::of_group(const Group& group) {
  const char* usage = group.is_v1 ? "/memory.usage_in_bytes" : "/memory.current";
  if (pressure_of(group.limit - field(load(group.folder, usage), ""), group.limit) ==
      Pressure::kNone)
    return Pressure::kNone;
  const std::string_view counts = load(group.folder, "/memory.stat");
  const int64_t held = group.is_v1 ? field(counts, "total_rss ") + field(counts, "total_shmem ")
                                   : field(counts, "anon ") + field(counts, "shmem ");
  return pressure_of(group.limit - held, group.limit);
}

Pressure PressureGauge::of_machine() {
  const std::string_view counts = load(root_, "/proc/meminfo");
  const Pressure pressure =
      pressure_of(field(counts, "MemAvailable:") * kKiB, field(counts, "MemTotal:") * kKiB);
  if (!is_overcommit_strict_) return pressure;
  const int64_t limit = field(counts, "CommitLimit:") * kKiB;
  return std::max(pressure, address_pressure(limit - field(counts, "Committed_AS:") * kKiB, limit));
}

Pressure PressureGauge::of_address_space() {
  Pressure worst = Pressure::kNone;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limits{};
    if (getrlimit(resource, &limits) != 0 || limits.rlim_cur >= kNoLimit) continue;
    const auto limit = static_cast<int64_t>(limits.rlim_cur);
    const int64_t used =
        field(load(root_, "/proc/self/status"), resource == RLIMIT_AS ? "VmSize:" : "VmData:");
    worst = std::max(worst, address_pressure(limit - used * kKiB, limit));
  }
  return worst;
}

std::string_view PressureGauge::load(const char* folder, const char* file) {
  char path[2 * kLongestPath];
  std::snprintf(path, sizeof path, "%s%s", folder, file);
  const long descriptor =
      kernel::call(SYS_openat, AT_FDCWD, reinterpret_cast<long>(path), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  const long size = std::max(
      0L, kernel::call(SYS_read, descriptor, reinterpret_cast<long>(text_), sizeof text_ - 1));
  kernel::call(SYS_close, descriptor);
  text_[size] = '\0';
  return {text_, static_cast<size_t>(size)};
}

}  // namespace memwhy::heap
