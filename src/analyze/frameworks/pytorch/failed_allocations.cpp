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
DeviceAccount account_before(const Evidence& evidence, const Shortage& shortage) {
  DeviceAccount last;
  for (const Moment& moment : evidence.moments) {
    for (const DeviceAccount& account : moment.devices) {
      if (moment.end <= shortage.time && account.process == shortage.process &&
          account.device == shortage.device)
        last = account;
    }
  }
  return last;
}

std::string largest_lines(const History& history, const Shortage& shortage) {
  std::map<uint32_t, Bytes> by_site;
  for (const auto& [stack, bytes] : shortage.shares) by_site[history.sites.site(stack)] += bytes;
  by_site.erase(Sites::kNone);
  std::vector<std::pair<uint32_t, Bytes>> ranked(by_site.begin(), by_site.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> parts;
  for (const auto& [site, bytes] : ranked) {
    if (parts.size() == 3 || bytes < shortage.live / 20) break;
    parts.push_back(
        fmt::format("{} from {}", size_text(bytes), place_text(history.evidence.frames[site])));
  }
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

std::string advice_for(const Shortage& shortage, const DeviceAccount& account, Bytes grown) {
  // In a container the driver may not say which part is this process's.
  const Bytes others = account.other > 0 ? account.capacity - account.free - account.total() : 0;
  if (grown >= shortage.live / 5 && grown > 0)
    return fmt::format("{} of it had built up over the run. Fix that growth first.",
                       size_text(grown));
  if (account.capacity > 0 && shortage.requested > account.capacity)
    return "That one tensor is larger than the device. Check its shape, or compute it in pieces.";
  if (others >= shortage.requested && others > account.capacity / 10) {
    return fmt::format(
        "Other processes take {} of the device. Stop them, or choose another with "
        "CUDA_VISIBLE_DEVICES.",
        size_text(others));
  }
  if (shortage.cached >= shortage.requested && shortage.cached >= shortage.live / 10) {
    return "There was room, but in pieces. Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
  }
  return "No growth was seen, so the work itself seems too large. Use a smaller batch, mixed "
         "precision or activation checkpointing, and torch.no_grad() for inference.";
}

}  // namespace

void check_shortages(const History& history, Findings& findings) {
  for (const auto& [process, shortage] : history.evidence.shortages) {
    const int pid = history.evidence.processes[process].pid;
    Bytes grown = 0;
    for (const Finding& other : findings) {
      for (const Member& member : other.members) {
        if (other.per_second > 0 && member.process.pid == pid && member.device == shortage.device)
          grown += member.bytes;
      }
    }
    const DeviceAccount account = account_before(history.evidence, shortage);
    Finding finding{.bytes = shortage.live + shortage.requested, .devices = {shortage.device}};
    finding.reasons.detection.holds("the device refused a request", true);
    locate(finding, history, {process, shortage.stack});
    finding.explanation = {
        cause::kDeviceOutOfMemory, Variant(), "did not fit",
        fmt::format(
            "After {}, a request for {} failed. Tensors took {}{}, and {} more was cached.{}",
            duration_text(shortage.time), size_text(shortage.requested), size_text(shortage.live),
            largest_lines(history, shortage), size_text(shortage.cached),
            account.capacity > 0 ? fmt::format(" The device has {}.", size_text(account.capacity))
                                 : ""),
        advice_for(shortage, account, std::min(grown, shortage.live))};
    findings.push_back(finding);
  }
}

}  // namespace memwhy
