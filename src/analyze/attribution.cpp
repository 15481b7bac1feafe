#include "analyze/attribution.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "analyze/finding.h"
#include "analyze/frameworks/framework.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

// Of a line's sampled bytes, for an object to be their holder.
constexpr double kLeastShare = 0.25;
constexpr double kUnreachedShare = 0.8;  // A stale pointer can reach a leaked block or two.
constexpr Seconds kReturning = 0.25;     // Before the shutdown, while main() frees its variables.
constexpr int kAmpleTargets = 16;

// What its own constructor allocates cannot pile up in one object. The older blocks are those of
// earlier ones, to which stale words in each new one lead.
bool is_latest_of_many(const Holder& holder, const Evidence& evidence) {
  const auto is_from_constructor = [&](const Target* target) {
    const std::vector<uint32_t> path = holder.paths->path_to(target->hop.value_or(0));
    return std::ranges::any_of(evidence.frames_of(target->stack), [&](const Frame* frame) {
      if (frame->function != "__init__" || !is_in_package(*frame)) return false;
      const std::string name = qualified_name(*frame);
      return std::ranges::any_of(path, [&](uint32_t at) {
        return holder.paths->search.hops[at].type.starts_with(name.substr(0, name.rfind('.') + 1));
      });
    });
  };
  if (holder.object().length || !holder.is_by_native_words()) return false;
  // The blocks of every line count, since they hang from the same chain.
  int all = 0;
  int constructed = 0;
  for (const Target& target : holder.paths->search.targets) {
    if (!target.hop || holder.paths->holder_of(target) != holder.hop) continue;
    ++all;
    constructed += is_from_constructor(&target) ? 1 : 0;
  }
  return all >= kAmpleTargets && 2 * constructed > all;
}

// By its items, or by the bytes behind it. Empty unless two searches saw it.
std::optional<bool> has_grown(const Holder& holder) {
  std::optional<Bytes> gain = holder.paths->gain_of(holder.hop);
  if (!gain) return std::nullopt;
  // Joined siblings also grow by new ones.
  for (const Target* target : holder.targets) {
    if (!holder.paths->gain_of(holder.paths->holder_of(*target))) *gain += target->weight;
  }
  return holder.paths->growth_of(holder.hop).value_or(0) > 0 ||
         *gain > weight_of(holder.targets) / 8;
}

// Weights, a dataset and the current batch lie in a pool too, and do not enlarge it.
bool can_enlarge_pool(const Holder& holder) {
  if (holder.targets.size() < kFewTargets) return false;
  if (holder.object().length) return holder.paths->growth_of(holder.hop).value_or(1) > 0;
  return holder.paths->gain_of(holder.hop) > weight_of(holder.targets) / 4 ||
         any_framework(&Framework::accumulates, holder);
}

// Most of a pool's slices have no pointer to their start, so only the reached ones have a say. Nor
// have those of a holder that stays as it is.
Bytes voters_in_pool(const std::vector<Holder>& holders) {
  Bytes voters = 0;
  for (const Holder& holder : holders) {
    if (can_enlarge_pool(holder) || !holder.paths->gain_of(holder.hop))
      voters += weight_of(holder.targets);
  }
  return voters;
}

// One line that feeds a list for each layer or metric is one leak, though no list has much of it.
std::vector<Holder> with_siblings_joined(const std::map<std::string, Holder>& by_text) {
  constexpr size_t kFewestSiblings = 3;
  std::map<std::string, std::vector<Bytes>> weights;
  for (const auto& [text, holder] : by_text) {
    for (const std::string& pattern : holder.paths->patterns_of(holder.hop))
      weights[pattern].push_back(weight_of(holder.targets));
  }
  std::erase_if(weights, [](const auto& entry) {
    const std::vector<Bytes>& each = entry.second;
    return each.size() < kFewestSiblings ||
           2 * std::ranges::max(each) > std::reduce(each.begin(), each.end());
  });

  std::map<std::string, Holder> joined;
  for (const auto& [text, holder] : by_text) {
    std::string name = text;
    for (const std::string& pattern : holder.paths->patterns_of(holder.hop)) {
      if (weights.contains(pattern)) name = pattern;
    }
    Holder& all = joined.try_emplace(name, Holder{holder.paths, holder.hop, name}).first->second;
    std::ranges::copy(holder.targets, std::back_inserter(all.targets));
  }
  std::vector<Holder> holders;
  holders.reserve(joined.size());
  for (auto& [name, holder] : joined) holders.push_back(std::move(holder));
  return holders;
}

