#include "analyze/suspects.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "analyze/finding.h"
#include "analyze/frameworks/framework.h"
#include "analyze/growth/batches.h"
#include "analyze/peak/ending.h"

namespace memwhy {
namespace {

constexpr Bytes kWorthANoteOnceStopped = 64 * kMiB;
constexpr Bytes kTooSmallToJudgeAlone = 4 * kMiB;
constexpr uint32_t kPoolSite = Sites::kNone - 1;

Bytes ceiling_of(const Tracks& tracks) {
  Bytes sum = 0;
  for (const Track* track : tracks) {
    sum += std::ranges::max(track->changes, {}, [](const auto& change) {
             return change.usage->high;
           }).usage->high;
  }
  return sum;
}

void append(const Tracks& more, Tracks& tracks) {
  tracks.insert(tracks.end(), more.begin(), more.end());
}

// A leak passes from one part of a site to another when a compiler inlines its function.
bool continues(const Suspect& whole, const Suspect& part) {
  return whole.grows() && whole.growth.bytes > part.growth.bytes / 4 * 5 &&
         whole.growth.per_second < 1.25 * part.growth.per_second;
}

// Once it has stopped or while it is undecided, only a large climb is worth the reader's time.
bool is_worth_a_note(const Growth& growth) {
  return growth.bytes >= (growth.trend == Trend::kUndecided ? kMaterial : kWorthANoteOnceStopped);
}

// Two large arrays that take seconds to fill make a climb too, but not one of many births.
bool is_slow_filling(const Suspect& suspect, Bytes reserved) {
  constexpr int kMostBirths = 2;
  int births = 0;
  Bytes born = 0;
  for (const auto& [track, grew] : suspect.shares) {
    for (Bytes before = 0; const Track::Change& change : track->changes) {
      const Bytes rise = change.usage->reserved - std::exchange(before, change.usage->reserved);
      if (rise < reserved / 32) continue;
      ++births;
      born += change.usage->blocks <= kMostBirths ? rise : 0;
    }
  }
  return births <= kMostBirths && born >= reserved / 10 * 9;
}

bool is_made_ahead(const std::vector<const Frame*>& stack) {
  return std::ranges::any_of(stack, &Frame::borrowed) &&
         any_framework(&Framework::works_ahead, *stack.front());
}

bool has_garbage(const Evidence& evidence, const Tracks& tracks) {
  std::set<StackId> stacks;
  for (const Track* track : tracks) stacks.insert(track->stack);
  return std::ranges::any_of(evidence.searches, [&](const Search& search) {
    if (search.is_census || search.process != tracks.front()->process) return false;
    Bytes garbage = 0;
    for (const Target& target : search.targets) {
      if (target.hop && stacks.contains(target.stack) &&
          search.root_of(target)->link == Link::kGarbage)
        garbage += target.weight;
    }
    return garbage >= kMaterial;
  });
}

// Unless something else that was found on its line says more.
void add_garbage(Suspect garbage, std::vector<Suspect>& found) {
  if (std::ranges::any_of(found, &Suspect::grows)) {
    // The few objects that reach the collector's next generation can look like a slow leak.
    const auto is_large = [&](const Suspect& one) {
      return one.growth.bytes > garbage.growth.bytes / 4;
    };
    if (std::ranges::any_of(found, is_large)) return;
  } else {
    // A pool stays at the size of its largest batch, so that is one matter.
    std::erase_if(found, [](const Suspect& one) { return one.is_pool; });
    if (!found.empty()) return;
  }
  found.push_back(std::move(garbage));
}

// Empty unless this is the memory that ran out.
std::optional<Bytes> fatal_growth(const History& history, DeviceId device) {
  const std::optional<Exit>& exit = history.evidence.run.exit;
  const FailedAllocation* refusal = fatal_refusal(history.evidence, exit);
  if (refusal != nullptr ? refusal->device != device
                         : !exit || !exit->out_of_memory || device != kHost)
    return std::nullopt;
  const Bytes in_use =
      refusal != nullptr ? refusal->total() : history.highest_ledger().without_files();
  return static_cast<Bytes>(growth::kFatalShare * static_cast<double>(in_use));
}

class SuspectFinder {
 public:
  SuspectFinder(const History& history, Seconds shortest, Dismissals* dismissed)
      : history_(history), shortest_(shortest), dismissed_(dismissed) {}

