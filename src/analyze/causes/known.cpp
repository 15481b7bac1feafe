#include "analyze/causes/known.h"

#include <algorithm>
#include <array>

#include "analyze/causes/rule.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

using Kind = KnownFault::Kind;

// A container of a few items is only the latest model's, and a way into the library.
bool has_growing_container(const Leak& leak) {
  constexpr int64_t kFewestItems = 5;
  return leak.holder && leak.holder->object().length >= kFewestItems && !leak.holder->is_doubtful();
}

// A pool keeps its regions, and they are large. With the pool turned off, the same library's
// blocks come and go.
bool may_be_regions(const Track& track) {
  if (track.kind == BlockKind::kAnonymousMapping) return true;
  const auto is_large = [](const Track::Change& change) {
    return change.usage->reserved >= kMiB * change.usage->blocks;
  };
  const auto reserved = [](const Track::Change& change) { return change.usage->reserved; };
  const auto highest = std::ranges::max_element(track.changes, {}, reserved);
  return std::ranges::is_sorted(track.changes.begin(), highest, {}, reserved) &&
         std::ranges::all_of(track.changes, is_large);
}

double share_on_stacks(const KnownFault& fault, const Leak& leak) {
  Bytes all = 1;
  Bytes matching = 0;
  for (const auto& [track, grew] : leak.suspect.shares) {
    all += grew;
    if (fault.matches(leak.evidence->frames_of(track->stack)) &&
        (fault.kind != Kind::kPool || may_be_regions(*track)))
      matching += grew;
  }
  return static_cast<double>(matching) / static_cast<double>(all);
}

bool has_its_holder(const KnownFault& fault, const Leak& leak) {
  if (!leak.holder) return false;
  const Holder& holder = *leak.holder;
  std::vector<const Hop*> path;
  for (const uint32_t at : holder.paths->path_to(holder.hop))
    path.push_back(&holder.paths->search.hops[at]);
  if (fault.is_held_by(holder.text, path)) return true;
  // The items of a container are the job's affair, and the parts of any other object are not.
  const auto is_its = [&](const Hop& hop) { return fault.is_held_by("", std::array{&hop}); };
  return !holder.object().length && holder.share_through(is_its) >= kMost;
}

// Objects that a package never releases can come from any line.
bool may_have_lost_them(const KnownFault& fault, const Leak& leak, Cause shown) {
  const std::optional<Package> package =
      find_package(*leak.evidence, leak.process(), fault.package);
  if (shown != cause::kNativeLeak || !package || !is_in_values(leak)) return false;
  if (leak.culprit && leak.culprit->package.name == package->name) return true;
  return (!leak.culprit || leak.culprit->is_guess) &&
         std::ranges::count(suspected_extensions(leak), package->name, &Package::name) > 0;
}

// From outside there are no stacks, and only the holder can show a fault.
bool goes_by_stacks(const KnownFault& fault, const Leak& leak) {
  return !fault.frames.empty() && (fault.holders.empty() || leak.process().probed);
}

// A search cannot tell a library's cache from its other contents, and it can miss a native
// pointer. It is not mistaken about garbage, graphs or views, or that something holds the blocks.
bool agrees(const KnownFault& fault, Cause shown) {
  const auto is_kept = [](Cause cause) {
    return cause == cause::kCache || cause == cause::kHeld || cause == cause::kUnknown;
  };
  // What a complete search does not reach in a pool is idle.
  if (fault.cause == cause::kRetention) return shown == cause::kNativeLeak;
  return shown == fault.cause || shown == cause::kUnknown ||
         (is_kept(fault.cause) && (is_kept(shown) || shown == cause::kNativeLeak));
}

