// What live memory was made of at its highest.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyze/breakdown.h"
#include "analyze/checks/checks.h"
#include "analyze/libraries.h"

namespace memwhy {
namespace {

struct LineAtPeak {
  Bytes bytes = 0;
  const Track* largest = nullptr;
};

}  // namespace

void check_peak(const History& history, Findings& findings, Dismissals& dismissed) {
  const std::vector<Period>& periods = history.evidence.periods;
  if (periods.empty()) return;
  const Peak peak(history);

  std::map<uint32_t, LineAtPeak> by_site;
  Bytes imports = 0;
  for (const Track& track : history.tracks()) {
    if (track.is_import) {
      imports += peak.of(track);
      continue;
    }
    LineAtPeak& portion = by_site[history.sites.site(track.stack)];
    portion.bytes += peak.of(track);
    if (portion.largest == nullptr || peak.of(track) > peak.of(*portion.largest))
      portion.largest = &track;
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
  locate(finding, history, *ranked.front().second.largest);
  finding.explanation = {
      cause::kPeak, Variant(), "at the peak",
      fmt::format("Memory in use was highest after {}: {}.",
                  duration_text(periods[peak.period()].end), fmt::join(parts, ", ")),
      "To lower the peak, make this line work on less at a time, such as a smaller batch."};
  for (const Library* library : known_libraries()) {
    const auto is_its = [&](const Frame& frame) { return library->has(frame); };
    if (!library->is_pool || std::ranges::none_of(finding.stack, is_its)) continue;
    finding.explanation.evidence += ' ' + library->explanation.evidence;
    finding.explanation.advice += ' ' + library->explanation.advice;
  }
  findings.push_back(finding);
}

}  // namespace memwhy