  // One call to a library does many things. Judged together, their warm-ups could pass for a leak,
  // and the swings of one could hide the leak of another.
  void examine_site(const Tracks& tracks) {
    std::vector<Suspect> found;
    Tracks growing;
    Tracks others;
    std::vector<Tracks> without_climb;
    for (Tracks& part : parts_of(tracks)) {
      std::optional<Suspect> suspect = examine(part);
      append(part, suspect && suspect->grows() ? growing : others);
      if (suspect && suspect->grows()) found.push_back(std::move(*suspect));
      if (!suspect && !part.front()->is_import) without_climb.push_back(std::move(part));
    }
    if (found.size() > 1) {
      if (auto together = examine(growing); together && together->grows())
        found = {std::move(*together)};
    }
    if (found.size() == 1 && !others.empty()) {
      if (auto whole = examine(tracks); whole && continues(*whole, found.front())) {
        found = {std::move(*whole)};
        others.clear();
        without_climb.clear();
      }
    }
    if (auto stopped = examine_stopped(others)) found.push_back(std::move(*stopped));
    if (found.empty()) dismiss(tracks, conditions_);
    if (auto batches = examine_batches(tracks)) {
      found.push_back(std::move(*batches));
    } else if (auto garbage = examine_garbage(tracks)) {
      add_garbage(std::move(*garbage), found);
    }
    std::ranges::move(found, std::back_inserter(suspects_));
    std::ranges::move(without_climb, std::back_inserter(unexplained_[tracks.front()->process]));
  }

  // One leak can be spread so thinly over many lines that none shows it. If they climb together,
  // the ledger does too, and the verdict must not be that all is steady.
  std::vector<Suspect> finish() && {
    for (const auto& [process, parts] : unexplained_) {
      Tracks all;
      Tracks small;
      for (const Tracks& part : parts) {
        append(part, all);
        if (ceiling_of(part) < kTooSmallToJudgeAlone) append(part, small);
      }
      std::optional<Suspect> suspect = examine(all, find_climb, growth::kSeveralOnManyLines);
      if (!suspect || !suspect->grows()) suspect = examine(small);
      // Less than this may be one swing of one of the small lines.
      if (!suspect || !suspect->grows() || suspect->growth.bytes < kTooSmallToJudgeAlone) continue;
      suspect->is_spread = true;
      // The parts of one line may have been noted together already.
      std::erase_if(suspects_, [&](const Suspect& note) {
        return note.growth.trend == Trend::kUndecided && &note.largest() == &suspect->largest();
      });
      suspects_.push_back(std::move(*suspect));
    }
    return std::move(suspects_);
  }

 private:
  // Those that are too small to judge make one part.
  [[nodiscard]] std::vector<Tracks> parts_of(const Tracks& tracks) const {
    if (history_.sites.is_pool(tracks.front()->stack, tracks.front()->kind)) return {tracks};
    std::map<uint32_t, Tracks> by_frame;
    for (const Track* track : tracks) by_frame[history_.sites.part(track->stack)].push_back(track);
    std::vector<Tracks> parts;
    Tracks small;
    for (auto& [frame, part] : by_frame) {
      if (ceiling_of(part) < kTooSmallToJudgeAlone) {
        append(part, small);
      } else {
        parts.push_back(std::move(part));
      }
    }
    if (!small.empty()) parts.push_back(std::move(small));
    return parts;
  }

  // For parts of which none grows by itself.
  std::optional<Suspect> examine_stopped(const Tracks& tracks) {
    std::optional<Suspect> suspect = examine(tracks);
    if (suspect && suspect->grows()) suspect->growth.trend = Trend::kUndecided;
    if (suspect && is_worth_a_note(suspect->growth)) return suspect;
    Conditions as_it_ends = std::move(conditions_);
    suspect = examine(tracks, find_released_growth);
    conditions_ = std::move(as_it_ends);
    return suspect && is_worth_a_note(suspect->growth) ? suspect : std::nullopt;
  }

