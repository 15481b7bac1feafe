// Why a GPU could not meet a request: "CUDA out of memory".
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/pytorch/gpu.h"

namespace memwhy {
namespace {

// The last that the driver told before it.
DeviceAccount account_before(const Evidence& evidence, const FailedAllocation& failed_allocation) {
  DeviceAccount last;
  for (const Period& period : evidence.periods) {
    for (const DeviceAccount& account : period.devices) {
      if (period.end <= failed_allocation.time && account.process == failed_allocation.process &&
          account.device == failed_allocation.device)
        last = account;
    }
  }
  return last;
}

std::string largest_lines(const History& history, const FailedAllocation& failed_allocation) {
  std::map<uint32_t, Bytes> by_site;
  for (const BlockGroup& group : failed_allocation.groups)
    by_site[history.sites.site(group.stack)] += group.bytes;
  by_site.erase(Sites::kNone);
  std::vector<std::pair<uint32_t, Bytes>> ranked(by_site.begin(), by_site.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> parts;
  for (const auto& [site, bytes] : ranked) {
    if (parts.size() == 3 || bytes < failed_allocation.live / 20) break;
    parts.push_back(
        fmt::format("{} from {}", size_text(bytes), place_text(history.evidence.frames[site])));
  }
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

std::string advice_for(const Evidence& evidence, const FailedAllocation& failure, Bytes grown) {
  if (grown >= failure.live / 5 && grown > 0)
    return fmt::format("{} of it had built up over the run. Fix that growth first.",
                       size_text(grown));
  const Bytes capacity = account_before(evidence, failure).capacity;
  if (capacity > 0 && failure.requested > capacity)
    return "That one tensor is larger than the device. Check its shape, or compute it in pieces.";
  if (const auto remedy = remedy_outside_job(evidence, failure)) return remedy->text;
  return "No growth was seen, so the work itself seems too large. Use a smaller batch, mixed "
         "precision or activation checkpointing, and torch.no_grad() for inference.";
}

}  // namespace

std::optional<Remedy> remedy_outside_job(const Evidence& evidence,
                                         const FailedAllocation& failure) {
  const DeviceAccount account = account_before(evidence, failure);
  // In a container the driver may not say which part is this process's.
  const Bytes others = account.other > 0 ? account.capacity - account.free - account.total() : 0;
  if (others >= failure.requested && others > account.capacity / 10) {
    return Remedy{"other-processes",
                  fmt::format("Other processes take {} of the device. Stop them, or choose another "
                              "with CUDA_VISIBLE_DEVICES.",
                              size_text(others))};
  }
  if (failure.cached >= failure.requested && failure.cached >= failure.live / 10) {
    return Remedy{
        "fragmentation",
        "There was room, but in pieces. Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."};
  }
  return std::nullopt;
}

void check_failed_allocations(const History& history, Findings& findings) {
  for (const auto& [process, failed_allocation] : history.evidence.failed_allocations) {
    if (failed_allocation.device == kHost) continue;
    const int pid = history.evidence.processes[process].pid;
    Bytes grown = 0;
    for (const Finding& other : findings) {
      for (const Member& member : other.members) {
        if (other.per_second > 0 && member.process.pid == pid &&
            member.device == failed_allocation.device)
          grown += member.bytes;
      }
    }
    const DeviceAccount account = account_before(history.evidence, failed_allocation);
    Finding finding{.bytes = failed_allocation.live + failed_allocation.requested,
                    .devices = {failed_allocation.device}};
    finding.reasons.detection.holds("the device refused a request", true);
    locate(finding, history, {process, failed_allocation.stack});
    finding.explanation = {
        cause::kDeviceOutOfMemory, Variant(), "did not fit",
        fmt::format(
            "After {}, a request for {} failed. Tensors took {}{}, and {} more was cached.{}{}",
            duration_text(failed_allocation.time), size_text(failed_allocation.requested),
            size_text(failed_allocation.live), largest_lines(history, failed_allocation),
            size_text(failed_allocation.cached),
            account.capacity > 0 ? fmt::format(" The device has {}.", size_text(account.capacity))
                                 : "",
            failed_allocation.went_on ? " The job went on." : ""),
        advice_for(history.evidence, failed_allocation, std::min(grown, failed_allocation.live))};
    findings.push_back(finding);
  }
}

}  // namespace memwhy
