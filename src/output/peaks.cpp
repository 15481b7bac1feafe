#include "output/peaks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "output/sentences.h"

namespace memwhy {
namespace {

constexpr size_t kMostOwners = 3;
constexpr size_t kMostRows = 5;
constexpr Bytes kPartsWorthARow = 50;

std::string owners_text(const std::vector<NamedBytes>& owners, Bytes total) {
  if (!owners.empty() && owners.front().bytes >= total - total / 20) return owners.front().name;
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : owners) {
    if (parts.size() < kMostOwners && bytes >= total / 20)
      parts.push_back(name + ' ' + size_text(bytes));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::vector<const Peak*> peaks_to_show(const Diagnosis& diagnosis) {
  std::vector<const Peak*> peaks{&diagnosis.peak};
  if (!diagnosis.peak.ran_out && !diagnosis.devices.empty()) {
    peaks.insert(peaks.begin(),
                 &std::ranges::max_element(diagnosis.devices, {}, [](const DeviceUse& use) {
                    return use.peak.bytes;
                  })->peak);
  }
  std::erase_if(peaks, [](const Peak* peak) {
    return peak->lines.empty() || (!peak->ran_out && peak->remedies.front().kind == Remedy::kNone);
  });
  return peaks;
}

std::string heading_of(const Peak& peak) {
  return fmt::format("{}, after {}, {} was live{}",
                     peak.ran_out && peak.refused ? "When it ran out" : "At the peak",
                     duration_text(peak.time), size_text(peak.bytes),
                     peak.device == kHost ? "" : " on " + device_name(peak.device));
}

std::string label_of(Role role) {
  std::string label(kRoleNames[static_cast<size_t>(role)]);
  std::ranges::replace(label, '_', ' ');
  return label;
}

std::vector<RoleRow> rows_of(const Peak& peak) {
  const Bytes least = std::max<Bytes>(1, peak.bytes / kPartsWorthARow);
  std::vector<RoleRow> rows;
  if (peak.bytes - peak.roles.of(Role::kOther) < least) {
    for (const auto& [name, bytes] : peak.owners.of(Role::kOther)) {
      if (bytes >= least && rows.size() < kMostRows) rows.push_back({"", bytes, name});
    }
    return rows;
  }
  for (size_t role = 0; role < peak.roles.size(); ++role) {
    if (peak.roles[role] < least) continue;
    rows.push_back({label_of(static_cast<Role>(role)), peak.roles[role],
                    owners_text(peak.owners[role], peak.roles[role])});
  }
  std::ranges::stable_sort(rows, std::greater(), &RoleRow::bytes);
  return rows;
}

std::string where_it_ran_out(const Peak& peak, bool names_line) {
  std::string text = peak.device == kHost ? "" : " on " + device_name(peak.device);
  if (peak.steps)
    text += *peak.steps == 0 ? " before the first step ended"
                             : " in step " + count_text(*peak.steps + 1);
  if (peak.last_line && names_line)
    text += fmt::format("{} at {}", peak.steps ? "," : "", place_of(*peak.last_line));
  return text;
}

std::string refusal_of(const Peak& peak) {
  const std::string asked = size_text(peak.refused.value_or(LineBytes{}).bytes);
  if (peak.device == kHost || peak.capacity == 0)
    return fmt::format("It asked for {}, with {} live, and was refused.", asked,
                       size_text(peak.bytes));
  return fmt::format("It asked for {}, with {} of the GPU's {} in tensors.", asked,
                     size_text(peak.bytes), size_text(peak.capacity));
}

}  // namespace memwhy
