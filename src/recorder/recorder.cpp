#include "recorder/recorder.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "evidence/thinning.h"

namespace memwhy {
namespace {

// A probe announces itself within milliseconds. A process that has not exec'ed may be using its
// parent's memory (vfork), and would count it twice, so it must last longer to be believed.
constexpr Seconds kAnnounceAfterExec = 0.25;
constexpr Seconds kAnnounceAfterFork = 1;

// A short run needs frequent readings for its verdict, and a long one needs them to be cheap.
Seconds pause_after_reading(Seconds now, Seconds work) {
  const double rest_per_work = std::clamp(now * 8, 70.0, 150.0);
  // A few dear readings, as when a dataset is loaded, must not leave a young run with too few.
  const Seconds longest = std::min(std::max({0.5, now / 10, work * 20}), 5.0);
  return std::clamp(work * rest_per_work, std::clamp(now / 80, 0.08, 0.5), longest);
}

// The kernel's name is cut at 15 letters. A Ray worker keeps the name of what it last ran.
void rename(Process& process, const std::string& name) {
  const bool is_rays = name.starts_with("ray::") || process.name.starts_with("ray::");
  const std::string title = is_rays ? proc::ray_title(process.pid) : name;
  if (!title.empty() && (title != "ray::IDLE" || !process.name.starts_with("ray::")))
    process.name = title;
}

// Checkpoints and logs are no sign that a process fills /dev/shm.
Bytes written_to_no_disk(int pid) {
  const std::string io = proc::read_file(proc::path(pid, "io"));
  return std::max<Bytes>(0, proc::field(io, "wchar:") - proc::field(io, "write_bytes:"));
}

}  // namespace

Recorder::Recorder(Run run, ProcessTree tree)
    : evidence_{.run = std::move(run)}, tree_(std::move(tree)) {}

void Recorder::welcome(Listener::Arrival arrival) {
  const protocol::Header& header = arrival.tables->header;
  const auto identity = tree_.member(arrival.pid);
  const bool is_alive = identity && !identity->is_dead;
  if (const auto old = watched_.find(arrival.pid); is_alive && old != watched_.end()) end(old);
  if (header.is_off()) {
    if (is_alive || arrival.is_ours) note_unprobed(arrival.pid, header);
    newcomers_.erase(arrival.pid);
    if (is_alive)
      newcomers_.emplace(
          arrival.pid,
          Newcomer{.identity = *identity, .started = clock_.now(), .limits = header.limits});
    return;
  }
  if (!is_alive) return;
  if (header.pid == arrival.pid) arrival.tables->control.recorder_pid = getpid();
  const Bytes inherited = proc::status(arrival.pid).value_or(proc::Status{}).anonymous;
  LiveBlocks blocks(arrival.pid, *arrival.tables);
  newcomers_.erase(arrival.pid);
  // Left for the next reading, thousands of these would make it look dear, and slow the pace.
  if (newcomers_.size() % 8 == 7) {
    std::erase_if(newcomers_, [](const auto& entry) {
      return entry.second.blocks && !entry.second.blocks->is_current();
    });
  }
  newcomers_.emplace(arrival.pid, Newcomer{*identity, clock_.now(), inherited,
                                           std::move(arrival.tables), std::move(blocks)});
}

// It is listed even if it ends before a reading. A job can start millions, so only the first of
// each name is.
void Recorder::note_unprobed(int pid, const protocol::Header& header) {
  constexpr size_t kMostNames = 64;
  const std::string name(header.name, strnlen(header.name, sizeof header.name));
  if (unprobed_names_.size() == kMostNames || !unprobed_names_.insert(name).second) return;
  const Seconds now = clock_.now();
  evidence_.processes.push_back(
      {.pid = pid, .name = name, .limits = header.limits, .started = now, .ended = now});
}

void Recorder::begin(int pid, Newcomer newcomer) {
  auto& [identity, started, inherited, tables, blocks, limits] = newcomer;
  const auto id = static_cast<ProcessId>(evidence_.processes.size());
  const auto parent = watched_.find(identity.parent);
  evidence_.processes.push_back(
      {.pid = pid,
       .parent = parent != watched_.end() ? std::optional(parent->second.id()) : std::nullopt,
       .rank = proc::rank(pid),
       .name = identity.name,
       .forked = tables ? (*tables)->header.forked != 0 : !identity.has_execed,
       .probed = tables.has_value(),
       .limits = limits,
       .started = started});
  // Only the first process of a foreign program says why it has no probe.
  if (Process& process = evidence_.processes.back(); process.forked && process.parent && !tables) {
    process.limits |=
        evidence_.processes[*process.parent].limits & (protocol::kOtherLibc | protocol::kSanitized);
  }
  if (evidence_.processes.back().forked && !first_fork_) first_fork_ = next_survey_ = started;
  std::unique_ptr<ProbeLink> link;
  if (tables && blocks) {
    link = std::make_unique<ProbeLink>(id, pid, std::move(*tables), std::move(*blocks), stacks_);
    link->read_header(evidence_.processes.back(), clock_);
  }
  const auto added = watched_.try_emplace(pid, id, evidence_.processes.back(), identity, inherited,
                                          std::move(link));
  if (evidence_.run.from_outside && readings_ == 0) added.first->second.books().join_late();
}

Recorder::Watched::iterator Recorder::end(Watched::iterator watched) {
  Process& process = evidence_.processes[watched->second.id()];
  process.ended = clock_.now();
  if (ProbeLink* link = watched->second.link()) {
    link->read_header(process, clock_);
    link->add_usage({}, endings_);
    note_shortage(*link);
    note_search(*link, *process.ended);
  }
  watched->second.add_data_files(endings_, true);
  // One that has exec'ed is still there.
  if (!proc::status(process.pid))
    vanished_.push_back({watched->second.id(), watched->second.size()});
  return watched_.erase(watched);
}

void Recorder::follow_tree(Seconds now) {
  const std::map<int, proc::Identity> members = tree_.scan();
  for (auto watched = watched_.begin(); watched != watched_.end();) {
    const auto member = members.find(watched->first);
    const bool lives = member != members.end() && watched->second.is(member->second);
    if (lives) rename(evidence_.processes[watched->second.id()], member->second.name);
    // A probe that is off no longer sees frees. The process goes on as one that has no probe.
    const ProbeLink* link = watched->second.link();
    const bool is_off = lives && link != nullptr && link->is_off();
    if (is_off) {
      newcomers_.emplace(
          watched->first,
          Newcomer{.identity = member->second, .started = now, .limits = protocol::kLockAbandoned});
    }
    watched = lives && !is_off ? std::next(watched) : end(watched);
  }
  kills_.mark_victims(std::exchange(vanished_, {}), now, evidence_);

  std::erase_if(newcomers_, [&](const auto& entry) {
    const auto& [pid, newcomer] = entry;
    const auto member = members.find(pid);
    return member == members.end() || member->second.has_execed != newcomer.identity.has_execed ||
           (newcomer.blocks && !newcomer.blocks->is_current());
  });
  for (const auto& [pid, identity] : members) {
    if (watched_.contains(pid)) continue;
    if (!newcomers_.contains(pid)) {
      const Bytes inherited = proc::status(pid).value_or(proc::Status{}).anonymous;
      newcomers_.emplace(pid, Newcomer{identity, now, inherited});
    }
    const Newcomer& newcomer = newcomers_.at(pid);
    const Seconds patience = identity.has_execed ? kAnnounceAfterExec : kAnnounceAfterFork;
    const bool was_there = evidence_.run.from_outside && readings_ == 0;
    if (newcomer.tables || newcomer.limits != 0 || was_there || now - newcomer.started >= patience)
      begin(pid, std::move(newcomers_.extract(pid).mapped()));
  }
}

void Recorder::follow_limit(const Moment& moment) {
  if (moment.end < next_limit_check_ || watched_.empty()) return;
  const auto largest =
      std::ranges::max_element(watched_, {}, [](const auto& entry) { return entry.second.size(); });
  const Ledger ledger = ledger_of(moment);
  kills_.follow(largest->first, ledger.total() - ledger[Part::kFiles], evidence_.run);
  next_limit_check_ = moment.end + std::clamp(moment.end / 4, 0.2, 5.0);
}

// One at most, and the most overdue, within a budget that is generous only while the job starts,
// and when it first forks.
void Recorder::survey_one(Seconds now) {
  const auto due = [](const Watched::value_type& entry) { return entry.second.survey_due(); };
  const auto watched = std::ranges::min_element(watched_, {}, due);
  if (watched == watched_.end() || now < std::max(due(*watched), next_survey_)) return;
  const Seconds work_before = work_done();
  watched->second.take_survey(now);
  const Seconds age = now - first_fork_.value_or(0);
  next_survey_ = now + (work_done() - work_before) * std::clamp(age * age / 2, 10.0, 150.0);
}

// Pages that a parent has rewritten or freed since it forked are nobody's alone while several
// children share them.
void Recorder::count_pages_left_to_children(Moment& moment) {
  std::map<ProcessId, Bytes> left;
  for (auto& [pid, child] : watched_) {
    const Process& process = evidence_.processes[child.id()];
    if (!process.forked) continue;
    if (!process.parent || evidence_.processes[*process.parent].ended) {
      child.books().orphan();
      continue;
    }
    WatchedProcess& parent = watched_.at(evidence_.processes[*process.parent].pid);
    if (parent.surveyed() < process.started) continue;
    const Bytes bytes = child.books().shared_with_relatives().value_or(0) -
                        parent.books().shared_with_relatives().value_or(0);
    left[parent.id()] = std::max(left[parent.id()], bytes);
  }
  for (Account& account : moment.accounts) {
    account.lowest[Part::kCopyOnWrite] = account.ledger[Part::kCopyOnWrite] +=
        left[account.process];
  }
}

// They outlive whoever made them, so they go on the oldest process.
void Recorder::count_unmapped_files(Moment& moment) {
  if (moment.accounts.empty()) return;
  Bytes bytes = std::max<Bytes>(0, shm_.new_files(moment.end) - ledger_of(moment)[Part::kShared]);
  if (bytes == 0 && unmapped_.last == 0) return;
  const bool is_first = unmapped_.high == 0;
  if (is_first)
    unmapped_.process = std::ranges::min(moment.accounts, {}, &Account::process).process;
  for (auto& [pid, watched] : watched_) {
    const Bytes mapped = watched.link() != nullptr ? watched.link()->segment_bytes() : 0;
    written_[watched.id()] = mapped + written_to_no_disk(pid);
    if (is_first && mapped >= bytes / 2 && mapped > 0)
      unmapped_.stack = watched.link()->segment_stack();
  }
  Bytes written = 0;
  for (const auto& [process, its_bytes] : written_) written += its_bytes;
  // A job that wrote much less than there is did not make them.
  bytes = written < bytes * 3 / 4 ? 0 : std::min(bytes, written);
  if (bytes == unmapped_.last) return;
  unmapped_.low = std::min(unmapped_.last, bytes);
  unmapped_.high = std::max(unmapped_.last, bytes);
  unmapped_.fresh = bytes - unmapped_.low;
  unmapped_.last = unmapped_.reserved = bytes;
  moment.usage.push_back(unmapped_);
}

// The driver can be slow to answer without taking any of our processor time.
void Recorder::count_devices(Moment& moment) {
  std::optional<std::vector<Gpu>> gpus;
  if (moment.end >= next_nvml_reading_ &&
      std::ranges::any_of(watched_, [](const auto& entry) { return entry.second.uses_gpu(); })) {
    const Seconds start = clock_.now();
    gpus = nvml_.read();
    next_nvml_reading_ = start + std::clamp((clock_.now() - start) * 200, 0.25, 10.0);
  }
  for (auto& [pid, watched] : watched_)
    std::ranges::copy(watched.read_devices(gpus), std::back_inserter(moment.devices));
}

void Recorder::note_shortage(ProbeLink& link) {
  if (const auto shortage = link.take_shortage(clock_))
    evidence_.shortages[shortage->process] = *shortage;
}

void Recorder::note_search(ProbeLink& link, Seconds now) {
  if (auto search = link.take_search()) {
    search->time = now;
    evidence_.searches.push_back(std::move(*search));
  }
}

Seconds Recorder::take_reading() {
  const Seconds now = clock_.now();
  survey_one(now);
  Seconds work = -work_done();
  follow_tree(now);

  Moment moment{.id = readings_++, .end = clock_.now(), .usage = std::exchange(endings_, {})};
  for (auto& [pid, watched] : watched_) {
    Process& process = evidence_.processes[watched.id()];
    std::vector<LiveBlock> blocks;
    const auto account = watched.read(process, blocks);
    if (account) moment.accounts.push_back(*account);
    watched.add_data_files(moment.usage);
    ProbeLink* link = watched.link();
    if (link == nullptr || !account) continue;
    // Opening a library is dear but happens once, so it does not slow the pace.
    work += work_done();
    link->learn_stacks(blocks);
    work -= work_done();
    link->read_header(process, clock_);
    link->add_usage(blocks, moment.usage);
    link->add_marks(moment.marks, clock_);
    note_shortage(*link);
    note_search(*link, moment.end);
  }
  count_pages_left_to_children(moment);
  count_unmapped_files(moment);
  work += work_done();
  count_devices(moment);
  work -= work_done();
  follow_limit(moment);
  std::ranges::sort(moment.accounts, {}, &Account::process);
  std::ranges::sort(moment.usage, {}, &Usage::key);
  evidence_.moments.push_back(std::move(moment));
  thin(evidence_.moments);

  // Uneven pauses keep the readings from falling in step with the job.
  return now + pause_after_reading(now - close_look_, work + work_done()) *
                   std::uniform_real_distribution(0.75, 1.25)(jitter_);
}

std::optional<ProcessId> Recorder::id_of(int pid) const {
  const auto watched = watched_.find(pid);
  return watched != watched_.end() ? std::optional(watched->second.id()) : std::nullopt;
}

ProbeLink* Recorder::link_to(ProcessId process) const {
  const auto watched = watched_.find(evidence_.processes[process].pid);
  return watched != watched_.end() && watched->second.id() == process ? watched->second.link()
                                                                      : nullptr;
}

}  // namespace memwhy
