#include "recorder/watched_process.h"

#include <algorithm>
#include <iterator>

namespace memwhy {

WatchedProcess::WatchedProcess(ProcessId id, const Process& process, const proc::Identity& identity,
                               Bytes inherited, std::unique_ptr<ProbeLink> link)
    : id_(id),
      pid_(process.pid),
      forked_(process.forked),
      started_(process.started),
      identity_(identity),
      link_(std::move(link)),
      books_(process.forked ? std::optional(inherited) : std::nullopt),
      survey_due_(process.started) {}

bool WatchedProcess::is(const proc::Identity& identity) const {
  return identity.start_ticks == identity_.start_ticks &&
         identity.has_execed == identity_.has_execed && (!link_ || link_->is_current());
}

std::optional<Account> WatchedProcess::read(const Process& process,
                                            std::vector<LiveBlock>& blocks) {
  const auto before = proc::status(pid_);
  const Bytes cache_before = link_ ? link_->heap_cache() : 0;
  if (link_) blocks = link_->read_blocks();
  auto status = proc::status(pid_);
  if (!before || !status) return std::nullopt;
  // A block born or freed between the readings must not show as retained.
  status->anonymous = std::min(status->anonymous, before->anonymous);

  size_ = status->anonymous + status->shared;

  constexpr uint32_t kBlind = protocol::kMallocBypassesProbe | protocol::kNewBypassesProbe;
  Ledger ledger = books_.ledger(*status, blocks, link_ && (process.limits & kBlind) == 0);
  const auto reassign = [&ledger](Bytes bytes, Part part) {
    bytes = std::clamp<Bytes>(bytes, 0, ledger[Part::kRetained]);
    ledger[Part::kRetained] -= bytes;
    ledger[part] += bytes;
  };
  if (link_) {
    reassign(link_->held_by_search(), Part::kMemwhy);
    reassign(std::max(cache_before, link_->heap_cache()), Part::kHeapCache);
  }
  // A new library's variables can be 100 MiB, and until a survey they would pass for retention.
  libraries_ = status->libraries;
  if (libraries_ == libraries_surveyed_) {
    retained_ = ledger[Part::kRetained];
  } else {
    reassign(ledger[Part::kRetained] - retained_, Part::kOtherMappings);
  }
  return Account{id_, ledger, ledger, status->threads, proc::descriptor_count(pid_)};
}

void WatchedProcess::take_survey(Seconds now) {
  const Seconds work_before = work_done();
  std::vector<LiveBlock> blocks = link_ ? link_->peek_blocks() : std::vector<LiveBlock>();
  const auto mappings = proc::parse_mappings(proc::read_file(proc::path(pid_, "smaps")));
  if (link_) std::ranges::copy(link_->peek_blocks(), std::back_inserter(blocks));
  // Of two readings of a block, keep the one in which more was resident.
  const auto key = [](const LiveBlock& live) {
    return std::pair(live.block.address, live.block.born_ns);
  };
  std::ranges::sort(blocks, {},
                    [&](const LiveBlock& live) { return std::pair(key(live), -live.resident); });
  const auto same = [&](const LiveBlock& one, const LiveBlock& other) {
    return key(one) == key(other);
  };
  blocks.erase(std::unique(blocks.begin(), blocks.end(), same), blocks.end());
  if (!mappings.empty()) books_.add(survey(mappings, blocks));

  // Copy-on-write shows only in surveys, so a young forked child gets more of them.
  constexpr Seconds kYouth = 20;
  const double rest_per_work = forked_ && now - started_ < kYouth ? 20 : 150;
  surveyed_ = now;
  libraries_surveyed_ = libraries_;
  survey_due_ = now + std::max(0.3, (work_done() - work_before) * rest_per_work);
}

}  // namespace memwhy
