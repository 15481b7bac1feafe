#include "analyze/suspects.h"

#include <algorithm>
#include <tuple>

namespace memwhy {
namespace {

constexpr Bytes kWorthANoteOnceStopped = 64 * kMiB;
constexpr Bytes kTooSmallToJudgeAlone = 4 * kMiB;
constexpr uint32_t kPoolSite = Sites::kNone - 1;

using Trend = Suspect::Trend;

class SuspectFinder {
 public:
  SuspectFinder(const History& history, Seconds shortest, Dismissals* dismissed)
      : history_(history), shortest_(shortest), dismissed_(dismissed) {}

  // A site that does not grow as a whole may hide a part that does, under another that swings.
  void examine_site(const Tracks& tracks) {
    if (examine(tracks)) return;
    const Conditions as_a_whole = conditions_;
    const size_t found_before = suspects_.size();
    std::map<uint32_t, Tracks> parts;
    for (const Track* track : tracks)
      parts[history_.sites.innermost_managed(track->stack)].push_back(track);
    for (const auto& [frame, part] : parts) {
      if (parts.size() > 1 && examine(part)) continue;
      if (ceiling_of(part) < kTooSmallToJudgeAlone &&
          !history_.sites.is_import(part.front()->stack)) {
        Tracks& pool = scattered_[part.front()->process];
        pool.insert(pool.end(), part.begin(), part.end());
      }
    }
    if (suspects_.size() == found_before && !examine(tracks, Trend::kLevelledOff))
      examine(tracks, Trend::kReleased);
    if (suspects_.size() == found_before) dismiss(tracks, as_a_whole);
  }

  // One leak can be spread so thinly over many lines that none has enough samples.
  std::vector<Suspect> finish() && {
    for (const auto& [process, tracks] : scattered_) examine(tracks);
    return std::move(suspects_);
  }

 private:
  static Bytes ceiling_of(const Tracks& tracks) {
    Bytes sum = 0;
    for (const Track* track : tracks) {
      sum += std::ranges::max(track->changes, {}, [](const auto& change) {
               return change.usage->high;
             }).usage->high;
    }
    return sum;
  }

  void dismiss(const Tracks& tracks, const Conditions& conditions) {
    if (dismissed_ == nullptr || conditions.all().empty()) return;
    const Track& track = *tracks.front();
    Dismissal line{history_.sites.is_import(track.stack) ? "imports" : "live blocks", conditions,
                   history_.evidence.processes[track.process].pid};
    if (history_.sites.is_pool(track.stack, track.kind)) line.subject = "a library's pool";
    if (const uint32_t site = history_.sites.site(track.stack); site != Sites::kNone)
      line.site = history_.evidence.frames[site];
    line.highest = 0;
    for (const Window& window : history_.series_of(tracks))
      line.highest = std::max(*line.highest, window.high);
    dismissed_->push_back(std::move(line));
  }

  bool examine(const Tracks& tracks, Trend trend = Trend::kGrows) {
    conditions_ = {};
    GrowthCriteria criteria = history_.criteria_for(tracks.front()->process);
    criteria.shortest = shortest_;
    criteria.may_have_stopped = trend != Trend::kGrows;
    if (criteria.may_have_stopped) criteria.smallest = kWorthANoteOnceStopped;
    if (ceiling_of(tracks) < criteria.smallest) return false;
    const bool imports = std::ranges::all_of(
        tracks, [&](const Track* track) { return history_.sites.is_import(track->stack); });
    if (imports) criteria.shortest = kLongestImport;
    const auto find = trend == Trend::kReleased ? find_released_growth : find_growth;
    const auto growth = find(history_.series_of(tracks), criteria, &conditions_);
    if (!growth) return false;
    Suspect suspect{tracks.front()->process, *growth, shares_in(tracks, *growth)};
    if (!conditions_.holds("one of its stacks kept what it gained", !suspect.shares.empty()))
      return false;
    suspect.conditions = conditions_;
    suspect.trend = trend;
    suspect.is_pool = history_.sites.is_pool(suspect.largest().stack, suspect.largest().kind);
    suspect.fills_up_to = bound_of(suspect);
    suspect.growth.bytes += missed_by(suspect);
    suspects_.push_back(std::move(suspect));
    return true;
  }