// `share` is that of the leak's growth whose stacks match.
bool applies(const KnownFault& fault, const Leak& leak, double share, const Explanation& shown,
             Conditions& conditions) {
  if (leak.is_in_divided_pool() && (fault.kind == Kind::kPool || leak.is_rooted_in(Link::kIdle))) {
    return conditions.holds("it is the idle part of this pool",
                            fault.kind == Kind::kPool && fault.cause != cause::kRetention &&
                                leak.is_rooted_in(Link::kIdle) && share >= fault.share);
  }
  const bool is_in_library = leak.culprit && leak.culprit->is_holder;
  const bool is_the_jobs =
      (has_growing_container(leak) && !is_in_library && !leak.is_rooted_in(Link::kOutside) &&
       !leak.is_rooted_in(Link::kVariable)) ||
      (fault.kind == Kind::kPool && leak.holder && leak.suspect.is_pool);
  return conditions.holds("an affected version is installed",
                          fault.is_installed(*leak.evidence, leak.process())) &&
         (!goes_by_stacks(fault, leak) || conditions.at_least("share allocated under its frames",
                                                              Unit::kShare, share, fault.share)) &&
         (fault.holders.empty()
              ? conditions.holds("no container of the job's accounts for it", !is_the_jobs) &&
                    conditions.holds("it is in the host's memory", !leak.is_on_device())
              : conditions.holds("it has the fault's holder", has_its_holder(fault, leak))) &&
         (fault.kind != Kind::kReferences ||
          conditions.holds("the package may have lost them",
                           may_have_lost_them(fault, leak, shown.cause))) &&
         conditions.holds("the search's answer allows its cause", agrees(fault, shown.cause));
}

Explanation explain(const KnownFault& fault, const Leak& leak, const Explanation& shown) {
  const bool is_shown = shown.cause == fault.cause;
  Explanation found{fault.cause, Variant(fault.name), fault.title, fault.mechanism,
                    fault.advice_for(leak.process())};
  if (leak.is_rooted_in(Link::kIdle)) {
    found.cause = cause::kRetention;
    found.title = "freed but kept " + fault.title;
    found.evidence = shown.evidence + ' ' + fault.mechanism;
  } else if (fault.kind == Kind::kPool && fault.cause != cause::kRetention) {
    found.evidence += " memwhy could not see which of its bytes are in use.";
  } else if (fault.title.empty()) {
    found.title = is_shown ? shown.title : "in a known fault of " + fault.package;
    if (is_shown) found.evidence = shown.evidence + ' ' + fault.mechanism;
  }
  // Any of a library's objects may point at its global cache.
  found.blames_holder =
      shown.blames_holder && (fault.kind == Kind::kPool || !fault.holders.empty() ||
                              fault.title.empty() || has_growing_container(leak) ||
                              (fault.cause == cause::kHeld && leak.is_rooted_in(Link::kFrame)) ||
                              (leak.culprit && leak.culprit->package.name == fault.package));
  found.blames_package = true;
  found.is_guess = (fault.kind == Kind::kReferences && (!leak.culprit || leak.culprit->is_guess)) ||
                   fault.cause == cause::kRetention ||
                   (!fault.frames.empty() && !goes_by_stacks(fault, leak)) ||
                   (shown.cause == cause::kUnknown && fault.cause != cause::kCache);
  found.known = &fault;
  return found;
}

}  // namespace

Explanation with_known_fault(const Leak& leak, Explanation shown,
                             std::vector<RuleResult>& results) {
  for (const KnownFault& fault : known_faults()) {
    const double share = goes_by_stacks(fault, leak) ? share_on_stacks(fault, leak) : 0;
    const bool is_about_it = goes_by_stacks(fault, leak) ? share > 0 : has_its_holder(fault, leak);
    if (!is_about_it) continue;
    RuleResult& result = results.emplace_back(RuleResult{fault.name});
    result.applies = applies(fault, leak, share, shown, result.conditions);
    if (result.applies) return explain(fault, leak, shown);
  }
  return shown;
}

const KnownFault* pool_of(const History& history, ProcessId process, StackId stack) {
  const auto has_other_blocks = [&](const Track& track) {
    return track.process == process && track.stack == stack && !may_be_regions(track);
  };
  for (const KnownFault& fault : known_faults()) {
    if (fault.kind == Kind::kPool && fault.cause != cause::kRetention &&
        fault.matches(history.evidence.frames_of(stack)) &&
        std::ranges::none_of(history.tracks(), has_other_blocks))
      return &fault;
  }
  return nullptr;
}

}  // namespace memwhy
