#include "collect/recorder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "collect/forked_pages.h"
#include "collect/integrations/ray.h"
#include "model/invariants.h"
#include "model/thinning.h"
#include "trace/assertion.h"

namespace memwhy {
namespace {

// Runs the task, and returns the processor time that it took.
template <typename Task>
Seconds cost_of(Task task) {
  const Seconds before = work_done();
  task();
  return work_done() - before;
}

}  // namespace

Recorder::Recorder(Run run, ProcessTree tree, std::set<std::string> variables)
    : evidence_{.run = std::move(run)},
      processes_(evidence_, clock_, std::move(tree)),
      variables_(std::move(variables)) {}

Seconds Recorder::take_reading() {
  searcher_.add_result(evidence_);
  peak_searcher_.add_result(evidence_);
  const Seconds now = clock_.now();
  WatchedProcesses& watched = processes_.watched();
  smaps_schedule_.read_most_overdue(watched, now);

  const Seconds work_before = work_done();
  processes_.update(now);
  smaps_schedule_.note_first_fork(watched, evidence_);
  oom_.mark_victims(processes_.take_vanished(), searches_killed(), now, evidence_);

  Period period{.id = readings_++, .end = clock_.now(), .usage = processes_.take_final_usage()};
  Seconds excluded = 0;  // Work that must not delay the next reading.
  for (auto& [pid, process] : watched) excluded += read_process(process, period);
  const std::vector<WatchedProcess> ended = processes_.take_ended();
  excluded += cost_of([&] {
    for (const WatchedProcess& process : ended) {
      if (process.link() != nullptr) peaks_.add(process, {});
    }
    peaks_.finish_reading(unmapped_files_.unlinked(watched, period));
  });
  add_pages_left_to_children(watched, evidence_, period);
  unmapped_files_.add_usage(watched, period);
  excluded += cost_of([&] { period.devices = gpus_.read(watched, clock_, period.end); });
  update_limit(period);
  excluded += cost_of([&] { update_settings(period.end); });
  packages_.update(evidence_);

  std::ranges::sort(period.accounts, {}, &Account::process);
  std::ranges::sort(period.usage, {}, &Usage::key);
  group_by_age(period.deaths, period.id);
  assert_fits(evidence_, period);
  evidence_.periods.push_back(std::move(period));
  thin(evidence_.periods);
  return schedule_.next(now, work_done() - work_before - excluded);
}

// Returns the time spent on symbols and on smaps. Opening a library is costly, but happens only
// once, and smaps has a pace of its own.
Seconds Recorder::read_process(WatchedProcess& watched, Period& period) {
  Process& process = evidence_.processes[watched.id()];
  std::vector<LiveBlock> blocks;
  const Seconds smaps_before = watched.work_on_smaps();
  const auto account = watched.read(process, period.end, blocks);
  if (account) period.accounts.push_back(*account);
  process.kernel_peak = std::max(process.kernel_peak, watched.kernel_peak());
  watched.add_data_files(period.usage);
  ProbeLink* link = watched.link();
  if (link == nullptr || !account) return 0;
  const Seconds symbols_cost = cost_of([&] { link->symbolize(blocks); });
  link->read_header(process, clock_);
  link->add_usage(blocks, period);
  link->add_marks(period.marks, clock_);
  link->add_cells(evidence_);
  peaks_.add(watched, blocks);
  return symbols_cost + watched.work_on_smaps() - smaps_before;
}

// The job's limit is taken to be that of its largest process.
void Recorder::update_limit(const Period& period) {
  const WatchedProcesses& watched = processes_.watched();
  if (period.end < next_limit_check_ || watched.empty()) return;
  const auto largest =
      std::ranges::max_element(watched, {}, [](const auto& entry) { return entry.second.size(); });
  // The limit stays Ray's while the job winds up after it.
  for (const auto& [pid, process] : watched)
    usable_share_ =
        std::min(usable_share_, ray_threshold(pid, evidence_.processes[process.id()].name));
  oom_.update_limit(largest->first, usable_share_, ledger_of(period).without_files(),
                    evidence_.run);
  next_limit_check_ = period.end + std::clamp(period.end / 4, 0.2, 5.0);
}

// Jobs set their variables and import their packages near the start, so this grows rarer.
void Recorder::update_settings(Seconds now) {
  if (now < next_settings_check_) return;
  next_settings_check_ = 1.5 * now + 1;
  for (const auto& [pid, watched] : processes_.watched()) {
    Process& process = evidence_.processes[watched.id()];
    // A process that is ending has no mappings left.
    if (std::string names = packages_.read_extensions(pid); !names.empty())
      process.extensions = std::move(names);
    if (watched.link() == nullptr) continue;
    if (auto settings = watched.link()->read_settings(variables_))
      process.settings = std::move(*settings);
  }
}

std::optional<ProcessId> Recorder::id_of(int pid) const {
  const auto found = processes_.watched().find(pid);
  return found != processes_.watched().end() ? std::optional(found->second.id()) : std::nullopt;
}

void Recorder::start_search(const SearchOrder& order) {
  MEMWHY_ASSERT(order.process < evidence_.processes.size());
  const Process& process = evidence_.processes[order.process];
  Searcher& searcher = order.is_for_peak ? peak_searcher_ : searcher_;
  if (searcher.is_busy() && !order.is_for_peak) searcher.announce(order);
  if (!searcher.is_busy() && id_of(process.pid) == order.process)
    searcher.start(order, processes_.watched().at(process.pid), process);
}

void Recorder::finish_search_for_peak(Seconds patience) {
  peak_searcher_.cut_short(patience, evidence_);
}

void Recorder::finish_searches() {
  searcher_.cut_short(0, evidence_);
  finish_search_for_peak(0);
  packages_.update(evidence_, 1);
}

std::vector<ProcessId> Recorder::paused() const {
  std::vector<ProcessId> waiting;
  for (const auto& [pid, watched] : processes_.watched()) {
    if (watched.link() != nullptr && watched.link()->high_water().is_paused())
      waiting.push_back(watched.id());
  }
  return waiting;
}

void Recorder::allow_pauses(bool are_allowed) {
  for (auto& [pid, watched] : processes_.watched()) {
    if (watched.link() != nullptr) watched.link()->high_water().allow_pauses(are_allowed);
  }
}

ProbeLink* Recorder::link_to(ProcessId process) const {
  MEMWHY_ASSERT(process < evidence_.processes.size());
  const int pid = evidence_.processes[process].pid;
  return id_of(pid) == process ? processes_.watched().at(pid).link() : nullptr;
}

}  // namespace memwhy
