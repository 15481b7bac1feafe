#include "collect/process_table.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <memory>

#include "collect/integrations/launchers.h"
#include "collect/integrations/ray.h"
#include "collect/untrusted.h"
#include "trace/log.h"

namespace memwhy {
namespace {

// A probe connects within milliseconds. A process that has not exec'ed may be using its parent's
// memory (vfork), which would then count twice, so it gets a longer grace period.
constexpr Seconds kGraceAfterExec = 0.25;
constexpr Seconds kGraceAfterFork = 1;

void update_name(Process& process, const std::string& kernel_name) {
  const std::string name = ray_worker_name(process, kernel_name).value_or(kernel_name);
  if (!name.empty()) process.name = name;
}

}  // namespace

void ProcessTable::add_probe(Listener::Arrival arrival) {
  const protocol::Header& header = arrival.tables->header;
  const auto identity = tree_.member(arrival.pid);
  const bool is_alive = identity && !identity->is_dead;
  trace::log("probe of pid {} connected{}{}", arrival.pid, header.is_off() ? ", and is off" : "",
             is_alive ? "" : "; that is no running process of the job");
  if (const auto old = watched_.find(arrival.pid); is_alive && old != watched_.end()) end(old);
  if (header.is_off()) {
    if (is_alive || arrival.is_ours) note_unprobed(arrival.pid, header);
    pending_.erase(arrival.pid);
    if (is_alive)
      pending_.emplace(
          arrival.pid,
          PendingProcess{.identity = *identity, .started = clock_.now(), .flags = header.flags});
    return;
  }
  if (!is_alive) return;
  if (header.pid == arrival.pid) arrival.tables->control.recorder_pid = getpid();
  const Bytes inherited = proc::status(arrival.pid).value_or(proc::Status{}).anonymous;
  LiveBlocks blocks(arrival.pid, *arrival.tables);
  pending_.erase(arrival.pid);
  // Left for the next reading, thousands of these would make it costly, and delay the rest.
  if (pending_.size() % 8 == 7) {
    std::erase_if(pending_, [](const auto& entry) {
      return entry.second.blocks && !entry.second.blocks->is_current();
    });
  }
  pending_.emplace(arrival.pid,
                   PendingProcess{*identity, clock_.now(), inherited, std::move(arrival.tables),
                                  std::move(blocks), 0, std::move(arrival.memory)});
}

// It is listed even if it ends before a reading. A job can start millions, so only the first of
// each name is.
void ProcessTable::note_unprobed(int pid, const protocol::Header& header) {
  constexpr size_t kMostNames = 64;
  const std::string name = text_of(header.name);
  if (unprobed_names_.size() == kMostNames || !unprobed_names_.insert(name).second) return;
  const Seconds now = clock_.now();
  evidence_.processes.push_back(
      {.pid = pid, .name = name, .flags = header.flags, .started = now, .ended = now});
}

void ProcessTable::begin(int pid, PendingProcess pending) {
  auto& [identity, started, inherited, tables, blocks, flags, memory] = pending;
  const auto id = static_cast<ProcessId>(evidence_.processes.size());
  const auto parent = watched_.find(identity.parent);
  evidence_.processes.push_back(
      {.pid = pid,
       .parent = parent != watched_.end() ? std::optional(parent->second.id()) : std::nullopt,
       .rank = distributed_rank(pid),
       .name = identity.name,
       .forked = tables ? (*tables)->header.forked != 0 : !identity.has_execed,
       .probed = tables.has_value(),
       .flags = proc::is_emulated() ? flags | protocol::kEmulatedKernel : flags,
       .started = started});
  if (Process& process = evidence_.processes.back(); process.parent) {
    Process& starter = evidence_.processes[*process.parent];
    if (!starter.rank && was_started_by_rank_zero(pid, starter.pid)) starter.rank = 0;
    if (!process.rank && process.forked) process.rank = starter.rank;
  }
  // Only the first process of a foreign program says why it has no probe.
  if (Process& process = evidence_.processes.back(); process.forked && process.parent && !tables) {
    process.flags |=
        evidence_.processes[*process.parent].flags & (protocol::kOtherLibc | protocol::kSanitized);
  }
  trace::log("found process {}: pid {} ({}), {}", id, pid, identity.name,
             tables ? "with a probe" : "from /proc alone");
  std::unique_ptr<ProbeLink> link;
  if (tables && blocks) {
    link = std::make_unique<ProbeLink>(id, pid, std::move(*tables), std::move(*blocks), stacks_,
                                       std::move(memory));
    link->read_header(evidence_.processes.back(), clock_);
  }
  const auto added = watched_.try_emplace(pid, id, evidence_.processes.back(), identity, inherited,
                                          std::move(link));
  if (is_attaching_) added.first->second.ledger_builder().mark_attached_late();
}

WatchedProcesses::iterator ProcessTable::end(WatchedProcesses::iterator watched) {
  Process& process = evidence_.processes[watched->second.id()];
  process.ended = clock_.now();
  trace::log("process {} ended: pid {} ({})", watched->second.id(), process.pid, process.name);
  if (ProbeLink* link = watched->second.link()) {
    link->read_header(process, clock_);
    Period last;  // Its deaths are left out: an exit says nothing of how long blocks live.
    link->add_usage({}, last);
    final_usage_.insert(final_usage_.end(), last.usage.begin(), last.usage.end());
    link->add_cells(evidence_);
  }
  watched->second.add_data_files(final_usage_, true);
  // One that has exec'ed is still there.
  if (!proc::status(process.pid))
    vanished_.push_back({watched->second.id(), watched->second.size()});
  ended_.emplace_back(std::move(watched->second)).note_end();
  return watched_.erase(watched);
}

void ProcessTable::update(Seconds now) {
  const Identities members = tree_.scan();
  remove_ended(members, now);
  add_started(members, now);
  is_attaching_ = false;
}

void ProcessTable::remove_ended(const Identities& members, Seconds now) {
  for (auto watched = watched_.begin(); watched != watched_.end();) {
    const auto member = members.find(watched->first);
    const bool lives = member != members.end() && watched->second.is(member->second);
    if (lives) update_name(evidence_.processes[watched->second.id()], member->second.name);
    // A probe that is off no longer sees frees. The process goes on as one that has no probe.
    const ProbeLink* link = watched->second.link();
    const bool is_off = lives && link != nullptr && link->is_off();
    if (is_off) {
      trace::log("probe of pid {} switched itself off", watched->first);
      pending_.emplace(watched->first, PendingProcess{.identity = member->second,
                                                      .started = now,
                                                      .flags = protocol::kLockAbandoned});
    }
    watched = lives && !is_off ? std::next(watched) : end(watched);
  }
  std::erase_if(pending_, [&](const auto& entry) {
    const auto& [pid, pending] = entry;
    const auto member = members.find(pid);
    return member == members.end() || member->second.has_execed != pending.identity.has_execed ||
           (pending.blocks && !pending.blocks->is_current());
  });
}

void ProcessTable::add_started(const Identities& members, Seconds now) {
  for (const auto& [pid, identity] : members) {
    if (watched_.contains(pid)) continue;
    if (!pending_.contains(pid)) {
      const Bytes inherited = proc::status(pid).value_or(proc::Status{}).anonymous;
      pending_.emplace(pid, PendingProcess{identity, now, inherited});
    }
    const PendingProcess& pending = pending_.at(pid);
    const Seconds grace_period = identity.has_execed ? kGraceAfterExec : kGraceAfterFork;
    if (pending.tables || pending.flags != 0 || is_attaching_ ||
        now - pending.started >= grace_period)
      begin(pid, std::move(pending_.extract(pid).mapped()));
  }
}

}  // namespace memwhy