// A compiler keeps each program in many caches, none of which has much of the whole. They are one
// holder if they are the globals of one package.
std::optional<Holder> joined_by_package(const Evidence& evidence,
                                        const std::vector<Holder>& holders) {
  constexpr size_t kMostNamed = 4;
  std::map<std::string, std::map<std::string, std::vector<const Holder*>>> by_package;
  for (const Holder& holder : holders) {
    const Hop& root = holder.root();
    const auto package =
        root.link == Link::kModule ? package_of_name(evidence, root.label) : std::nullopt;
    if (package) by_package[package->name][root.label].push_back(&holder);
  }
  std::optional<Holder> largest;
  for (const auto& [name, modules] : by_package) {
    Holder all{.paths = holders.front().paths, .is_many = true};
    std::multimap<Bytes, std::string, std::greater<>> names;
    for (const auto& [module, its] : modules) {
      const Bytes before = weight_of(all.targets);
      for (const Holder* one : its)
        std::ranges::copy(one->targets, std::back_inserter(all.targets));
      const auto entry = names.emplace(weight_of(all.targets) - before, module);
      if (entry == names.begin()) all.hop = all.paths->path_to(its.front()->hop).front();
    }
    for (size_t at = 0; const auto& [bytes, module] : names) {
      if (at++ < kMostNamed) all.text += (all.text.empty() ? "" : ", ") + module;
    }
    if (!largest || weight_of(all.targets) > weight_of(largest->targets)) largest = std::move(all);
  }
  return largest && std::ssize(largest->targets) >= kAmpleTargets / 2 ? largest : std::nullopt;
}

// What one search says of one suspect's blocks.
struct Vote {
  const Paths* paths = nullptr;
  std::vector<Holder> holders;  // Largest first, and doubtful ones last.
  Bytes reached = 0;
  Bytes unreached = 0;
  int lost = 0;                    // How many blocks that is.
  bool is_representative = false;  // It sought enough of the blocks to say that nothing holds them.
  Bytes sought_before = 0;         // By the search before it.

  [[nodiscard]] bool is_complete() const {
    return is_representative && paths->search.outcome == SearchOutcome::kComplete;
  }
  // What a search did not reach counts only if it looked everywhere.
  [[nodiscard]] Bytes decided() const { return reached + (is_complete() ? unreached : 0); }
};

Vote vote_on(const Suspect& suspect, const Paths& paths) {
  std::map<StackId, Bytes> unsought;
  Bytes grew = 0;
  for (const Suspect::TrackGrowth& part : suspect.shares) {
    unsought[part.track->stack] += part.grew;
    grew += part.grew;
  }
  Bytes sought = 0;
  int targets = 0;
  Vote vote{&paths};
  std::map<std::string, Holder> by_text;
  for (const Target& target : paths.search.targets) {
    if (!unsought.contains(target.stack)) continue;
    sought += std::exchange(unsought[target.stack], 0);
    ++targets;
    (target.hop ? vote.reached : vote.unreached) += target.weight;
    vote.lost += target.hop ? 0 : 1;
    if (!target.hop) continue;
    const uint32_t hop = paths.holder_of(target);
    by_text.try_emplace(paths.text_of(hop), Holder{&paths, hop})
        .first->second.targets.push_back(&target);
  }
  vote.is_representative = targets >= kAmpleTargets || share(sought, grew) >= kLeastShare;
  vote.holders = with_siblings_joined(by_text);
  std::ranges::stable_sort(vote.holders, std::greater(), [](const Holder& holder) {
    return std::pair(!holder.is_doubtful(), weight_of(holder.targets));
  });
  return vote;
}

