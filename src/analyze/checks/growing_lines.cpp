// Lines whose live memory keeps growing, with their holders and causes.

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "analyze/causes/rule.h"
#include "analyze/checks/checks.h"
#include "analyze/identity.h"
#include "analyze/known_faults.h"
#include "analyze/leaks.h"
#include "analyze/pace.h"

namespace memwhy {
namespace {

bool is_unbounded(const Leak& leak, Cause cause, Conditions& conditions) {
  return conditions.holds("its process is not short-lived", !leak.passes) &&
         conditions.holds("it is still growing", !leak.suspect.has_stopped()) &&
         conditions.holds("that can be decided", cause != cause::kUndecided) &&
         conditions.holds("it is more than one call that takes long", !leak.is_being_made) &&
         conditions.holds("nothing is known to stop it below the limit", !leak.fits());
}

// What memwhy knows, or cannot know, of where a container will stop.
std::string remark_on_bound(const Leak& leak, Cause cause) {
  if (leak.size_when_full)
    return fmt::format(" Its bound of {} items would take about {}{}.",
                       count_text(leak.holder->capacity().value_or(0)),
                       size_text(*leak.size_when_full),
                       leak.has_far_bound_of_library() ? "" : ", which does not fit");
  if (cause.is_waste() || cause == cause::kRetention || cause == cause::kNativeLeak ||
      !leak.holder || !leak.holder->object().length || leak.suspect.growth.has_evicted)
    return "";
  if (leak.suspect.growth.may_be_loading)
    return " If this loop loads data or fills a buffer, it had not finished: that cannot yet be "
           "told from a leak.";
  return " If your code gives it a bound, that was not reached: a buffer before its first eviction "
         "cannot yet be told from a leak.";
}

std::vector<std::pair<StackId, Bytes>> shares_of(const Leak& leak) {
  double all = 0;
  for (const Suspect::TrackGrowth& share : leak.suspect.shares)
    all += static_cast<double>(share.grew);
  std::vector<std::pair<StackId, Bytes>> shares;
  shares.reserve(leak.suspect.shares.size());
  for (const auto& [track, grew] : leak.suspect.shares)
    shares.emplace_back(track->stack, std::llround(static_cast<double>(grew) / all *
                                                   static_cast<double>(leak.bytes)));
  return shares;
}

// `shares` are the leak's, in bytes of the finding.
std::vector<Member> members_of(const Leak& leak,
                               const std::vector<std::pair<StackId, Bytes>>& shares) {
  std::map<std::pair<ProcessId, DeviceId>, Bytes> sums;
  for (size_t at = 0; at < shares.size(); ++at) {
    const Track& track = *leak.suspect.shares[at].track;
    sums[{track.process, track.device}] += shares[at].second;
  }
  std::vector<Member> members;
  members.reserve(sums.size());
  for (const auto& [key, bytes] : sums)
    members.push_back(
        {leak.evidence->run.host, leak.evidence->processes[key.first], key.second, bytes});
  return members;
}

Part part_of(BlockKind kind) {
  switch (kind) {
    case BlockKind::kSmallObject:
    case BlockKind::kUnsampledArena: return Part::kPythonArenas;
    case BlockKind::kAnonymousMapping: return Part::kOtherMappings;
    case BlockKind::kSharedMapping:
    case BlockKind::kUnmappedFile: return Part::kShared;
    default: return Part::kLive;
  }
}

bool is_from_one_line(const Suspect& suspect, const History& history) {
  const uint32_t site = history.sites.site(suspect.largest().stack);
  Bytes all = 0;
  Bytes its = 0;
  for (const auto& [track, grew] : suspect.shares) {
    all += grew;
    if (history.sites.site(track->stack) == site) its += grew;
  }
  return its >= all / 10 * 9;
}

Finding finding_for(const Leak& leak, const History& history) {
  const auto shares = shares_of(leak);
  Reasons reasons{.detection = leak.suspect.conditions, .holder = leak.holder_conditions};
  Finding finding{explain_leak(leak, reasons), leak.bytes, leak.per_second,
                  leak.suspect.growth.jumps};
  finding.reasons = std::move(reasons);
  if (leak.suspect.has_stopped()) {
    finding.per_second = 0;
    finding.jumps.reset();
  }
  if (finding.jumps)
    finding.jumps->size = static_cast<Bytes>(leak.per_second * finding.jumps->period);
  finding.is_unbounded = is_unbounded(leak, finding.explanation.cause, finding.reasons.severity);
  finding.may_be_loading = leak.suspect.growth.may_be_loading;
  if (finding.is_unbounded && finding.explanation.may_have_bound &&
      (!finding.explanation.blames_package || leak.size_when_full))
    finding.explanation.evidence += remark_on_bound(leak, finding.explanation.cause);
  finding.began = leak.suspect.growth.begin;
  if (finding.per_second > 0) {
    finding.pace = find_pace(history, leak);
    finding.shares = shares;
    for (size_t at = 0; at < shares.size() && !leak.is_on_device(); ++at)
      finding.parts[part_of(leak.suspect.shares[at].track->kind)] += shares[at].second;
  }
  locate(finding, history, telling_track(leak, finding.explanation.known));
  finding.members = members_of(leak, shares);
  for (const Member& member : finding.members) {
    if (member.device != kHost) finding.devices.insert(member.device);
  }
  for (const ProcessId process : leak.processes)
    finding.pids.insert(history.evidence.processes[process].pid);
  name_holder(leak, finding);
  name_culprit(leak, finding);
  if (leak.suspect.hides_its_line()) locate_filler(finding, history, leak.suspect);
  if (leak.suspect.is_spread && !is_from_one_line(leak.suspect, history))
    finding.explanation.evidence +=
        " They come from many lines, of which this is only the largest.";
  if (leak.passes)
    finding.explanation.evidence += " It is given back when this short-lived process ends.";
  return finding;
}

// What the job itself frees in batches is its own affair. Of the collector's batches a few objects
// reach its next generation each time, and they are a part of the same garbage.
bool is_worth_reporting(const Leak& leak, const Leaks& leaks) {
  const bool is_garbage = leak.is_rooted_in(Link::kGarbage);
  if (leak.suspect.growth.trend == Trend::kRecurring) return is_garbage;
  return !is_garbage || std::ranges::none_of(leaks.all(), [&](const Leak& batch) {
    return batch.suspect.growth.trend == Trend::kRecurring && batch.is_rooted_in(Link::kGarbage) &&
           batch.suspect.process == leak.suspect.process && batch.bytes > leak.bytes;
  });
}

// A cache has no holder by which its lines could have been merged, or one for each of its parts.
bool are_parts_of_one_cache(const Finding& one, const Finding& other) {
  const KnownFault* known = one.explanation.known;
  const bool is_known_by_stacks = known != nullptr && !known->frames.empty();
  if ((one.explanation.cause != cause::kCache && !is_known_by_stacks) || one.per_second <= 0 ||
      one.pids != other.pids)
    return false;
  Identity ours = identity_of(one);
  Identity theirs = identity_of(other);
  if (!one.holder && !other.holder) {
    // Any line may fill it.
    ours.site.reset();
    theirs.site.reset();
  } else if (known != nullptr) {
    ours.holder.reset();
  } else {
    return false;
  }
  return theirs.cause == ours.cause && is_same(ours, theirs, Across::kCacheParts);
}

// Objects that were lost are told apart by their classes, which the report does not show.
bool read_alike(const Finding& one, const Finding& other) {
  return one.explanation.cause == cause::kNativeLeak && one.is_unbounded &&
         one.pids == other.pids && !one.holder && !other.holder &&
         other.explanation.cause == cause::kNativeLeak &&
         one.explanation.known == other.explanation.known && one.site == other.site &&
         one.culprit && other.culprit && one.culprit->package.name == other.culprit->package.name;
}

Bytes least_problem(const Finding& finding, Bytes material, Bytes peak) {
  const KnownFault* known = finding.explanation.known;
  if (known == nullptr) return material;
  // Any job with varying shapes puts a little in such a cache, and it cannot grow for ever.
  constexpr Bytes kPartsOfPeak = 32;
  if (known->kind == KnownFault::Kind::kBounded) material = std::max(material, peak / kPartsOfPeak);
  // One long trace, such as Keras' first, looks like steady growth while it lasts.
  constexpr Seconds kLongestWarmUp = 15;
  const bool is_brief = static_cast<double>(finding.bytes) <= finding.per_second * kLongestWarmUp;
  return is_brief ? std::max(material, known->warm_up) : material;
}

}  // namespace

void check_growing_lines(const History& history, Findings& findings, Dismissals& dismissed) {
  const Leaks leaks(history, dismissed);
  Findings lines;
  Bytes unbounded = 0;
  Bytes largest = 0;
  for (const Leak& leak : leaks.all()) {
    if (!is_worth_reporting(leak, leaks)) continue;
    if (!lines.emplace_back(finding_for(leak, history)).is_unbounded) continue;
    unbounded += leak.bytes;
    largest = std::max(largest, leak.bytes);
  }
  // Many small leaks can kill a job as well as one large one.
  const Bytes material =
      largest < kMaterial && unbounded >= 2 * kMaterial ? largest / 2 : kMaterial;
  const Bytes peak = history.highest_ledger().total();
  for (Finding& finding : lines) {
    const auto same = std::ranges::find_if(findings, [&](const Finding& other) {
      return are_parts_of_one_cache(other, finding) || read_alike(other, finding);
    });
    if (same == findings.end() || !finding.is_unbounded) {
      finding.is_problem = finding.is_unbounded && finding.reasons.severity.at_least(
                                                       "size", Unit::kBytes, finding.bytes,
                                                       least_problem(finding, material, peak));
      findings.push_back(std::move(finding));
    } else {
      if (finding.bytes > same->bytes) std::swap(*same, finding);  // The larger gives the line.
      same->absorb(finding);
      same->is_problem =
          same->reasons.severity.at_least("size with its other parts", Unit::kBytes, same->bytes,
                                          least_problem(finding, material, peak));
    }
  }
}

}  // namespace memwhy
