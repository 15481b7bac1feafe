#include "collect/schedule.h"

#include <algorithm>

#include "collect/clock.h"

namespace memwhy {

// A short run needs frequent readings for its verdict, and a long one needs them to be cheap.
Seconds ReadingSchedule::next(Seconds now, Seconds cost) {
  const Seconds elapsed = age(now);
  const double rest_per_cost = std::clamp(elapsed * 8, 70.0, 300.0);
  const Seconds shortest = std::clamp(elapsed / 80, 0.08, 0.5);
  // A few costly readings, as when a dataset is loaded, must not leave a young run with too few.
  const Seconds longest = std::min(std::max({0.5, elapsed / 10, cost * 20}), 5.0);
  // Uneven pauses keep the readings from falling in step with the job.
  return now + std::clamp(cost * rest_per_cost, shortest, longest) *
                   std::uniform_real_distribution(0.75, 1.25)(jitter_);
}

// The budget is generous while the job starts, and shrinks to 1/400 of a core within 45 s. Only
// smaps shows what a forked worker has copied, so even a short epoch needs several reads of each.
void SmapsSchedule::read_most_overdue(WatchedProcesses& processes, Seconds now) {
  const auto due = [](const auto& entry) { return entry.second.smaps_due(); };
  const auto watched = std::ranges::min_element(processes, {}, due);
  if (watched == processes.end() || now < std::max(due(*watched), next_read_)) return;
  const Seconds work_before = work_done();
  watched->second.read_smaps(now);
  const Seconds age = now - first_fork_.value_or(0);
  const double rest_per_cost = first_fork_ ? age * age / 5 : std::max(10.0, age * age / 2);
  next_read_ = now + (work_done() - work_before) * std::clamp(rest_per_cost, 5.0, 400.0);
}

void SmapsSchedule::note_first_fork(const WatchedProcesses& processes, const Evidence& evidence) {
  if (first_fork_) return;
  for (const auto& [pid, watched] : processes) {
    if (const Process& process = evidence.processes[watched.id()]; process.forked) {
      first_fork_ = next_read_ = process.started;
      return;
    }
  }
}

}  // namespace memwhy
