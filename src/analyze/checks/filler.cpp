// The line that fills a library's pool, or for which a library's thread allocates.
#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"
#include "analyze/known_faults.h"
#include "analyze/suspects.h"

namespace memwhy {
namespace {

// Backwards from its top, each new low is a block that stayed. The top itself may be a block that
// was only passing, and the first periods have those of the job's set-up.
int lasting_rises(const Track& track, size_t begin, size_t end) {
  size_t top = end;
  for (size_t period = end; period > begin; --period) {
    if (track.after(period).last > track.after(top).last) top = period;
  }
  int rises = 0;
  Bytes floor = track.after(top).last;
  for (size_t period = top; period > begin + 1; --period) {
    const Bytes before = track.after(period - 1).last;
    rises += before < floor ? 1 : 0;
    floor = std::min(floor, before);
  }
  return std::max(0, rises - 1);
}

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
        track.stack == 0 || history.sites.is_pool(track.stack, track.kind))
      continue;
    const std::vector<const Frame*> frames = history.evidence.frames_of(track.stack);
    if (std::ranges::none_of(frames, matches) || (suspect.is_made_ahead && frames.back()->borrowed))
      continue;
    Line& line = lines[history.sites.site(track.stack)];
    line.track = &track;
    line.additions += lasting_rises(track, begin, end);
  }
  const auto best =
      std::ranges::max_element(lines, {}, [](const auto& line) { return line.second.additions; });
  return best != lines.end() && best->second.additions >= 2 ? best->second.track : nullptr;
}

}  // namespace

// No call shows who fills a pool's region. But each buffer in it comes with a few small blocks from
// the same library, and those are sampled. Of some libraries it is known which blocks they are.
void locate_filler(Finding& finding, const History& history, const Suspect& suspect) {
  const auto point_at = [&](const Track* filler) {
    if (filler == nullptr) return;
    locate(finding, history, *filler);
    if (finding.site) finding.site->borrowed = true;
  };
  if (suspect.is_made_ahead) {
    return point_at(keeper_of_most(history, suspect, [](const Frame* frame) {
      return any_framework(&Framework::works_ahead, *frame);
    }));
  }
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
    evidence += " The blocks lie in a region that a library reserved as it was imported.";
  } else {
    evidence += filler != nullptr ? " The blocks lie in a library's pool."
                                  : " The line is only the one that enlarged the library's pool.";
  }
  point_at(filler);
}

}  // namespace memwhy
