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

}  // namespace

Bytes memory_at_most(const Members& members) {
  Bytes sum = 0;
  for (const auto& [pid, identity] : members) sum += resident(pid);
  return sum;
}

Bytes memory_exactly(const Members& members) {
  Bytes sum = 0;
  for (const auto& [pid, identity] : members) {
    if (uses_parents_memory(pid, identity)) continue;
    const std::string counts = proc::read_file(proc::path(pid, "smaps_rollup"));
    const auto bytes = [&](std::string_view name) { return proc::field(counts, name) * kKiB; };
    sum += counts.empty()
               ? resident(pid)
               : bytes("Pss:") - bytes("Pss_File:") + bytes("SwapPss:") - bytes("LazyFree:");
  }
  return sum;
}

}  // namespace memwhy
