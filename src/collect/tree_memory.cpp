#include "collect/tree_memory.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/clock.h"

namespace memwhy {
namespace {

// As after vfork, and in a holder search. Where the kernel will not say, neither lasts long.
bool uses_parents_memory(int pid, const proc::Identity& identity) {
  if (identity.has_execed) return false;
  const long order = syscall(SYS_kcmp, pid, identity.parent, KCMP_VM, 0, 0);
  if (order >= 0) return order == 0;
  constexpr Seconds kLongestSearch = 2.5;
  const Seconds started =
      static_cast<Seconds>(identity.start_ticks) / static_cast<Seconds>(sysconf(_SC_CLK_TCK));
  return read_clock(CLOCK_BOOTTIME) - started < kLongestSearch;
}

Bytes resident(int pid) {
  const proc::Status status = proc::status(pid).value_or(proc::Status{});
  return status.anonymous + status.shared;
}

Bytes anonymous_in_sandbox() {
  return proc::field(proc::read_file("/proc/meminfo"), "AnonPages:") * kKiB;
}

// Nothing tells which pages a forked child shares, but the sandbox's own total counts each once.
Bytes emulated_memory(const Members& members) {
  Bytes anonymous = 0;
  Bytes largest = 0;
  Bytes shared = 0;
  for (const auto& [pid, identity] : members) {
    const proc::Status pages = proc::count_pages(pid);
    anonymous += pages.anonymous;
    largest = std::max(largest, pages.anonymous);
    shared = std::max(shared, pages.shared);
  }
  Bytes without_others = anonymous_in_sandbox();
  for (const int pid : proc::numbered_entries("/proc")) {
    if (!members.contains(pid)) without_others -= proc::count_pages(pid).anonymous;
  }
  return std::min(anonymous, std::max(largest, without_others)) + shared;
}

}  // namespace

Bytes memory_at_most(const Members& members) {
  Bytes sum = 0;
  for (const auto& [pid, identity] : members) sum += resident(pid);
  return proc::is_emulated() ? std::max(sum, anonymous_in_sandbox()) : sum;
}

Bytes memory_exactly(const Members& members) {
  if (proc::is_emulated()) return emulated_memory(members);
  Bytes sum = 0;
  for (const auto& [pid, identity] : members) {
    if (uses_parents_memory(pid, identity)) continue;
    const std::string counts = proc::read_file(proc::path(pid, "smaps_rollup"));
    const auto bytes = [&](std::string_view name) { return proc::field(counts, name) * kKiB; };
    if (counts.empty()) {
      sum += resident(pid);
      continue;
    }
    // Before Linux 5.3 there is no Pss_File. All of the files' pages are then the best guess.
    const Bytes files = counts.find("Pss_File:") != std::string::npos
                            ? bytes("Pss_File:")
                            : proc::status(pid).value_or(proc::Status{}).files;
    sum += std::max<Bytes>(0, bytes("Pss:") - files + bytes("SwapPss:") - bytes("LazyFree:"));
  }
  return sum;
}

}  // namespace memwhy
