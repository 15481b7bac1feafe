// The line that fills a library's pool.
#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/suspects.h"

namespace memwhy {

// No call shows who fills a region that an import reserved. But each buffer in it comes with a few
// small blocks from the same library, and those are sampled.
void locate_filler(Finding& finding, const History& history, const Suspect& suspect) {
  const auto library_of = [&](const Track& track) {
    return track.stack == 0 ? "" : history.evidence.frames_of(track.stack).front()->library;
  };
  const std::string library = library_of(suspect.largest());
  const size_t begin = history.period_at(suspect.growth.begin);
  const size_t end = history.period_at(suspect.growth.end);
  struct Line {
    int additions = 0;
    const Track* track = nullptr;
  };
  std::map<uint32_t, Line> lines;
  for (const Track& track : history.tracks()) {
    if (track.process != suspect.process || track.kind != BlockKind::kMalloc || track.is_import)
      continue;
    const auto is_its = [&](const Frame* frame) { return frame->library == library; };
    if (library.empty() || std::ranges::none_of(history.evidence.frames_of(track.stack), is_its))
      continue;
    Line& line = lines[history.sites.site(track.stack)];
    line.track = &track;
    Bytes before = 0;
    for (const auto& [period, usage] : track.changes) {
      // The last few periods may be the job's teardown, and the first its set-up.
      if (period > begin + 1 && period <= end) line.additions += usage->last > before ? 1 : 0;
      if (period > begin + 1 && period + 3 < end) line.additions -= usage->last < before ? 1 : 0;
      before = usage->last;
    }
  }
  const auto best =
      std::ranges::max_element(lines, {}, [](const auto& line) { return line.second.additions; });
  finding.explanation.evidence +=
      " They lie in a region that a library reserved as it was imported.";
  if (best == lines.end() || best->second.additions < 2) return;
  locate(finding, history, *best->second.track);
  if (finding.site) finding.site->borrowed = true;
}

}  // namespace memwhy