// On a busy machine, a short job can end before the search for its growth does. The brief ones for
// its peak may have met the same blocks, and count for a holder that they saw grow.
Vote vote_of_peak(const Suspect& suspect, const std::deque<Paths>& searches) {
  Vote best;
  for (const Paths& paths : searches) {
    if (paths.search.process != suspect.process || !suspect.was_sought_by(paths.search)) continue;
    Vote vote = vote_on(suspect, paths);
    std::erase_if(vote.holders, [](const Holder& holder) {
      return holder.targets.size() < kFewTargets || holder.paths->growth_of(holder.hop) <= 0;
    });
    if (vote.holders.empty()) continue;
    // They sought what was passing through as well.
    vote.reached = 0;
    for (const Holder& holder : vote.holders) vote.reached += weight_of(holder.targets);
    if (vote.reached > best.reached) best = std::move(vote);
  }
  return best;
}

bool is_operand(const Holder& holder) {
  return holder.root().link == Link::kOutside && !holder.root().label.empty();
}

// An unnamed list can be the next copy of a variable, which the other search has named.
bool only_met_next_copy(const Vote& vote, const Vote& other) {
  return !vote.holders.empty() && !other.holders.empty() && is_operand(vote.holders.front()) &&
         !is_operand(other.holders.front()) &&
         other.holders.front().object().type == vote.holders.front().object().type &&
         2 * weight_of(other.holders.front().targets) > other.decided();
}

// That of the search that decided most. It also notes in `whole` a search that found nothing.
Vote best_vote(Leak& whole, const std::deque<Paths>& searches) {
  Vote best;
  Bytes sought_last = 0;
  for (const Paths& paths : searches) {
    if (paths.search.process != whole.suspect.process) continue;
    if (paths.search.targets.empty()) whole.search = &paths.search;
    Vote vote =
        whole.suspect.was_sought_by(paths.search) ? vote_on(whole.suspect, paths) : Vote{&paths};
    const Bytes sought = vote.reached + vote.unreached;
    // One that the process's end cut off may have read objects as they were destroyed.
    const std::optional<Seconds> teardown = whole.process().teardown;
    const bool is_cut_off = paths.search.outcome == SearchOutcome::kFailed ||
                            (teardown && paths.search.time > *teardown - kReturning);
    const bool is_better = best.paths == nullptr ||
                           (vote.decided() >= best.decided() && !only_met_next_copy(vote, best) &&
                            (!is_cut_off || !best.is_complete()));
    if (sought > 0 && is_better) {
      best = std::move(vote);
      best.sought_before = sought_last;
    }
    if (!paths.search.hops.empty()) sought_last = sought;
  }
  return best;
}

// What the collector has just freed leaves a pool idle, so the search that met most garbage counts,
// and that must be most of what it found in use.
Vote vote_on_garbage(const Suspect& suspect, const std::deque<Paths>& searches) {
  Vote best;
  for (const Paths& paths : searches) {
    if (paths.search.process != suspect.process) continue;
    Vote vote = vote_on(suspect, paths);
    Bytes others = 0;
    vote.reached = vote.unreached = 0;
    std::erase_if(vote.holders, [&](const Holder& holder) {
      const Link root = holder.root().link;
      if (root != Link::kIdle)
        (root == Link::kGarbage ? vote.reached : others) += weight_of(holder.targets);
      return root != Link::kGarbage;
    });
    if (vote.reached > std::max(others, best.reached)) best = std::move(vote);
  }
  return best;
}

// Their blocks then count as unreached. True if there were any.
bool drop_stale_chains(Vote& vote, const Evidence& evidence) {
  return 0 < std::erase_if(vote.holders, [&](const Holder& holder) {
           if (!vote.is_complete() || !is_latest_of_many(holder, evidence)) return false;
           vote.reached -= weight_of(holder.targets);
           vote.unreached += weight_of(holder.targets);
           return true;
         });
}

