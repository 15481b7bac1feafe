// What live memory was made of at its highest.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyze/causes/known.h"
#include "analyze/checks/checks.h"
#include "analyze/peak/explain.h"

namespace memwhy {
namespace {

struct LineAtPeak {
  Bytes bytes = 0;
  Bytes largest = 0;
  Track track{};  // Of the largest group. It has only a process and a stack.
};

}  // namespace

void check_peak(const History& history, Findings& findings, Dismissals& dismissed) {
  const std::vector<Snapshot> snapshots = host_snapshots(history);
  std::map<uint32_t, LineAtPeak> by_site;
  Bytes imports = 0;
  for (const Snapshot& snapshot : snapshots) {
    for (const BlockGroup& group : snapshot.groups) {
      if (is_from_import(history, snapshot.process, group)) {
        imports += group.bytes;
        continue;
      }
      LineAtPeak& portion = by_site[history.sites.site(group.stack)];
      portion.bytes += group.bytes;
      if (group.bytes > portion.largest)
        portion = {portion.bytes, group.bytes, {snapshot.process, group.stack}};
    }
  }
  std::vector<std::pair<uint32_t, LineAtPeak>> ranked(by_site.begin(), by_site.end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const auto& entry) { return entry.second.bytes; });
  Conditions conditions;
  if (!conditions.at_least("largest line at the peak", Unit::kBytes,
                           ranked.empty() ? 0 : ranked.front().second.bytes, kMaterial)) {
    dismissed.push_back({"the peak", conditions});
    return;
  }

  std::vector<std::string> parts;
  for (const auto& [site, portion] : ranked) {
    if (parts.size() == 3 || portion.bytes < ranked.front().second.bytes / 20) break;
    parts.push_back(fmt::format(
        "{} from {}", size_text(portion.bytes),
        site == Sites::kNone ? "unknown code" : place_text(history.evidence.frames[site])));
  }
  if (imports >= kMaterial) parts.push_back(size_text(imports) + " from imports");

  Finding finding{.bytes = ranked.front().second.bytes, .reasons = {conditions}};
  locate(finding, history, ranked.front().second.track);
  finding.explanation = {
      cause::kPeak, Variant(), "at the peak",
      fmt::format("Memory in use was highest after {}: {}.", duration_text(snapshots.front().time),
                  fmt::join(parts, ", ")),
      "To lower the peak, make this line work on less at a time, such as a smaller batch."};
  const Track& track = ranked.front().second.track;
  if (const KnownFault* pool = pool_of(history, track.process, track.stack)) {
    finding.explanation.evidence += ' ' + pool->mechanism;
    finding.explanation.advice += ' ' + pool->advice_for(history.evidence.processes[track.process]);
  }
  findings.push_back(finding);
}

}  // namespace memwhy
