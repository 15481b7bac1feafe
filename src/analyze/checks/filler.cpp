// The line that fills a library's pool.
#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/known_faults.h"
#include "analyze/suspects.h"

namespace memwhy {
namespace {

// Of the lines that malloc under such a frame, the one that kept more most often while the pool
// filled. Null if none did so twice.
template <typename Matches>
const Track* keeper_of_most(const History& history, const Suspect& suspect, Matches matches) {
  const size_t begin = history.period_at(suspect.growth.begin);
  const size_t end = history.period_at(suspect.growth.end);
  struct Line {
    int additions = 0;
    const Track* track = nullptr;
  };
  std::map<uint32_t, Line> lines;
  for (const Track& track : history.tracks()) {
    if (track.process != suspect.process || track.kind != BlockKind::kMalloc || track.is_import ||
        std::ranges::none_of(history.evidence.frames_of(track.stack), matches))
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
  return best != lines.end() && best->second.additions >= 2 ? best->second.track : nullptr;
}

}  // namespace

// No call shows who fills a pool's region. But each buffer in it comes with a few small blocks from
// the same library, and those are sampled. Of some libraries it is known which blocks they are.
void locate_filler(Finding& finding, const History& history, const Suspect& suspect) {
  const Track& region = suspect.largest();
  const Track* filler = keeper_of_most(
      history, suspect, [](const Frame* frame) { return makes_pool_buffer(*frame); });
  if (filler == nullptr && region.is_filled_later && region.stack != 0) {
    const std::string& library = history.evidence.frames_of(region.stack).front()->library;
    filler = keeper_of_most(history, suspect, [&](const Frame* frame) {
      return !library.empty() && frame->library == library;
    });
  }
  std::string& evidence = finding.explanation.evidence;
  if (region.is_filled_later) {
    evidence += " They lie in a region that a library reserved as it was imported.";
  } else {
    evidence += filler != nullptr ? " They lie in a library's pool."
                                  : " The line is only the one that enlarged the library's pool.";
  }
  if (filler == nullptr) return;
  locate(finding, history, *filler);
  if (finding.site) finding.site->borrowed = true;
}

}  // namespace memwhy
