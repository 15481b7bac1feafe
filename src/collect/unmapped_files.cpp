#include "collect/unmapped_files.h"

#include <algorithm>
#include <string>
#include <vector>

#include "collect/proc.h"
#include "model/thinning.h"

namespace memwhy {
namespace {

// Checkpoints and logs are no sign that a process fills /dev/shm.
Bytes written_to_no_disk(int pid) {
  const std::string io = proc::read_file(proc::path(pid, "io"));
  return std::max<Bytes>(0, proc::field(io, "wchar:") - proc::field(io, "write_bytes:"));
}

}  // namespace

void UnmappedFiles::add_usage(WatchedProcesses& processes, Period& period) {
  if (period.accounts.empty()) return;
  Bytes bytes = std::max<Bytes>(0, shm_.new_files(period.end) - ledger_of(period)[Part::kShared]);
  if (bytes == 0 && usage_.last == 0) return;
  const bool is_first = usage_.high == 0;
  if (is_first) usage_.process = std::ranges::min(period.accounts, {}, &Account::process).process;
  for (auto& [pid, watched] : processes) {
    const Bytes mapped = watched.link() != nullptr ? watched.link()->segment_bytes() : 0;
    written_[watched.id()] = mapped + written_to_no_disk(pid);
    if (is_first && mapped >= bytes / 2 && mapped > 0)
      usage_.stack = watched.link()->segment_stack();
  }
  Bytes written = 0;
  for (const auto& [process, its_bytes] : written_) written += its_bytes;
  // A job that wrote much less than there is did not make them.
  bytes = written < bytes * 3 / 4 ? 0 : std::min(bytes, written);
  if (bytes == usage_.last) return;
  usage_.low = std::min(usage_.last, bytes);
  usage_.high = std::max(usage_.last, bytes);
  usage_.fresh = bytes - usage_.low;
  usage_.last = usage_.reserved = bytes;
  period.usage.push_back(usage_);
}

Snapshot UnmappedFiles::unlinked(WatchedProcesses& processes, const Period& period) {
  std::vector<int> pids;
  WatchedProcess* maker = nullptr;
  for (auto& [pid, watched] : processes) {
    pids.push_back(pid);
    if (watched.link() != nullptr &&
        watched.link()->segment_bytes() > (maker != nullptr ? maker->link()->segment_bytes() : 0))
      maker = &watched;
  }
  if (maker == nullptr) return {};
  const Bytes bytes = shm_.unlinked_files(pids, period.end) - ledger_of(period)[Part::kShared];
  if (bytes <= 0) return {};
  return {.process = maker->id(),
          .groups = {{.stack = maker->link()->segment_stack(),
                      .kind = BlockKind::kUnmappedFile,
                      .bytes = bytes}}};
}

}  // namespace memwhy
