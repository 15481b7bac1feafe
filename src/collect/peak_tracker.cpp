#include "collect/peak_tracker.h"

#include <algorithm>
#include <array>
#include <utility>

#include "collect/proc.h"
#include "collect/untrusted.h"

namespace memwhy {
namespace {

// Each step of a steady job reaches about the same height, and would replace the one before.
bool is_higher(Bytes bytes, Bytes highest) { return bytes > highest + highest / 256; }

Bytes sum_of(std::span<const HighBlock> blocks, Bytes HighBlock::*part = &HighBlock::resident) {
  Bytes sum = 0;
  for (const HighBlock& block : blocks) sum = bounded(sum + block.*part);
  return sum;
}

// Blocks that came and went between two readings count in full, unless the kernel's own peak shows
// that they cannot all have been touched. Then they share what it rose to, if it rose.
void settle_unseen(std::vector<HighBlock>& blocks, const WatchedProcess::Residence& before,
                   const Process& process, Bytes limit) {
  const Bytes seen = sum_of(blocks);
  const Bytes unseen = sum_of(blocks, &HighBlock::unseen);
  if (unseen == 0) return;
  const bool is_counted = !process.ended || process.teardown;
  // The job may have filled and freed a block since this reading began.
  const auto status = process.ended ? std::nullopt : proc::status(process.pid);
  const Bytes highest = std::max(process.kernel_peak, status ? status->highest : 0);
  const Bytes ceiling = is_counted || limit == 0 ? highest : limit;
  // The kernel's counters lag by some pages for each processor.
  const Bytes noise = std::max(2 * kMiB, ceiling / 100);
  const bool has_risen = is_counted ? ceiling > before.highest + noise : process.killed_for_memory;
  Bytes touched = unseen;
  if (seen + unseen > ceiling + ceiling / 20 - before.files)
    touched = has_risen ? std::clamp<Bytes>(ceiling - before.not_live - seen, 0, unseen) : 0;
  const double share = static_cast<double>(touched) / static_cast<double>(unseen);
  for (HighBlock& block : blocks)
    block.resident += static_cast<Bytes>(share * static_cast<double>(block.unseen));
}

using ByDevice = std::array<std::vector<HighBlock>, 1 + protocol::kMaxDevices>;

ByDevice by_device(std::span<const LiveBlock> live) {
  ByDevice blocks;
  for (const auto& [block, resident, is_new, slot] : live) {
    if (block.device < blocks.size() && protocol::counts_as_live(block.kind))
      blocks[block.device].push_back({block, block.backed != 0 ? bounded(block.weight) : resident});
  }
  return blocks;
}

}  // namespace

void PeakTracker::add(const WatchedProcess& watched, std::span<const LiveBlock> live) {
  const Process& process = evidence_.processes[watched.id()];
  HighWaterReader& reader = watched.link()->high_water();
  std::optional<FailedAllocation> failure = reader.take_refusal(clock_);
  ByDevice present = by_device(live);
  for (DeviceId device = 0; device <= protocol::kMaxDevices; ++device) {
    auto high = reader.take(device, process.ended.has_value(), clock_);
    const bool was_refused = failure && failure->device == device;
    if (!high) high = {clock_.now(), present[device]};
    if (device == kHost)
      settle_unseen(high->blocks, watched.residence_before(), process, evidence_.run.room());
    if (was_refused) {
      failure->process = watched.id();
      failure->groups = reader.group(high->blocks, clock_);
      evidence_.failed_allocations[watched.id()] = *failure;
    }
    if (device == kHost) {
      candidates_.push_back({watched.id(), &reader, std::move(*high), std::move(present[kHost])});
    } else if (!high->blocks.empty()) {
      add_device(watched.id(), device, reader, *high);
    }
  }
  if (const auto known = evidence_.failed_allocations.find(watched.id());
      known != evidence_.failed_allocations.end())
    known->second.went_on = reader.went_on();
}

void PeakTracker::add_device(ProcessId process, DeviceId device, HighWaterReader& reader,
                             const HighWaterReader::High& high) {
  auto peak = std::ranges::find_if(evidence_.peaks, [&](const Snapshot& one) {
    return one.process == process && one.device == device;
  });
  if (peak == evidence_.peaks.end()) peak = evidence_.peaks.insert(peak, {process, device});
  if (!is_higher(sum_of(high.blocks), peak->total())) return;
  peak->time = high.time.value_or(last_reading_);
  peak->groups = reader.group(high.blocks, clock_);
}

// The processes' highs were not at one instant. So the one that rose most counts with its high, and
// the others as they are now.
void PeakTracker::finish_reading(const Snapshot& unmapped) {
  const std::vector<Candidate> candidates = std::exchange(candidates_, {});
  const Seconds before = std::exchange(last_reading_, clock_.now());
  Bytes total = unmapped.total();
  Bytes most_rise = 0;
  const Candidate* risen = nullptr;
  for (const Candidate& one : candidates) {
    const Bytes present = sum_of(one.present);
    total = bounded(total + present);
    if (const Bytes rise = sum_of(one.high.blocks) - present; rise > most_rise) {
      most_rise = rise;
      risen = &one;
    }
  }
  if (!is_higher(total + most_rise, highest_)) return;
  highest_ = total + most_rise;
  const Seconds time = risen != nullptr ? risen->high.time.value_or(before) : last_reading_;
  std::erase_if(evidence_.peaks, [](const Snapshot& peak) { return peak.device == kHost; });
  for (const Candidate& one : candidates) {
    auto groups = one.reader->group(&one == risen ? one.high.blocks : one.present, clock_);
    if (one.process == unmapped.process)
      groups.insert(groups.end(), unmapped.groups.begin(), unmapped.groups.end());
    if (!groups.empty()) evidence_.peaks.push_back({one.process, kHost, time, std::move(groups)});
  }
}

}  // namespace memwhy
