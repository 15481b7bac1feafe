#include "analyze/peak/ending.h"

#include <algorithm>
#include <csignal>

#include "model/thinning.h"

namespace memwhy {
namespace {

// Time for a traceback, for loggers to flush, and for a launcher to notice.
constexpr Seconds kLongestDeath = 30;

// Ray kills from 95% of the limit, and earlyoom from 90%.
constexpr double kNearLimit = 0.9;

bool is_kill(const Exit& exit) {
  const int signal = exit.signal.value_or(exit.code.value_or(0) - 128);
  return signal == SIGKILL || signal == SIGTERM;
}

// Whether the job was near its limit when the process ended, and largely by its doing.
bool ended_near_limit(const Evidence& evidence, const Exit& exit, ProcessId process) {
  // If the kernel knows of a higher peak than any reading saw, that came after the last one.
  const Bytes seen = std::ranges::max(evidence.processes, {}, &Process::kernel_peak).kernel_peak;
  const bool rose = evidence.processes[process].kernel_peak == seen && exit.kernel_peak > seen;
  for (auto period = evidence.periods.rbegin(); period != evidence.periods.rend(); ++period) {
    const auto account = std::ranges::find(period->accounts, process, &Account::process);
    if (account == period->accounts.end()) continue;
    const Ledger ledger = ledger_of(*period);
    const Bytes rise = rose ? std::max<Bytes>(0, exit.kernel_peak - account->ledger.total()) : 0;
    const Bytes used = ledger.without_files() + rise;
    return static_cast<double>(used + evidence.run.taken_by_others) >=
               kNearLimit * static_cast<double>(evidence.run.memory_limit) &&
           account->ledger.total() + rise >=
               std::max(used, evidence.run.memory_limit / 2) / std::ssize(period->accounts);
  }
  return false;
}

}  // namespace

const FailedAllocation* fatal_refusal(const Evidence& evidence, const std::optional<Exit>& exit) {
  if (!exit || exit->code == 0) return nullptr;
  const FailedAllocation* first = nullptr;
  for (const auto& [process, failure] : evidence.failed_allocations) {
    if (!failure.went_on && evidence.duration() - failure.time < kLongestDeath &&
        (first == nullptr || failure.time < first->time))
      first = &failure;
  }
  return first;
}

// Only its parent learns what ended a process. For the first that is the job's status, and any
// other was killed if it never began to shut down.
Stop why_it_failed(const Evidence& evidence, const Exit& exit) {
  if (fatal_refusal(evidence, exit) != nullptr) return Stop::kRefusal;
  if (evidence.run.memory_limit == 0) return Stop::kNone;
  for (ProcessId id = 0; id < evidence.processes.size(); ++id) {
    const Process& process = evidence.processes[id];
    const bool was_killed = process.parent && process.probed ? !process.teardown : is_kill(exit);
    if (was_killed && process.ended && evidence.duration() - *process.ended < kLongestDeath &&
        (!exit.signal || is_kill(exit)) && ended_near_limit(evidence, exit, id))
      return Stop::kByAnother;
  }
  return Stop::kNone;
}

}  // namespace memwhy
