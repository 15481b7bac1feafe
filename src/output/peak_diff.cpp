#include "output/peak_diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <vector>

#include "output/peaks.h"
#include "output/sentences.h"
#include "output/text.h"

namespace memwhy {
namespace {

constexpr size_t kMostRows = 3;
constexpr Bytes kPartsOfNoise = 20;

using Sizes = std::map<std::string, Bytes>;

Sizes by_role(const Peak& peak) {
  Sizes sizes;
  for (size_t role = 0; role < peak.roles.size(); ++role)
    sizes[label_of(static_cast<Role>(role))] = peak.roles[role];
  return sizes;
}

Sizes by_module(const Peak& peak) {
  Sizes sizes;
  for (const auto& [name, bytes] : peak.modules) sizes[name] = bytes;
  return sizes;
}

Sizes by_line(const Peak& peak) {
  Sizes sizes;
  for (const auto& [site, bytes] : peak.lines)
    sizes[site ? place_of(*site) : "unknown code"] += bytes;
  return sizes;
}

// An edit moves lines. One that is gone and one that is new with the same size are taken for one.
void drop_moved(Sizes& changes, const Sizes& before, const Sizes& after) {
  for (const auto& [gone, was] : before) {
    for (const auto& [added, is] : after) {
      if (!after.contains(gone) && !before.contains(added) && changes[gone] != 0 &&
          changes[added] != 0 && std::abs(is - was) <= was / kPartsOfNoise)
        changes[gone] = changes[added] = 0;
    }
  }
}

std::string rows(std::string_view label, const Sizes& before, const Sizes& after, Bytes least) {
  Sizes changes = after;
  for (const auto& [name, bytes] : before) changes[name] -= bytes;
  if (label == "line") drop_moved(changes, before, after);
  std::vector<std::pair<std::string, Bytes>> ranked(changes.begin(), changes.end());
  std::erase_if(ranked, [&](const auto& entry) { return std::abs(entry.second) < least; });
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return -std::abs(entry.second); });
  ranked.resize(std::min(ranked.size(), kMostRows));
  std::string text;
  for (const auto& [name, change] : ranked) {
    text += fmt::format("{:<10}{:<14}{}\n", text.empty() ? label : "",
                        (change > 0 ? "+" : "-") + size_text(std::abs(change)), printable(name));
  }
  return text;
}

std::string compare(const Peak& before, const Peak& after) {
  const Bytes change = std::abs(after.bytes - before.bytes);
  if (before.lines.empty() || after.lines.empty() || before.device != after.device ||
      change < std::max(kMaterial, std::max(before.bytes, after.bytes) / kPartsOfNoise))
    return "";
  // A run that was cut short had not reached its peak.
  if ((after.bytes > before.bytes ? before : after).ran_out) return "";
  const bool has_modules = !before.modules.empty() && !after.modules.empty();
  const Bytes least = change / 10;
  const bool has_roles = std::max(before.bytes - before.roles.of(Role::kOther),
                                  after.bytes - after.roles.of(Role::kOther)) >= least;
  return fmt::format("\nWhat was live at the peak{} {} from {} to {}.\n{}{}{}",
                     after.device == kHost ? "" : " on " + device_name(after.device),
                     after.bytes > before.bytes ? "rose" : "fell", size_text(before.bytes),
                     size_text(after.bytes),
                     has_roles ? rows("role", by_role(before), by_role(after), least) : "",
                     has_modules ? rows("module", by_module(before), by_module(after), least) : "",
                     rows("line", by_line(before), by_line(after), least));
}

const Peak* largest_on(const Diagnosis& diagnosis, DeviceId device) {
  const Peak* largest = diagnosis.peak.device == device ? &diagnosis.peak : nullptr;
  for (const DeviceUse& use : diagnosis.devices) {
    if (use.peak.device == device && (largest == nullptr || use.peak.bytes > largest->bytes))
      largest = &use.peak;
  }
  return largest;
}

}  // namespace

std::string compare_peaks(const Diagnosis& before, const Diagnosis& after) {
  std::string text;
  for (DeviceId device = 0; device <= protocol::kMaxDevices; ++device) {
    const Peak* was = largest_on(before, device);
    const Peak* is = largest_on(after, device);
    // The peak of a leak says only how long the run was.
    const auto grew = [](const Peak* peak) {
      return !peak->remedies.empty() && peak->remedies.front().kind == Remedy::kGrowth;
    };
    if (was != nullptr && is != nullptr && !grew(was) && !grew(is)) text += compare(*was, *is);
  }
  return text;
}

}  // namespace memwhy