  std::optional<Suspect> examine_batches(const Tracks& tracks) {
    if (history_.evidence.processes[tracks.front()->process].python_version == 0 ||
        ceiling_of(tracks) < kWorthANoteOnceStopped)
      return std::nullopt;
    const std::optional<Suspect> suspect = examine(tracks, find_batches);
    return suspect && is_worth_a_note(suspect->growth) ? suspect : std::nullopt;
  }

  // The collector runs at odd times, so its batches can have any shape. A search has shown these.
  std::optional<Suspect> examine_garbage(const Tracks& tracks) {
    if (ceiling_of(tracks) < kWorthANoteOnceStopped || !has_garbage(history_.evidence, tracks))
      return std::nullopt;
    const std::optional<Suspect> suspect = examine(tracks, find_highest);
    return suspect && is_worth_a_note(suspect->growth) ? suspect : std::nullopt;
  }

  void dismiss(const Tracks& tracks, const Conditions& conditions) {
    if (dismissed_ == nullptr || conditions.all().empty()) return;
    const Track& track = *tracks.front();
    Dismissal line{track.is_import ? "imports" : "live blocks", conditions,
                   history_.evidence.processes[track.process].pid};
    if (history_.sites.is_pool(track.stack, track.kind)) line.subject = "a library's pool";
    if (const uint32_t site = history_.sites.site(track.stack); site != Sites::kNone)
      line.site = history_.evidence.frames[site];
    line.highest = 0;
    for (const Window& window : history_.series_of(tracks))
      line.highest = std::max(*line.highest, window.high);
    dismissed_->push_back(std::move(line));
  }

  std::optional<Suspect> examine(const Tracks& tracks, decltype(&find_climb) find = find_climb,
                                 size_t several = growth::kSeveral) {
    conditions_ = {};
    if (ceiling_of(tracks) < growth::kSmallest) return std::nullopt;
    const ProcessId process = tracks.front()->process;
    const Sites& sites = history_.sites;
    GrowthCriteria criteria = history_.criteria_for(process);
    criteria.shortest = tracks.front()->is_import ? kLongestImport : shortest_;
    criteria.several = several;
    criteria.fatal = fatal_growth(history_, tracks.front()->device);
    criteria.serves_requests = std::ranges::any_of(
        tracks, [&](const Track* track) { return sites.serves_request(track->stack); });
    const auto growth =
        find(history_.series_of(tracks), history_.deaths_of(tracks), criteria, &conditions_);
    if (!growth) return std::nullopt;
    Suspect suspect{process, *growth, shares_in(tracks, *growth)};
    if (!conditions_.holds("one of its stacks kept what it gained", !suspect.shares.empty()))
      return std::nullopt;
    suspect.conditions = conditions_;
    suspect.is_pool = sites.is_pool(suspect.largest().stack, suspect.largest().kind);
    suspect.is_made_ahead = is_made_ahead(history_.evidence.frames_of(suspect.largest().stack));
    suspect.fills_up_to = bound_of(suspect);
    suspect.steps_ended = history_.clocks_of(process).steps(growth->end);
    add_unsampled(suspect);
    return suspect;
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
      const Bytes grew =
          kept - (begin < 2 ? 0 : std::min(track->after(begin - 2).last, track->after(begin).last));
      if (grew > 0) shares.push_back({track, grew});
    }
    std::ranges::stable_sort(shares, std::greater(), &Suspect::TrackGrowth::grew);
    return shares;
  }

