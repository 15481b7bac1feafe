#include "analyze/leaks.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "analyze/attribution.h"
#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

std::deque<Paths> paths_of(const std::vector<Search>& searches) {
  std::deque<Paths> all;
  std::map<ProcessId, const Paths*> latest;
  for (const Search& search : searches) {
    if (search.is_census && !search.targets.empty()) continue;
    const Paths& paths = all.emplace_back(search, latest[search.process]);
    if (!search.hops.empty()) latest[search.process] = &paths;
  }
  return all;
}

bool only_lines_tell_apart(const Leak& one, const Leak& other) {
  if (!one.holder || !other.holder) return true;
  // Such a root has many holders behind it, which have no names.
  if (one.holder->object().link == Link::kManaged) return other.is_rooted_in(Link::kManaged);
  // Two workers may reach the same attribute by different routes.
  return one.suspect.process != other.suspect.process && one.holder->text != other.holder->text &&
         one.holder->object().label == other.holder->object().label;
}

void absorb(Leak& kept, const Leak& other) {
  // Short-lived processes follow one another, so their sizes do not add up.
  if (!kept.passes) {
    kept.bytes += other.bytes;
    kept.per_second += other.per_second;
  }
  kept.processes.insert(other.processes.begin(), other.processes.end());
  kept.suspect.shares.insert(kept.suspect.shares.end(), other.suspect.shares.begin(),
                             other.suspect.shares.end());
  if (kept.holder && other.holder && kept.holder->paths == other.holder->paths) {
    std::ranges::copy(other.holder->targets, std::back_inserter(kept.holder->targets));
  }
}

}  // namespace

double Leak::share_under(const std::function<bool(const Frame&)>& matches) const {
  Bytes under = 0;
  Bytes all = 0;
  for (const auto& [track, grew] : suspect.shares) {
    all += grew;
    if (std::ranges::any_of(evidence->frames_of(track->stack),
                            [&](const Frame* frame) { return matches(*frame); }))
      under += grew;
  }
  return share(under, all);
}

Leaks::Leaks(const History& history, Dismissals& dismissed)
    : history_(history),
      searches_(paths_of(history.evidence.searches)),
      peak_searches_(paths_of(history.evidence.peak_searches)) {
  std::vector<Leak> parts;
  for (const Suspect& suspect : find_suspects(history, GrowthCriteria{}.shortest, &dismissed))
    std::ranges::move(attribute(history, suspect, searches_, peak_searches_),
                      std::back_inserter(parts));
  std::ranges::stable_sort(parts, std::greater(), [](const Leak& leak) {
    return std::pair(leak.holder.has_value(), leak.bytes);
  });
  for (Leak& part : parts) {
    const auto kept =
        std::ranges::find_if(leaks_, [&](const Leak& leak) { return can_merge(leak, part); });
    if (kept != leaks_.end()) {
      absorb(*kept, part);
    } else {
      leaks_.push_back(std::move(part));
    }
  }
  for (Leak& leak : leaks_) {
    leak.size_when_full = size_when_full(leak);
    leak.is_being_made = leak.suspect.fills_up_to && is_being_made(leak.suspect);
    leak.culprit = find_culprit(leak);
  }
}

// By the last search that met it, only the library's function that allocated it had it.
bool Leaks::is_being_made(const Suspect& suspect) const {
  const StackId stack = suspect.largest().stack;
  const uint32_t caller = history_.sites.innermost_managed(stack);
  if (caller == Sites::kNone || is_users_code(history_.evidence.frames[caller])) return false;
  Seconds latest = 0;
  bool is_in_call = false;
  for (const auto* searches : {&history_.evidence.searches, &history_.evidence.peak_searches}) {
    for (const Search& search : *searches) {
      const auto target = std::ranges::find(search.targets, stack, &Target::stack);
      if (search.process != suspect.process || search.time < latest ||
          target == search.targets.end() || !target->hop)
        continue;
      latest = search.time;
      const Hop& root = *search.root_of(*target);
      is_in_call =
          root.link == Link::kFrame && root.label == history_.evidence.frames[caller].function;
    }
  }
  return is_in_call;
}

// If it has outgrown that size since the search, its items grow too.
std::optional<Bytes> Leaks::size_when_full(const Leak& leak) const {
  if (!leak.holder) return std::nullopt;
  const std::optional<int64_t> capacity = leak.holder->capacity();
  const int64_t length = leak.holder->object().length.value_or(0);
  if (!capacity || length == 0) return std::nullopt;
  Bytes at_search = 0;
  Bytes at_end = 0;
  for (const auto& [track, grew] : leak.suspect.shares) {
    at_search += track->after(history_.period_at(leak.holder->paths->search.time)).last;
    at_end += track->after(history_.period_at(leak.suspect.growth.end)).last;
  }
  constexpr double kSlack =
      1.5;  // For the noise of sampling, and for the time that a search takes.
  const double times_as_much = share(at_search, at_end) * share(*capacity, length);
  if (times_as_much * kSlack < 1) return std::nullopt;
  return static_cast<Bytes>(
      std::min(static_cast<double>(leak.bytes) * std::max(1.0, times_as_much), 0x1p60));
}

// It has no cause yet, as the rules need the whole leak.
Identity Leaks::identify(const Leak& leak) const {
  Identity identity{.is_on_device = leak.is_on_device()};
  if (leak.holder) identity.holder = leak.holder->text;
  if (const uint32_t site = history_.sites.site(leak.suspect.largest().stack); site != Sites::kNone)
    identity.site = history_.evidence.frames[site];
  return identity;
}

bool Leaks::can_merge(const Leak& kept, const Leak& other) const {
  // What has stopped does not add up with what goes on.
  if (kept.passes != other.passes || kept.suspect.growth.trend != other.suspect.growth.trend ||
      kept.suspect.fills_up_to.has_value() != other.suspect.fills_up_to.has_value())
    return false;
  if (std::ranges::any_of(frameworks(),
                          [&](const Framework* one) { return one->are_apart(kept, other); }))
    return false;
  Identity ours = identify(kept);
  if (only_lines_tell_apart(kept, other)) ours.holder.reset();
  return is_same(ours, identify(other), Across::kLines);
}

}  // namespace memwhy