// Garbage comes and goes between searches. If there is little else, it is what survives too.
bool is_all_garbage(const Vote& vote, const Leak& whole) {
  Bytes garbage = 0;
  for (const Holder& holder : vote.holders)
    garbage += holder.root().link == Link::kGarbage ? weight_of(holder.targets) : 0;
  return garbage > 0 && vote.reached + vote.unreached - garbage < whole.bytes / 4;
}

// A parameter or a loop variable can be beside a leak, but it does not grow with it. Nor does a
// bounded buffer keep what outlives its items. It returns the bytes of those that it drops.
Bytes drop_bystanders(Vote& vote, Leak& whole, bool may_be_slices, bool is_mostly_lost) {
  const Bytes grown = vote.reached + vote.unreached - vote.sought_before;
  const bool is_beside_a_buffer = whole.suspect.growth.is_beside_a_buffer();
  const bool can_compare = vote.sought_before > 0 &&
                           (grown > vote.sought_before / 4 || is_beside_a_buffer) &&
                           !is_all_garbage(vote, whole);
  const auto is_stale = [&](const Holder& holder) {
    if (may_be_slices) return holder.is_doubtful();
    // A path that begins with such a word is no surer for ending in Python's objects.
    return holder.is_by_native_words() || is_native_root(holder.root());
  };
  Bytes beside = 0;
  std::erase_if(vote.holders, [&](const Holder& holder) {
    // A few blocks that one of many lines made once can outweigh a trickle, or the little that the
    // others had made by an early search.
    const bool is_by_chance =
        whole.suspect.is_spread && holder.targets.size() < kAmpleTargets &&
        (whole.bytes < kMaterial || weight_of(holder.targets) < whole.bytes / 8) &&
        !has_grown(holder).value_or(false);
    const bool is_bystander = is_by_chance || (can_compare && !has_grown(holder).value_or(true)) ||
                              (is_beside_a_buffer && holder.capacity()) ||
                              (is_mostly_lost && !holder.object().length && is_stale(holder));
    whole.is_partly_reached |= is_bystander && holder.targets.size() >= kAmpleTargets;
    beside += is_bystander ? weight_of(holder.targets) : 0;
    return is_bystander;
  });
  // Nor is it a call that one search happened to meet, while it made the next copy.
  const auto is_shown_to_grow = [&](const Holder& one) {
    return has_grown(one) == true && share(weight_of(one.targets), vote.reached) >= kLeastShare;
  };
  if (std::ranges::any_of(vote.holders, is_shown_to_grow)) {
    std::erase_if(vote.holders, [](const Holder& holder) {
      const Link root = holder.root().link;
      return (root == Link::kFrame || root == Link::kOutside) && !has_grown(holder);
    });
  }
  return beside;
}

// Leaves the holders that have enough of the `voters`' bytes.
void drop_minor_holders(Vote& vote, Bytes voters, Leak& whole) {
  Conditions& conditions = whole.holder_conditions;
  Bytes most = 0;
  for (const Holder& holder : vote.holders) most = std::max(most, weight_of(holder.targets));
  if (std::optional<Holder> joined = joined_by_package(*whole.evidence, vote.holders)) {
    const bool is_one_of_many =
        std::ranges::count(joined->targets, vote.holders.front().targets.front()) > 0 &&
        2 * most < weight_of(joined->targets);
    if (is_one_of_many || share(most, voters) < kLeastShare) {
      most = weight_of(joined->targets);
      vote.holders = {std::move(*joined)};
    }
  }
  std::erase_if(vote.holders, [&](const Holder& holder) {
    // A buffer that is being rebuilt has a slightly larger twin, which nothing holds yet.
    const bool on_thin_evidence = !vote.is_complete() && holder.targets.size() < kFewTargets &&
                                  vote.unreached > 2 * vote.reached;
    return share(weight_of(holder.targets), voters) < kLeastShare || on_thin_evidence;
  });
  if (conditions.at_least("largest share behind one object", Unit::kShare, share(most, voters),
                          kLeastShare))
    conditions.holds("that rests on enough blocks", !vote.holders.empty());
}

