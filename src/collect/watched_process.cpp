#include "collect/watched_process.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace memwhy {
namespace {

void take_from_retention(Ledger& ledger, Bytes bytes, Part part) {
  bytes = std::clamp<Bytes>(bytes, 0, ledger[Part::kRetained]);
  ledger[Part::kRetained] -= bytes;
  ledger[part] += bytes;
}

}  // namespace

WatchedProcess::WatchedProcess(ProcessId id, const Process& process, const proc::Identity& identity,
                               Bytes inherited, std::unique_ptr<ProbeLink> link)
    : id_(id),
      pid_(process.pid),
      forked_(process.forked),
      started_(process.started),
      identity_(identity),
      link_(std::move(link)),
      ledger_builder_(process.forked ? std::optional(inherited) : std::nullopt),
      device_ledger_(id, process.pid),
      smaps_due_(process.started) {}

bool WatchedProcess::is(const proc::Identity& identity) const {
  return identity.start_ticks == identity_.start_ticks &&
         identity.has_execed == identity_.has_execed && (!link_ || link_->is_current());
}

std::optional<Account> WatchedProcess::read(const Process& process, Seconds now,
                                            std::vector<LiveBlock>& blocks) {
  const auto before = proc::status(pid_);
  const Bytes cache_before = link_ ? link_->heap_cache() : 0;
  if (link_) blocks = link_->read_blocks();
  auto status = proc::status(pid_);
  if (!before || !status) return std::nullopt;
  // A block born or freed between the readings must not show as retained.
  status->anonymous = std::min(status->anonymous, before->anonymous);
  const Bytes cache = link_ ? std::max(cache_before, link_->heap_cache()) : 0;
  size_ = status->anonymous + status->shared;
  libraries_ = status->libraries;

  constexpr uint32_t kBlind = protocol::kMallocBypassesProbe | protocol::kNewBypassesProbe;
  const auto build = [&] {
    Ledger ledger = ledger_builder_.ledger(*status, blocks, link_ && (process.flags & kBlind) == 0);
    take_from_retention(ledger, cache, Part::kHeapCache);
    return ledger;
  };
  Ledger ledger = build();
  const bool has_managed_heap = DotnetRuntime::has_managed_heap(process);
  if (is_worth_smaps(doubtful_retention(ledger, has_managed_heap)) && now >= smaps_allowed_) {
    read_smaps(now);
    ledger = build();
  }
  follow_retention(ledger[Part::kRetained]);
  const Bytes doubtful = doubtful_retention(ledger, has_managed_heap);
  if (!may_be_stale(has_managed_heap)) certain_ = ledger;
  take_from_retention(ledger, doubtful,
                      has_managed_heap ? Part::kManagedHeap : Part::kOtherMappings);
  is_smaps_fresh_ = false;
  const Bytes not_live = status->files + ledger[Part::kRetained] + ledger[Part::kHeapCache] +
                         ledger[Part::kStacks] + ledger[Part::kMemwhy];
  residence_before_ = std::exchange(residence_, {status->highest, status->files, not_live});

  Account account{id_, ledger, ledger, status->threads, proc::descriptor_count(pid_)};
  if (link_) link_->dotnet().add_counts(account);
  read_clocks(now, status->is_asleep, account);
  return account;
}

bool WatchedProcess::may_be_stale(bool has_managed_heap) const {
  const bool is_heap_alike = heap_at_smaps_ && heap_at_smaps_ == link_->dotnet().heap_state();
  return libraries_ != libraries_at_smaps_ ||
         (has_managed_heap && !is_smaps_fresh_ && !is_heap_alike);
}

// A new library's variables can be 100 MiB, and a managed heap can grow by more. Until smaps is
// read again, they look like retention. What the live blocks lost meanwhile is retention beyond
// doubt.
Bytes WatchedProcess::doubtful_retention(const Ledger& ledger, bool has_managed_heap) const {
  if (!may_be_stale(has_managed_heap)) return 0;
  const Bytes freed = std::max<Bytes>(0, certain_[Part::kLive] - ledger[Part::kLive]);
  return std::max<Bytes>(0, ledger[Part::kRetained] - certain_[Part::kRetained] - freed);
}

bool WatchedProcess::is_worth_smaps(Bytes doubtful) const {
  return doubtful > std::max(12 * kMiB, size_ / 50);
}

// Time without work was spent asleep or in waiting for a processor. The state now says which.
void WatchedProcess::read_clocks(Seconds now, bool is_asleep, Account& account) {
  const Seconds work = std::max(work_, proc::work_of(pid_).value_or(0));
  const Seconds without_work = now - std::exchange(read_at_, now) - (work - work_);
  if (is_asleep) asleep_ += std::max(0.0, without_work);
  account.work = work_ = work;
  account.asleep = asleep_;
}

// Only smaps tells retention from mappings that the probe missed, so a steady climb has it read
// sooner.
void WatchedProcess::follow_retention(Bytes retained) {
  constexpr Bytes kSuspicious = 4 * kMiB;
  constexpr size_t kReadings = 3;
  if (retentions_.size() < kReadings) retentions_.push_back(retained);
  if (retentions_.size() == kReadings && retentions_[0] < retentions_[1] &&
      retentions_[1] < retentions_[2] && retentions_[2] - retentions_[0] >= kSuspicious) {
    read_smaps_sooner();
  }
}

std::vector<DeviceAccount> WatchedProcess::read_devices(
    const std::optional<std::vector<Gpu>>& gpus) {
  std::vector<DeviceAccount> counted = link_ ? link_->read_devices() : std::vector<DeviceAccount>();
  uses_gpu_ |= !counted.empty() || ledger_builder_.latest().value_or(SmapsSummary{}).has_cuda;
  if (gpus) device_ledger_.reconcile(counted, *gpus);
  return device_ledger_.accounts(std::move(counted));
}

void WatchedProcess::add_data_files(std::vector<Usage>& rows, bool has_ended) {
  const Bytes now =
      link_ || has_ended
          ? 0
          : ledger_builder_.latest().value_or(SmapsSummary{}).data_files / kMiB * kMiB;
  const Bytes before = std::exchange(data_files_, now);
  if (now == before) return;
  rows.push_back(
      {id_, 0, BlockKind::kFileMapping, std::min(before, now), std::max(before, now), now, now, 1});
}

void WatchedProcess::read_smaps(Seconds now) {
  const Seconds work_before = work_done();
  if (link_) heap_at_smaps_ = link_->dotnet().heap_state();
  std::vector<LiveBlock> blocks = link_ ? link_->peek_blocks() : std::vector<LiveBlock>();
  const auto mappings = proc::parse_mappings(proc::read_file(proc::path(pid_, "smaps")));
  if (link_) link_->note_smaps(mappings);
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
  if (!mappings.empty())
    ledger_builder_.add(
        summarize_smaps(mappings, blocks,
                        link_ ? link_->dotnet().heap_ranges() : std::vector<proc::AddressRange>()));
  retentions_.clear();
  is_smaps_fresh_ = true;

  // Copy-on-write shows only in smaps, so that of a young forked child is read more often.
  constexpr Seconds kYoungAge = 20;
  const double rest_per_work = forked_ && now - started_ < kYoungAge ? 20 : 150;
  smaps_read_at_ = now;
  work_on_smaps_ += work_done() - work_before;
  libraries_at_smaps_ = libraries_;
  smaps_allowed_ = now + (work_done() - work_before) * std::clamp(now - started_, 20.0, 400.0);
  smaps_due_ = now + std::max(0.3, (work_done() - work_before) * rest_per_work);
}

}  // namespace memwhy