  // By each track's lowest in the last few periods, which leaves out what is only passing through.
  [[nodiscard]] std::vector<Suspect::TrackGrowth> shares_in(const Tracks& tracks,
                                                            const Growth& growth) const {
    const size_t begin = history_.period_at(growth.begin);
    const size_t end = history_.period_at(growth.end);
    std::vector<Suspect::TrackGrowth> shares;
    for (const Track* track : tracks) {
      Bytes kept = track->after(end).last;
      for (size_t at = end - std::min<size_t>(3, (end - begin) / 4); at < end; ++at) {
        kept = std::min(kept, track->after(at).last);
      }
      const Bytes grew = kept - (begin < 2 ? 0 : track->after(begin - 2).last);
      if (grew > 0) shares.push_back({track, grew});
    }
    std::ranges::stable_sort(shares, std::greater(), &Suspect::TrackGrowth::grew);
    return shares;
  }

  // Small objects are sampled only once their arenas are seen to grow. If this line's were growing
  // from that very time, it made some of those arenas' contents too.
  [[nodiscard]] Bytes missed_by(const Suspect& suspect) const {
    if (suspect.largest().kind != BlockKind::kSmallObject) return 0;
    const size_t begin = history_.period_at(suspect.growth.begin);
    size_t first_sampled = begin;
    Bytes unsampled = 0;
    for (const Track& track : history_.tracks()) {
      if (track.process != suspect.process || history_.sites.is_import(track.stack)) continue;
      if (track.kind == BlockKind::kSmallObject)
        first_sampled = std::min(first_sampled, track.changes.front().period);
      if (track.kind == BlockKind::kUnsampledArena) unsampled += track.after(begin).last;
    }
    if (first_sampled + 3 < begin) return 0;
    const Seconds unseen =
        std::max(0.0, suspect.growth.begin - history_.imports_end(suspect.process));
    return std::min(unsampled, static_cast<Bytes>(suspect.growth.per_second * unseen));
  }

  // A pool has no bound: once a region is full, it takes another.
  [[nodiscard]] std::optional<Bytes> bound_of(const Suspect& suspect) const {
    if (suspect.may_be_pool()) return std::nullopt;
    Bytes early = 0;
    Bytes late = 0;
    for (const auto& [track, grew] : suspect.shares) {
      early += track->after(history_.period_at(suspect.growth.begin)).reserved;
      late += track->after(history_.period_at(suspect.growth.end)).reserved;
    }
    return late - early < suspect.growth.bytes / 4 && early >= suspect.growth.bytes
               ? std::optional(late)
               : std::nullopt;
  }

  const History& history_;
  Seconds shortest_;
  Dismissals* dismissed_;
  Conditions conditions_;  // Of the latest call to `examine`.
  std::vector<Suspect> suspects_;
  std::map<ProcessId, Tracks> scattered_;
};

}  // namespace

std::vector<Suspect> find_suspects(const History& history, Seconds shortest,
                                   Dismissals* dismissed) {
  std::map<std::tuple<ProcessId, uint32_t, bool, BlockKind>, Tracks> by_site;
  for (const Track& track : history.tracks()) {
    if (track.kind == BlockKind::kArena || track.kind == BlockKind::kFileMapping) continue;
    const uint32_t site = history.sites.is_pool(track.stack, track.kind)
                              ? kPoolSite
                              : history.sites.site(track.stack);
    by_site[{track.process, site, history.sites.is_import(track.stack),
             track.kind >= BlockKind::kSharedMapping ? track.kind : BlockKind::kNone}]
        .push_back(&track);
  }
  SuspectFinder finder(history, shortest, dismissed);
  for (const auto& [site, tracks] : by_site) finder.examine_site(tracks);
  return std::move(finder).finish();
}

}  // namespace memwhy