// One line can feed several holders, but a second counts only if it is seen to grow.
std::vector<Leak> split_among(std::vector<Holder> holders, const Leak& whole) {
  holders.erase(
      std::remove_if(holders.begin() + 1, holders.end(),
                     [](const Holder& holder) { return !has_grown(holder).value_or(false); }),
      holders.end());
  Bytes held = 0;
  for (const Holder& holder : holders) held += weight_of(holder.targets);
  std::vector<Leak> parts;
  for (const Holder& holder : holders) {
    Leak& part = parts.emplace_back(whole);
    part.bytes = static_cast<Bytes>(static_cast<double>(whole.bytes) *
                                    share(weight_of(holder.targets), held));
    part.per_second *= share(weight_of(holder.targets), held);
    part.reach = Reach::kHeld;
    part.holder = holder;
    std::vector<Suspect::TrackGrowth>& shares = part.suspect.shares;
    std::stable_partition(shares.begin(), shares.end(), [&](const Suspect::TrackGrowth& of_track) {
      return std::ranges::count(holder.targets, of_track.track->stack, &Target::stack) > 0;
    });
  }
  return parts;
}

}  // namespace

std::vector<Leak> attribute(const History& history, const Suspect& suspect,
                            const std::deque<Paths>& searches,
                            const std::deque<Paths>& peak_searches) {
  Leak whole{&history.evidence,         suspect,           suspect.growth.bytes,
             suspect.growth.per_second, {suspect.process}, history.is_passing(suspect.process)};
  const bool is_batch_in_pool = suspect.is_pool && suspect.growth.trend == Trend::kRecurring;
  Vote best = is_batch_in_pool ? vote_on_garbage(suspect, searches) : best_vote(whole, searches);
  if (best.paths == nullptr) best = vote_of_peak(suspect, peak_searches);
  Conditions& conditions = whole.holder_conditions;
  if (!conditions.holds("a search sought its blocks", best.paths != nullptr)) return {whole};
  whole.search = &best.paths->search;
  conditions.note("that search ran after", Unit::kSeconds, best.paths->search.time);
  conditions.holds("it was complete, and sought enough of them", best.is_complete());
  conditions.note("bytes that it reached", Unit::kBytes, best.reached);
  conditions.note("bytes that it did not reach", Unit::kBytes, best.unreached);

  // As Python ends, it lets go of its variables, and what they held seems to be native code's.
  if (best.paths->search.outcome == SearchOutcome::kFailed) {
    std::erase_if(best.holders, [](const Holder& holder) {
      return holder.root().link == Link::kOutside && !is_operand(holder);
    });
  }
  whole.is_partly_reached = drop_stale_chains(best, history.evidence);
  const bool may_be_slices = suspect.may_be_pool() && !whole.is_in_divided_pool();
  Bytes voters = may_be_slices ? best.reached : best.decided();
  if (may_be_slices && suspect.is_pool && !is_batch_in_pool) {
    voters = voters_in_pool(best.holders);
    std::erase_if(best.holders, std::not_fn(can_enlarge_pool));
  }
  // Where most blocks are lost, a library's workspace is not their holder, and nor is an object
  // with a stale pointer to some of them.
  const bool is_mostly_lost =
      best.is_complete() && best.lost >= kAmpleTargets && best.unreached > best.reached;
  const Bytes beside = drop_bystanders(best, whole, may_be_slices, is_mostly_lost);
  if (suspect.growth.is_beside_a_buffer()) voters -= beside;
  drop_minor_holders(best, voters, whole);
  if (best.is_complete() && !may_be_slices)
    whole.share_unreached = share(best.unreached, best.decided());
  if (!best.holders.empty()) return split_among(std::move(best.holders), whole);

  whole.reach = Reach::kCutShort;
  if (best.is_complete()) {
    const bool is_unreached = conditions.at_least(
        "share that nothing reaches", Unit::kShare,
        share(best.unreached, best.decided() - (is_mostly_lost ? beside : 0)), kUnreachedShare);
    whole.reach = is_unreached ? Reach::kUnreached : Reach::kScattered;
  }
  return {whole};
}

}  // namespace memwhy
