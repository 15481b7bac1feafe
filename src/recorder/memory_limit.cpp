#include "recorder/memory_limit.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "recorder/proc.h"

namespace memwhy {
namespace {

// The folders of our cgroups and of their ancestors, innermost first. In a container the inner
// ones may not exist, and its own is mounted at the top.
std::vector<std::string> cgroup_folders(const std::string& root) {
  std::vector<std::string> folders;
  std::istringstream lines(proc::read_file(root + "/proc/self/cgroup"));
  for (std::string line; std::getline(lines, line);) {
    const bool is_v1 = line.find(":memory:") != std::string::npos;
    if (!is_v1 && !line.starts_with("0::")) continue;
    const std::string mount = root + (is_v1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup");
    std::string group = line.substr(std::min(line.find('/'), line.size()));
    for (; !group.empty(); group.erase(group.rfind('/'))) folders.push_back(mount + group);
    folders.push_back(mount);
  }
  return folders;
}

}  // namespace

Bytes memory_limit(const std::string& root) {
  Bytes limit = proc::field(proc::read_file(root + "/proc/meminfo"), "MemTotal:") * kKiB;
  for (const std::string& folder : cgroup_folders(root)) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      const Bytes stated = proc::field(proc::read_file(folder + file), "");
      if (stated > 0) limit = std::min(limit, stated);
    }
  }
  return limit;
}

int64_t out_of_memory_kills(const std::string& root) {
  for (const std::string& folder : cgroup_folders(root)) {
    for (const char* file : {"/memory.events", "/memory.oom_control"}) {
      const std::string text = proc::read_file(folder + file);
      if (!text.empty()) return proc::field(text, "oom_kill ");
    }
  }
  return proc::field(proc::read_file(root + "/proc/vmstat"), "oom_kill ");
}

}  // namespace memwhy
