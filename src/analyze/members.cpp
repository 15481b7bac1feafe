#include "analyze/members.h"

#include <algorithm>

#include "analyze/frameworks/framework.h"
#include "analyze/peak/ending.h"

namespace memwhy {
namespace {

void complete(const Evidence& evidence, const std::map<int, const Process*>& by_pid,
              Finding& finding) {
  std::set<int> missing = finding.pids;
  for (const Member& member : finding.members) missing.erase(member.process.pid);
  for (const int pid : missing) finding.members.push_back({evidence.run.host, *by_pid.at(pid)});
  for (const Framework* framework : frameworks()) framework->annotate(evidence, finding);
}

// A rank's share of the libraries' pages depends on who else maps them, so they are left out.
std::map<int, Bytes> peaks_of_ranks(const Evidence& evidence) {
  std::map<int, Bytes> peaks;
  for (const Period& period : evidence.periods) {
    std::map<int, Bytes> sums;
    for (const Account& account : period.accounts) {
      if (const auto rank = evidence.processes[account.process].rank)
        sums[*rank] += account.ledger.without_files();
    }
    for (const auto& [rank, bytes] : sums) peaks[rank] = std::max(peaks[rank], bytes);
  }
  return peaks;
}

double rate_of(const Member& wanted, const std::vector<Finding>& findings) {
  double rate = 0;
  for (const Finding& finding : findings) {
    for (const Member& member : finding.members) {
      if (member.process.pid == wanted.process.pid && member.device == wanted.device &&
          finding.bytes > 0)
        rate += finding.per_second * static_cast<double>(member.bytes) /
                static_cast<double>(finding.bytes);
    }
  }
  return rate;
}

std::vector<DeviceUse> uses_of_devices(const Evidence& evidence,
                                       const std::vector<Finding>& findings) {
  std::map<std::pair<ProcessId, DeviceId>, DeviceAccount> highest;
  for (const Period& period : evidence.periods) {
    for (const DeviceAccount& account : period.devices) {
      DeviceAccount& top = highest[{account.process, account.device}];
      if (std::pair(account.total(), account.live) >= std::pair(top.total(), top.live))
        top = account;
    }
  }
  // A short job can use a device and end between two readings.
  for (const Snapshot& peak : evidence.peaks) {
    if (peak.device != kHost)
      highest.try_emplace({peak.process, peak.device},
                          DeviceAccount{peak.process, peak.device, peak.total()});
  }
  std::vector<DeviceUse> uses;
  for (const auto& [key, top] : highest) {
    DeviceUse& use = uses.emplace_back(DeviceUse{
        {evidence.run.host, evidence.processes[top.process], top.device, top.total()}, top});
    const double rate = rate_of(use.member, findings);
    const bool ran_out = fatal_refusal(evidence, evidence.run.exit) != nullptr;
    if (rate > 0 && top.capacity > 0 && !ran_out)
      use.time_to_full = static_cast<double>(top.free + top.cached) / rate;
  }
  return uses;
}

}  // namespace

void add_members(const Evidence& evidence, Diagnosis& diagnosis) {
  std::map<int, const Process*> by_pid;  // Its last image.
  for (const Process& process : evidence.processes) by_pid[process.pid] = &process;
  for (auto* entries : {&diagnosis.findings, &diagnosis.notes}) {
    for (Finding& entry : *entries) complete(evidence, by_pid, entry);
  }
  diagnosis.rank_peaks = peaks_of_ranks(evidence);
  diagnosis.devices = uses_of_devices(evidence, diagnosis.findings);
}

}  // namespace memwhy
