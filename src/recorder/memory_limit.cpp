#include "recorder/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include "recorder/proc.h"

namespace memwhy {
namespace {

Bytes number_in(const std::string& file) { return proc::field(proc::read_file(file), ""); }

std::optional<Bytes> limit_of(const std::string& folder) {
  for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
    if (const Bytes stated = number_in(folder + file); stated > 0 && stated < Bytes{1} << 60)
      return stated;
  }
  return std::nullopt;
}

Bytes held_in(const std::string& folder) {
  const std::string counts = proc::read_file(folder + "/memory.stat");
  Bytes held = 0;
  for (const char* name : {"total_rss ", "total_shmem "}) held += proc::field(counts, name);
  if (held != 0) return held;
  for (const char* name : {"anon ", "shmem ", "pagetables ", "slab_unreclaimable "})
    held += proc::field(counts, name);
  return held;
}

}  // namespace

// In a container the inner folders may not exist, and its own is mounted at the top.
MemoryGroup::MemoryGroup(const std::string& process, std::string root) : root_(std::move(root)) {
  std::istringstream lines(proc::read_file(root_ + "/proc/" + process + "/cgroup"));
  for (std::string line; std::getline(lines, line);) {
    const bool is_v1 = line.find(":memory:") != std::string::npos;
    if (!is_v1 && !line.starts_with("0::")) continue;
    const std::string mount = root_ + (is_v1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup");
    std::string group = line.substr(std::min(line.find('/'), line.size()));
    for (; !group.empty(); group.erase(group.rfind('/'))) folders_.push_back(mount + group);
    folders_.push_back(mount);
  }
  std::erase_if(folders_,
                [](const std::string& folder) { return access(folder.c_str(), F_OK) != 0; });
}

Bytes MemoryGroup::limit() const {
  Bytes limit = proc::field(proc::read_file(root_ + "/proc/meminfo"), "MemTotal:") * kKiB;
  for (const std::string& folder : folders_)
    limit = std::min(limit, limit_of(folder).value_or(limit));
  return limit;
}

Bytes MemoryGroup::headroom() const {
  Bytes room = proc::field(proc::read_file(root_ + "/proc/meminfo"), "MemAvailable:") * kKiB;
  for (const std::string& folder : folders_) {
    if (const auto limit = limit_of(folder)) room = std::min(room, *limit - held_in(folder));
  }
  return std::max<Bytes>(room, 0);
}

int64_t MemoryGroup::kills() const {
  for (const std::string& folder : folders_) {
    for (const char* file : {"/memory.events", "/memory.oom_control"}) {
      const std::string text = proc::read_file(folder + file);
      if (!text.empty()) return proc::field(text, "oom_kill ");
    }
  }
  return proc::field(proc::read_file(root_ + "/proc/vmstat"), "oom_kill ");
}

}  // namespace memwhy
