// Finds and reads a process's memory cgroups, v1 or v2. It allocates nothing and throws nothing, so
// it can run inside the job. It only reports: each caller chooses which limit it goes by.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "common/kernel_files.h"

namespace memwhy::common {

// v1 writes "no limit" as a number above this, and v2 as "max".
inline constexpr int64_t kNoLimit = int64_t{1} << 60;

struct CgroupLimits {
  int64_t hard = kNoLimit;  // Above it, the kernel kills.
  int64_t high = kNoLimit;  // v2's memory.high. Above it, the kernel reclaims and throttles.
};

// What the kernel cannot drop to make room, unlike page cache.
struct CgroupUsage {
  int64_t processes = 0;  // Anonymous and shared memory.
  int64_t kernel = 0;     // Page tables and unreclaimable slabs. v1 does not list them.
};

// One group. Sizes are bytes, and a file that cannot be read counts as no limit and no usage.
struct Cgroup {
  static constexpr size_t kLongestPath = 1024;

  char folder[kLongestPath];
  bool is_v1;

  CgroupLimits limits(FileBuffer& buffer) const {
    const auto limit_in = [&](const char* file) {
      const int64_t stated = number(buffer.load(folder, file));
      return stated > 0 ? std::min(stated, kNoLimit) : kNoLimit;
    };
    if (is_v1) return {.hard = limit_in("/memory.limit_in_bytes")};
    return {.hard = limit_in("/memory.max"), .high = limit_in("/memory.high")};
  }

  // With page cache. It is cheaper to read than `unreclaimable`.
  int64_t charged(FileBuffer& buffer) const {
    return number(buffer.load(folder, is_v1 ? "/memory.usage_in_bytes" : "/memory.current"));
  }

  CgroupUsage unreclaimable(FileBuffer& buffer) const {
    const std::string_view stat = buffer.load(folder, "/memory.stat");
    if (is_v1) return {.processes = field(stat, "total_rss ") + field(stat, "total_shmem ")};
    return {.processes = field(stat, "anon ") + field(stat, "shmem "),
            .kernel = field(stat, "pagetables ") + field(stat, "slab_unreclaimable ")};
  }

  // Nothing if the memory controller is not enabled for this group.
  std::optional<int64_t> oom_kills(FileBuffer& buffer) const {
    const std::string_view events =
        buffer.load(folder, is_v1 ? "/memory.oom_control" : "/memory.events");
    return events.empty() ? std::nullopt : std::optional(field(events, "oom_kill "));
  }

  bool operator==(const Cgroup& other) const { return std::strcmp(folder, other.folder) == 0; }
};

// The path in the line "4:memory:/path" (v1) or "0::/path" (v2) of /proc/PID/cgroup.
inline std::optional<std::string_view> cgroup_path(std::string_view lines, bool is_v1) {
  const std::string_view mark = is_v1 ? ":memory:" : "0::";
  while (!lines.empty()) {
    std::string_view line = lines;
    line.remove_suffix(lines.size() - std::min(lines.find('\n'), lines.size()));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const size_t at = is_v1 ? line.find(':') : 0;
    if (at == std::string_view::npos || line.find(mark) != at) continue;
    line.remove_prefix(at + mark.size());
    if (line.ends_with('/')) line.remove_suffix(1);
    return line;
  }
  return std::nullopt;
}

// Visits the groups that enclose a process, v1's first, each from the innermost outwards. For
// "0::/pod/job" they are /sys/fs/cgroup/pod/job, /sys/fs/cgroup/pod and /sys/fs/cgroup. In a
// container the inner folders may not exist, and its own group is mounted as the last.
//
// `process` is a pid or "self". `root` stands for "/" in tests. `visit` may use `buffer`.
template <typename Visit>
void for_each_cgroup(FileBuffer& buffer, const char* root, const char* process, Visit visit) {
  char list[64];
  std::snprintf(list, sizeof list, "/proc/%s/cgroup", process);
  for (const bool is_v1 : {true, false}) {
    const std::optional<std::string_view> path = cgroup_path(buffer.load(root, list), is_v1);
    if (!path) continue;
    Cgroup group{.is_v1 = is_v1};
    std::snprintf(group.folder, sizeof group.folder, "%s/sys/fs/cgroup%s", root,
                  is_v1 ? "/memory" : "");
    const size_t top = std::strlen(group.folder);
    std::snprintf(group.folder + top, sizeof group.folder - top, "%.*s",
                  static_cast<int>(path->size()), path->data());
    visit(group);
    while (char* slash = std::strrchr(group.folder + top, '/')) {
      *slash = '\0';
      visit(group);
    }
  }
}

}  // namespace memwhy::common
