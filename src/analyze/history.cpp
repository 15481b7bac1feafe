#include "analyze/history.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "analyze/peak/ending.h"
#include "model/thinning.h"

namespace memwhy {

namespace {

Bytes without_files(const Period& period) { return ledger_of(period).without_files(); }

auto highest_of(const Track& track) {
  return std::ranges::max_element(track.changes, {},
                                  [](const Track::Change& one) { return one.usage->reserved; });
}

// One large block, or two while it is copied, and each new one is larger than all before it.
bool is_table(const Track& track) {
  int rises = 0;
  Bytes most = 0;
  for (Bytes before = 0; const Track::Change& change : track.changes) {
    const Bytes now = change.usage->reserved;
    if (now <= std::exchange(before, now) || now < kMiB) continue;
    if (now < most + most / 8 || change.usage->blocks > 2) return false;
    most = now;
    ++rises;
  }
  return rises >= 2;
}

// The destructors of a large library bring in 50 MiB of its code, after the job has freed its data.
// So a reading in which every process is shutting down counts only if it has more than that to
// show.
std::vector<Ledger> ledgers_without_exit(const Evidence& evidence) {
  std::vector<Ledger> ledgers;
  Bytes most = 0;
  for (const Period& period : evidence.periods) {
    const bool is_exit = std::ranges::all_of(period.accounts, [&](const Account& account) {
      return period.end > evidence.processes[account.process].teardown.value_or(period.end);
    });
    if (!is_exit || without_files(period) > most + most / 50) ledgers.push_back(ledger_of(period));
    most = std::max(most, without_files(period));
  }
  return ledgers;
}

// The top is often a plateau that lasts into teardown, when all that was live has just been freed.
// Of readings that differ by no more than their noise, the one with most in use says most.
Ledger find_highest(const std::vector<Ledger>& ledgers) {
  if (ledgers.empty()) return {};
  Ledger highest = std::ranges::max(ledgers, {}, &Ledger::total);
  const Bytes total = highest.total();
  for (const Ledger& ledger : ledgers) {
    if (ledger.total() >= total - total / 50 &&
        ledger[Part::kRetained] < highest[Part::kRetained] - total / 50)
      highest = ledger;
  }
  return highest;
}

// A job can hang at its limit for a while before it ends, thrashing or saving its work. That must
// not pass for growth that has levelled off.
std::optional<Seconds> find_stall(const Evidence& evidence) {
  constexpr Seconds kLongestStall = 180;
  Bytes highest = 0;
  for (const Period& period : evidence.periods) highest = std::max(highest, without_files(period));
  const Run& run = evidence.run;
  // The host may have had room all along, as when a GPU ran out.
  if (run.exit && run.exit->stop == Stop::kRefusal) {
    const FailedAllocation* refusal = fatal_refusal(evidence, run.exit);
    const auto last = std::ranges::lower_bound(
        evidence.periods, refusal != nullptr ? refusal->time : 0, {}, &Period::end);
    return refusal != nullptr && last != evidence.periods.end() ? std::optional(last->end)
                                                                : std::nullopt;
  }
  const bool ran_out =
      run.exit ? run.exit->out_of_memory : run.room() > 0 && highest > run.room() / 20 * 19;
  const auto top = std::ranges::find_if(evidence.periods, [&](const Period& period) {
    return without_files(period) >= highest - highest / 100;
  });
  if (!ran_out || evidence.periods.end() - top < 3 ||
      evidence.duration() - top->end > kLongestStall)
    return std::nullopt;
  return top[1].end;
}

}  // namespace

Usage Track::after(size_t period) const {
  const auto next = std::ranges::upper_bound(changes, period, {}, &Change::period);
  return next == changes.begin() ? Usage{} : *next[-1].usage;
}

Bytes Track::high_in(size_t period) const {
  const auto change = std::ranges::lower_bound(changes, period, {}, &Change::period);
  return change != changes.end() && change->period == period ? change->usage->high
                                                             : after(period).last;
}

History::History(const Evidence& evidence)
    : evidence(evidence),
      sites(evidence),
      readings_(evidence.processes.size()),
      importing_(evidence.processes.size()),
      time_importing_(evidence.processes.size()),
      clocks_(evidence.processes.size()),
      highest_(find_highest(ledgers_without_exit(evidence))),
      stall_(find_stall(evidence)) {
  std::vector<std::unordered_map<uint64_t, size_t>> track_of(evidence.processes.size());
  for (size_t at = 0; at < evidence.periods.size(); ++at) {
    const Period& period = evidence.periods[at];
    for (const Account& account : period.accounts)
      readings_[account.process].push_back({at, &account});
    for (const Usage& usage : period.usage) {
      const auto [entry, added] =
          track_of[usage.process].try_emplace(usage.source(), tracks_.size());
      if (added) tracks_.push_back({usage.process, usage.stack, usage.kind, usage.device});
      tracks_[entry->second].changes.push_back({at, &usage});
      if (usage.fresh > 0 && sites.is_import(usage.stack)) importing_[usage.process].insert(at);
    }
    for (const Death& death : period.deaths) {
      const auto track = track_of[death.process].find(death.source());
      if (track == track_of[death.process].end()) continue;
      const auto after_birth =
          std::ranges::upper_bound(evidence.periods, death.born, {}, &Period::id);
      const size_t born = std::max<size_t>(after_birth - evidence.periods.begin(), 1) - 1;
      if (born < at) tracks_[track->second].deaths.push_back({born, at, death.bytes});
    }
  }
  for (ProcessId process = 0; process < readings_.size(); ++process) {
    if (!readings_[process].empty()) measured_.push_back(process);
    for (const size_t period : importing_[process]) time_importing_[process] += length_of(period);
    set_clocks(process);
  }
  for (Track& track : tracks_) classify(track);
}

void History::classify(Track& track) const {
  constexpr Bytes kLeastFilling = 8 * kMiB;
  if (!sites.is_import(track.stack)) return;
  Bytes before = 0;
  Bytes at_imports = 0;
  Bytes later = 0;
  for (const auto& [period, usage] : track.changes) {
    const bool is_importing = importing_[track.process].contains(period);
    (is_importing ? at_imports : later) += std::max<Bytes>(0, usage->high - before);
    before = std::max(before, usage->high);
  }
  track.is_filled_later =
      later >= std::max(kLeastFilling, at_imports) && track.kind != BlockKind::kFileMapping;
  track.is_import = !track.is_filled_later;
}

// A loader's worker takes no steps, but works for a parent that does.
void History::set_clocks(ProcessId process) {
  const std::optional<ProcessId> parent = evidence.processes[process].parent;
  Clocks::Reading now;
  for (const auto& [at, account] : readings_[process]) {
    const Period& period = evidence.periods[at];
    now.time = period.end;
    now.work = std::max(now.work, account->work);
    now.asleep = std::max(now.asleep, account->asleep.value_or(0));
    for (const MarkReading& mark : period.marks) {
      if ((mark.process == process || mark.process == parent) &&
          (mark.name == protocol::kStepMark || mark.name == protocol::kOptimizerMark))
        now.steps = std::max(now.steps.value_or(0), mark.count);
    }
    clocks_[process].add(now);
  }
}

Series History::series_of(const Tracks& tracks) const {
  const std::vector<Reading>& readings = readings_[tracks.front()->process];
  if (readings.empty()) return {};
  const size_t first = readings.front().period;
  // First as differences from the level with which each period began.
  Series series(readings.back().period - first + 1);
  std::vector<Bytes> net_change(series.size());
  for (const Track* track : tracks) {
    Bytes before = 0;
    for (const auto& [period, usage] : track->changes) {
      const size_t at = std::max(period, first) - first;
      if (at >= series.size()) break;
      series[at].low += usage->low - before;
      series[at].high += usage->high - before;
      series[at].fresh += usage->fresh;
      net_change[at] += usage->last - before;
      before = usage->last;
    }
  }
  Bytes level = 0;
  for (size_t at = 0; at < series.size(); ++at) {
    series[at] = {evidence.periods[first + at].end, level + series[at].low, level + series[at].high,
                  series[at].fresh, level + net_change[at]};
    level += net_change[at];
  }
  return series;
}

std::vector<Freed> History::deaths_of(const Tracks& tracks) const {
  const std::vector<Reading>& readings = readings_[tracks.front()->process];
  if (readings.empty()) return {};
  const size_t first = readings.front().period;
  std::vector<Freed> deaths;
  Bytes in_tables = 0;
  Bytes in_items = 0;
  for (const Track* track : tracks)
    (is_table(*track) ? in_tables : in_items) += highest_of(*track)->usage->reserved;
  for (const Track* track : tracks) {
    // A dict's items do not die each time that its table is moved to a larger block.
    if (in_items > in_tables / 2 && is_table(*track)) continue;
    for (const auto& [born, died, bytes] : track->deaths) {
      if (died > first) deaths.push_back({std::max(born, first) - first, died - first, bytes});
    }
  }
  std::ranges::stable_sort(deaths, {}, &Freed::died);
  return deaths;
}

Series History::series_of(ProcessId process,
                          const std::function<Bytes(const Account&)>& value) const {
  Series series;
  for (const auto& [period, account] : readings_[process]) {
    Account at_lowest = *account;
    at_lowest.ledger = account->lowest;
    series.push_back({evidence.periods[period].end, value(at_lowest), value(*account)});
  }
  return series;
}

Series History::series_after_imports(ProcessId process,
                                     const std::function<Bytes(const Account&)>& value) const {
  Series series = series_of(process, value);
  const Seconds imported = imports_end(process);
  std::erase_if(series, [&](const Window& window) { return window.end < imported; });
  return series;
}

GrowthCriteria History::criteria_for(ProcessId process) const {
  const Process& facts = evidence.processes[process];
  // Python's shutdown begins with a collection, which no sample shows. A large heap or a busy
  // machine slows that as much as the part that is seen.
  constexpr Seconds kLongestUnseenTeardown = 2;
  const Seconds seen = facts.ended && facts.teardown ? *facts.ended - *facts.teardown : 0;
  return {.born = facts.started,
          .importing = std::min(time_importing_[process], kLongestImport),
          .ended = facts.ended.has_value(),
          .teardown = stall_ ? std::min(*stall_, facts.teardown.value_or(*stall_)) : facts.teardown,
          .unseen_teardown = std::clamp(seen, 0.0, kLongestUnseenTeardown),
          .urgent = static_cast<Bytes>(growth::kUrgentShareOfPeak *
                                       static_cast<double>(highest_.total())),
          .clocks = &clocks_[process]};
}

bool History::is_passing(ProcessId process) const {
  const Process& facts = evidence.processes[process];
  const Seconds duration = stall_.value_or(evidence.duration());
  const bool was_killed_for_it = evidence.run.exit && evidence.run.exit->out_of_memory;
  return facts.ended && !facts.killed_for_memory && *facts.ended - facts.started < duration / 3 &&
         (!was_killed_for_it || *facts.ended <= duration * 0.9);
}

size_t History::period_at(Seconds time) const {
  const auto period = std::ranges::lower_bound(evidence.periods, time, {}, &Period::end);
  return std::min<size_t>(period - evidence.periods.begin(), evidence.periods.size() - 1);
}

Seconds History::length_of(size_t period) const {
  return evidence.periods[period].end - (period == 0 ? 0 : evidence.periods[period - 1].end);
}

Seconds History::imports_end(ProcessId process) const {
  // The end of the first stretch of imports. A lazy one much later is not part of starting up.
  constexpr Seconds kLongestPause = 1;
  Seconds end = evidence.processes[process].started;
  for (const size_t period : importing_[process]) {
    if (evidence.periods[period].end - length_of(period) > end + kLongestPause) break;
    end = evidence.periods[period].end;
  }
  return end;
}

Seconds History::activity() const {
  // The process that worked longest counts, as others may be importing while it works.
  Seconds longest = 0;
  for (const ProcessId process : measured_) {
    Seconds active = 0;
    for (const auto& [period, account] : readings_[process]) {
      const Seconds end = evidence.periods[period].end;
      const bool closing = end > evidence.processes[process].teardown.value_or(end);
      if (!closing && !importing_[process].contains(period)) active += length_of(period);
    }
    longest = std::max(longest, active);
  }
  return longest;
}

}  // namespace memwhy
