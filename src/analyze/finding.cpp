#include "analyze/finding.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

namespace memwhy {
namespace {

// Containers can share a host's name and a pid.
auto identity_of(const Member& member) {
  return std::tie(member.host, member.process.pid, member.process.started, member.device);
}

}  // namespace

void rank(Findings& findings) {
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return std::pair(finding.explanation.cause != cause::kRetention, finding.bytes);
  });
}

void Finding::absorb(const Finding& other) {
  bytes += other.bytes;
  parts += other.parts;
  per_second += other.per_second;
  jumps.reset();
  if (pace && other.pace && pace->name == other.pace->name) {
    pace->bytes += other.pace->bytes;
  } else {
    pace.reset();
  }
  if (other.tensors) tensors = tensors.value_or(0) + *other.tensors;
  rests_on_guess &= other.rests_on_guess;
  is_problem |= other.is_problem;
  pids.insert(other.pids.begin(), other.pids.end());
  devices.insert(other.devices.begin(), other.devices.end());
  shares.insert(shares.end(), other.shares.begin(), other.shares.end());
  for (const Member& member : other.members) {
    const auto same = std::ranges::find(members, identity_of(member), identity_of);
    if (same != members.end()) {
      same->bytes += member.bytes;
    } else {
      members.push_back(member);
    }
  }
}

}  // namespace memwhy