  // Small objects are sampled only once their arenas are seen to grow. If this line's were growing
  // from that very time, it made some of those arenas' contents too.
  void add_unsampled(Suspect& suspect) const {
    Growth& growth = suspect.growth;
    Bytes small = 0;
    Bytes own_arenas = 0;
    size_t own_start = SIZE_MAX;
    for (const auto& [track, grew] : suspect.shares) {
      if (track->kind == BlockKind::kUnsampledArena) own_arenas += grew;
      if (track->kind != BlockKind::kSmallObject) continue;
      small += grew;
      own_start = std::min(own_start, track->changes.front().period);
    }
    if (small == 0) return;
    // Their container is seen at once, so the growth can begin before they are sampled.
    const size_t begin = std::max(history_.period_at(growth.begin), own_start);
    // If most of it is other blocks, those show when it began.
    Seconds since = history_.imports_end(suspect.process);
    if (suspect.largest().kind != BlockKind::kSmallObject) since = std::max(since, growth.begin);
    const size_t before = history_.period_at(since);
    size_t first_sampled = begin;
    Bytes unsampled = 0;
    for (const Track& track : history_.tracks()) {
      if (track.process != suspect.process || track.is_import) continue;
      if (track.kind == BlockKind::kSmallObject)
        first_sampled = std::min(first_sampled, track.changes.front().period);
      if (track.kind == BlockKind::kUnsampledArena)
        unsampled += track.after(begin).last - track.after(before).last;
    }
    const Seconds seen_from = history_.evidence.periods[begin].end;
    if (first_sampled + 3 < begin || seen_from <= since || seen_from >= growth.end) return;
    const double rate = static_cast<double>(small) / (growth.end - seen_from);
    const Bytes unseen = std::min(unsampled, static_cast<Bytes>(rate * (seen_from - since)));
    // The arenas that this very line asked for may be counted already.
    const Bytes missed = unseen - own_arenas;
    if (missed <= 0) return;
    growth.bytes += missed;
    const double within = std::clamp((seen_from - growth.begin) / (seen_from - since), 0.0, 1.0);
    growth.per_second += within * static_cast<double>(missed) / (growth.end - growth.begin);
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
    const bool was_reserved =
        late - early < suspect.growth.bytes / 4 && early >= suspect.growth.bytes;
    return was_reserved || is_slow_filling(suspect, late) ? std::optional(late) : std::nullopt;
  }

  const History& history_;
  Seconds shortest_;
  Dismissals* dismissed_;
  Conditions conditions_;  // Of the latest call to `examine`.
  std::vector<Suspect> suspects_;
  std::map<ProcessId, std::vector<Tracks>>
      unexplained_;  // The parts that have no climb of their own.
};

}  // namespace

bool Suspect::was_sought_by(const Search& search) const {
  Bytes grew = 0;
  Bytes sought = 0;
  std::set<StackId> stacks;
  for (const Target& target : search.targets) stacks.insert(target.stack);
  for (const auto& [track, its_growth] : shares) {
    grew += its_growth;
    if (stacks.contains(track->stack)) sought += its_growth;
  }
  // Of very many stacks, any search has only a sample.
  return !search.is_census && sought > 0 && (sought >= grew / 4 || shares.front().grew < grew / 8);
}

std::vector<Suspect> find_suspects(const History& history, Seconds shortest,
                                   Dismissals* dismissed) {
  std::map<std::tuple<ProcessId, uint32_t, bool, BlockKind>, Tracks> by_site;
  for (const Track& track : history.tracks()) {
    if (track.kind == BlockKind::kArena || track.kind == BlockKind::kFileMapping) continue;
    const uint32_t site = history.sites.is_pool(track.stack, track.kind)
                              ? kPoolSite
                              : history.sites.site(track.stack);
    by_site[{track.process, site, track.is_import,
             track.kind >= BlockKind::kSharedMapping ? track.kind : BlockKind::kNone}]
        .push_back(&track);
  }
  SuspectFinder finder(history, shortest, dismissed);
  for (const auto& [site, tracks] : by_site) finder.examine_site(tracks);
  return std::move(finder).finish();
}

std::set<std::string> functions_in_pass(const Evidence& evidence, const Suspect& suspect) {
  std::set<std::string> names;
  for (const Suspect::TrackGrowth& share : suspect.shares) {
    bool is_in_pass = false;
    const std::vector<const Frame*> frames = evidence.frames_of(share.track->stack);
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      if ((*frame)->language != Language::kPython) continue;
      is_in_pass = is_in_pass || any_framework(&Framework::calls_model, **frame);
      if (is_in_pass) names.insert((*frame)->function);
    }
  }
  return names;
}

}  // namespace memwhy
