#include "analyze/growth/growth.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "analyze/growth/lifetimes.h"
#include "analyze/growth/teardown.h"

namespace memwhy {
namespace {

using namespace growth;  // NOLINT(google-build-using-namespace): this file is what they are for.

constexpr Seconds kAlways = -1e12;

double real(Bytes bytes) { return static_cast<double>(bytes); }

const Clocks& clocks_of(const GrowthCriteria& criteria) {
  static const Clocks kWallOnly;
  return criteria.clocks != nullptr ? *criteria.clocks : kWallOnly;
}

// One attempt to find a climb: among the bytes born in the last `share` of the series' births.
struct Attempt {
  std::optional<Growth> growth;
  Bytes shown = 0;  // Of the growth, without what is only inferred.
  Conditions conditions;

  [[nodiscard]] bool is_better_than(const Attempt& other) const {
    if (!growth || !other.growth)
      return growth || (!other.growth && conditions.went_further_than(other.conditions));
    return std::pair(growth->trend, shown) > std::pair(other.growth->trend, other.shown);
  }
};

class GrowthTest {
 public:
  // `with_ages` is the same series' lifetimes as its deaths show them, if it has any.
  GrowthTest(std::span<const Window> series, const Lifetimes& lifetimes, const Lifetimes* with_ages,
             const GrowthCriteria& criteria)
      : series_(series),
        lifetimes_(lifetimes),
        with_ages_(with_ages),
        criteria_(criteria),
        clocks_(clocks_of(criteria)),
        now_(series.back().end) {}

  // All the births, and then the last half of their time, the last quarter and so on, for a leak
  // that follows a long warm-up or begins late.
  [[nodiscard]] Attempt best(const Conditions& so_far) const {
    const std::span<const Cohort> all = lifetimes_.born_in(kAlways, now_);
    const Seconds last = all.empty() ? now_ : all.back().born;
    const Seconds whole = all.empty() ? 0 : last - all.front().born;
    Attempt best = attempt(kAlways, 1, whole, so_far);
    for (double share = 0.5; share * whole >= criteria_.shortest / 2; share /= 2) {
      Attempt next = attempt(last - share * whole, share, whole, so_far);
      if (next.is_better_than(best)) best = std::move(next);
    }
    return best;
  }

 private:
  static constexpr Seconds kInstant = 1e-6;

  [[nodiscard]] Attempt attempt(Seconds begin, double share, Seconds whole,
                                const Conditions& so_far) const {
    Attempt result{.conditions = so_far};
    Conditions& conditions = result.conditions;
    conditions.note("the stretch begins after", Unit::kSeconds, std::max(0.0, begin));
    const std::optional<Seconds> horizon = lifetimes_.horizon(begin);
    const Bytes survivors = horizon ? lifetimes_.bytes_born_in(begin, *horizon) : 0;
    if (!conditions.at_least("what outlived the lifetimes seen there", criteria_.unit, survivors,
                             std::max<Bytes>(1, criteria_.smallest)) ||
        !horizon)
      return result;
    const Climb climb(lifetimes_.born_in(begin, *horizon));
    if (!is_repeated(climb, conditions) || !stands_out(climb, conditions) ||
        (share < 0.5 && !keeps_speed(begin, share, share * whole, *horizon, conditions)))
      return result;

    Growth& found = result.growth.emplace();
    found.may_be_loading = may_be_loading(climb);
    const std::vector<Clock> clocks = clocks_for(climb, found.may_be_loading);
    if (has_stopped(climb, *horizon, clocks, conditions)) {
      found.trend = Trend::kLevelledOff;
    } else if (const bool is_fatal = was_fatal(survivors, conditions);
               !is_fatal && slows(climb, clocks, conditions)) {
      found.trend = Trend::kSlowing;
    } else {
      const bool is_shown = lasts(climb, found.may_be_loading, conditions) &&
                            (is_fatal || !is_set_up(climb, *horizon, conditions));
      found.trend = is_shown ? Trend::kGrows : Trend::kUndecided;
    }
    if (climb.length() < criteria_.shortest && found.trend != Trend::kUndecided) {
      result.growth.reset();
      return result;
    }
    measure(climb, begin, *horizon, found);
    result.shown = climb.bytes();
    return result;
  }

  // Uneven waits between like pieces of work can crowd their births into a few slices of time.
  [[nodiscard]] bool is_repeated(const Climb& climb, Conditions& conditions) const {
    const size_t slices = std::max(climb.slices_with_births(Clock::kWall, clocks_),
                                   climb.slices_with_births(Clock::kWork, clocks_));
    return conditions.at_least("tenths of its time in which they were born", Unit::kCount, slices,
                               criteria_.several) &&
           conditions.at_least("the same without one-offs", criteria_.unit, climb.bytes(),
                               criteria_.smallest) &&
           conditions.at_least(
               "time from the first to the last", Unit::kSeconds, climb.length(),
               criteria_.shortest == kShortest ? kShortestToNote : criteria_.shortest) &&
           conditions.at_most("longest gap", Unit::kSeconds, climb.gaps(Clock::kWall, clocks_)[0],
                              kLongestGap * climb.length());
  }

  // The floor is judged although the blocks have ages, so none of them survived.
  [[nodiscard]] bool is_replaced() const {
    return with_ages_ != nullptr && with_ages_ != &lifetimes_;
  }

  [[nodiscard]] bool has_evicted(const Climb& climb) const {
    return with_ages_ != nullptr &&
           real(with_ages_->bytes_freed(climb.first(), climb.length() / 4)) >=
               kEvicted * real(climb.bytes());
  }

  // Without ages, the lowest points of any swings look like survivors, but there are only a few.
  [[nodiscard]] bool stands_out(const Climb& climb, Conditions& conditions) const {
    if (&lifetimes_ == with_ages_) return true;
    // The size of a window of recent items drifts with the traffic.
    if (has_evicted(climb) &&
        !conditions.at_least("its share of what turns over", Unit::kShare,
                             real(climb.bytes()) / real(std::max<Bytes>(1, series_.back().low)),
                             kShareOfWindow))
      return false;
    Bytes swing = 0;
    for (const Window& window : series_) {
      if (window.end >= climb.begin() && window.end <= climb.end())
        swing = std::max(swing, window.low - lifetimes_.bytes_born_in(kAlways, window.end));
    }
    return conditions.holds("it stands out from the swings",
                            climb.bytes() >= 2 * swing || (climb.births() >= kBirthsUnderSwings));
  }

  [[nodiscard]] bool keeps_speed(Seconds begin, double share, Seconds length, Seconds horizon,
                                 Conditions& conditions) const {
    const double before = real(lifetimes_.bytes_born_in(begin - length, begin)) / length;
    const double now =
        real(lifetimes_.bytes_born_in(begin, horizon)) / std::min(length, horizon - begin);
    return conditions.holds("it is more than the end of a curve that levels off",
                            now >= (share < 0.25 ? kOnset : kKeptSpeed) * before);
  }

  [[nodiscard]] bool takes_steps(const Climb& climb) const {
    return clocks_.between(Clock::kSteps, climb.first(), climb.last()) >= 2;
  }

  [[nodiscard]] bool may_be_loading(const Climb& climb) const {
    return !takes_steps(climb) && !criteria_.serves_requests &&
           clocks_.share_awake(climb.first(), climb.last()) >= kBusy;
  }

  // A busy loop that is followed by a little sleep may go on. A server that loads its model and
  // then waits will not.
  [[nodiscard]] std::vector<Clock> clocks_for(const Climb& climb, bool may_be_loading) const {
    std::vector<Clock> clocks{Clock::kWall};
    const bool has_loaded =
        may_be_loading && now_ - climb.last() > kIdleAfterLoading * climb.length();
    if (clocks_.knows_work() && !has_loaded) clocks.push_back(Clock::kWork);
    if (takes_steps(climb)) clocks.push_back(Clock::kSteps);
    return clocks;
  }

  // A longer pause than this is no part of the climb.
  [[nodiscard]] double longest_pause(const Climb& climb, Clock clock) const {
    return std::max(kPause * clocks_.between(clock, climb.first(), climb.last()),
                    kPauseInGaps * climb.gaps(clock, clocks_)[1]);
  }

  [[nodiscard]] bool has_paused(const Climb& climb, Seconds from, Seconds until, Clock clock,
                                Conditions& conditions) const {
    const double pause = std::max(0.0, clocks_.between(clock, from, until));
    const double allowed = longest_pause(climb, clock);
    switch (clock) {
      case Clock::kWall:
        return !conditions.at_most("pause since the last", Unit::kSeconds, pause,
                                   std::max(allowed, criteria_.shortest / 2));
      case Clock::kWork: {
        const double length = clocks_.between(clock, climb.first(), climb.last());
        const double idle =
            may_be_loading(climb) ? 0 : kIdle * length / climb.length() * (until - from);
        return !conditions.at_most("or the processor time used in it", Unit::kSeconds, pause,
                                   std::max(allowed, idle));
      }
      default: return !conditions.at_most("or the steps taken in it", Unit::kCount, pause, allowed);
    }
  }

  // What was freed at a good age after the climb. Without ages, new bytes at a level stand in.
  [[nodiscard]] Bytes evicted_after(const Climb& climb) const {
    if (with_ages_ != nullptr) return with_ages_->bytes_freed(climb.last(), climb.length() / 4);
    Bytes fresh = 0;
    for (const Window& window : series_) fresh += window.end > climb.end() ? window.fresh : 0;
    return clocks_.knows_work() ? 0 : fresh;
  }

  // It has evicted a good part of its contents since it last grew. Where that is judged by the
  // floor, whose last rises may be noise, it is enough that the level has lately fallen far behind.
  [[nodiscard]] bool is_full(const Climb& climb, Seconds horizon) const {
    const double enough = kEvicted * real(climb.bytes());
    const Seconds lately =
        std::max(kEvicted * climb.length(), kPauseInGaps * climb.gaps(Clock::kWall, clocks_)[1]);
    if (real(evicted_after(climb)) >= enough && horizon - climb.last() > lately) return true;
    if (!is_replaced()) return false;
    const auto before = std::find_if(series_.rbegin(), series_.rend(), [&](const Window& window) {
      return window.end < now_ - std::max(lately, kPause * climb.length());
    });
    return before != series_.rend() &&
           real(with_ages_->bytes_freed(before->end, climb.length() / 4)) >= enough &&
           real(series_.back().last - before->last) <
               climb.per_second() * (now_ - before->end) / kWarmUp;
  }

  [[nodiscard]] Seconds end_of_young_births(const Climb& climb, Seconds horizon) const {
    const auto young = lifetimes_.born_in(horizon, now_);
    Bytes later = 0;
    for (auto cohort = young.rbegin(); cohort != young.rend(); ++cohort) {
      later += cohort->bytes;
      if (real(later) > kStrayFrees * real(climb.bytes())) return cohort->born;
    }
    return horizon;
  }

  [[nodiscard]] bool has_stopped(const Climb& climb, Seconds horizon,
                                 const std::vector<Clock>& clocks, Conditions& conditions) const {
    if (!conditions.holds("it has not gone on to replace its contents", !is_full(climb, horizon)))
      return true;
    // The last reading of a process that ended may hold the first work of its exit.
    const Seconds before_exit = criteria_.ended ? series_[series_.size() - 2].end : now_;
    Seconds from = climb.last();
    Seconds until = before_exit - criteria_.unseen_teardown;
    // Bytes that are too young to judge may continue the climb, but only while they are being born.
    if (const Seconds latest = end_of_young_births(climb, horizon);
        until - latest > horizon - from) {
      from = latest;
    } else {
      until = std::min(until, horizon);
    }
    return std::ranges::all_of(
        clocks, [&](Clock clock) { return has_paused(climb, from, until, clock, conditions); });
  }

  // One or two large births before it are weights or the like, and no curve.
  [[nodiscard]] bool follows_faster_curve(const Climb& climb) const {
    const auto earlier =
        lifetimes_.born_in(climb.begin() - climb.length(), climb.begin() - kInstant);
    if (earlier.size() < kSeveral) return false;
    std::vector<Bytes> sizes;
    for (const Cohort& cohort : earlier) sizes.push_back(cohort.bytes);
    std::ranges::sort(sizes);
    const Seconds time =
        climb.follows_warm_up() ? climb.begin() - earlier.front().born : climb.length();
    return kKeptSpeed * real(std::reduce(sizes.begin(), sizes.end() - 2)) >
           climb.per_second() * time;
  }

  [[nodiscard]] size_t readings_in(const Climb& climb) const {
    return std::ranges::count_if(series_, [&](const Window& window) {
      return window.end > climb.begin() && window.end <= climb.end();
    });
  }

  [[nodiscard]] bool was_fatal(Bytes survivors, Conditions& conditions) const {
    if (!criteria_.fatal || survivors < *criteria_.fatal) return false;
    conditions.note("the job ran out of memory while it had", Unit::kBytes, survivors);
    return true;
  }

  // After a faster start, it may be the tail of that curve, and so it must be nearly even.
  [[nodiscard]] bool slows(const Climb& climb, std::vector<Clock> clocks,
                           Conditions& conditions) const {
    const bool follows_faster = !criteria_.is_copied && follows_faster_curve(climb);
    const auto is_regular = [&](Clock clock) {
      const std::vector<double> gaps = climb.gaps(clock, clocks_);
      return gaps[0] <= kLikeGaps * gaps[2];
    };
    if (follows_faster &&
        !conditions.holds(
            "its births are too many or too regular to be even by chance",
            climb.births() >= std::min(kBirthsAfterWarmUp, readings_in(climb) / 3 * 2) ||
                std::ranges::any_of(clocks, is_regular)))
      return true;
    // On a machine that has become busy, the whole job slows down.
    if (clocks_.knows_work()) clocks.push_back(Clock::kOwn);
    double fastest = 0;
    for (const Clock clock : clocks) {
      const auto [first, middle, last] = climb.thirds(clock, clocks_);
      // A table that is copied to extend it slows down too, as each copy takes longer.
      const bool falls = !is_replaced() && real(middle) < kKeptSpeed * real(first) &&
                         real(last) < kKeptSpeed * real(middle);
      const Bytes earlier =
          follows_faster ? (first + middle) / 2
          : falls        ? first
                  : std::max(std::min(first, middle), static_cast<Bytes>(real(first) / kWarmUp));
      fastest = std::max(fastest, last >= earlier ? 1 : real(last) / real(earlier));
    }
    return !conditions.at_least("its last third against the others", Unit::kShare, fastest,
                                follows_faster ? kKeptSpeed : kSlowing);
  }

  [[nodiscard]] Seconds life() const { return now_ - criteria_.born - criteria_.importing; }

  [[nodiscard]] bool lasts(const Climb& climb, bool may_be_loading, Conditions& conditions) const {
    Seconds needed =
        may_be_loading ? kLoadingShare * life() : std::min(kLeastShare * life(), kAlwaysEnough);
    if (criteria_.urgent && climb.bytes() >= *criteria_.urgent)
      needed = std::min(needed, kLoadingIfUrgent);
    return conditions.at_least(may_be_loading ? "its length, as it may be loading" : "its length",
                               Unit::kSeconds, climb.length(),
                               std::max(needed, criteria_.shortest));
  }

  // The first step fills pools and makes the optimizer's state, and a short job may end soon after.
  [[nodiscard]] bool is_set_up(const Climb& climb, Seconds horizon, Conditions& conditions) const {
    return clocks_.steps(horizon) >= 2 &&
           !conditions.holds("it went on after the first step", clocks_.steps(climb.last()) >= 1);
  }

  // A floor shows what a reading has gained only at the next.
  [[nodiscard]] Bytes gained_at_last(double per_second) const {
    if (&lifetimes_ == with_ages_) return 0;
    const Seconds length = now_ - series_[series_.size() - 2].end;
    return std::clamp<Bytes>(series_.back().last - series_.back().low, 0,
                             static_cast<Bytes>(per_second * length));
  }

  // The same climb may go on under the warm-up before it, and among the bytes too young to judge.
  void measure(const Climb& climb, Seconds begin, Seconds horizon, Growth& found) const {
    found.per_second = climb.per_second();
    const auto hidden_in = [&](Seconds from, Seconds to) {
      double expected = found.per_second * std::max(0.0, to - from);
      // Steps take longer while the machine is busy with something else.
      if (const double steps = clocks_.between(Clock::kSteps, from, to);
          steps >= 2 && takes_steps(climb))
        expected =
            std::min(expected, (steps + 1) * real(climb.bytes()) /
                                   clocks_.between(Clock::kSteps, climb.first(), climb.last()));
      return std::min(lifetimes_.bytes_born_in(from, to), static_cast<Bytes>(expected));
    };
    const Seconds lead = longest_pause(climb, Clock::kWall);
    const std::span<const Cohort> earlier = lifetimes_.born_in(kAlways, climb.begin() - kInstant);
    const bool was_under_way = !earlier.empty() && (climb.follows_warm_up() || begin > kAlways) &&
                               climb.first() - earlier.back().born < lead;
    const bool goes_on = found.trend >= Trend::kSlowing;
    found.bytes =
        climb.bytes() +
        (was_under_way ? hidden_in(earlier.front().born - kInstant, earlier.back().born) : 0) +
        (goes_on ? hidden_in(horizon, now_) + gained_at_last(found.per_second) : 0);
    found.begin = climb.begin();
    found.end = goes_on ? now_ : climb.last();
    found.jumps =
        climb.jumps((climb.end() - climb.begin()) / static_cast<double>(readings_in(climb)));
    found.has_evicted = has_evicted(climb);
    found.is_replaced = is_replaced();
    found.share_of_life = climb.length() / std::max(climb.length(), life());
  }

  std::span<const Window> series_;
  const Lifetimes& lifetimes_;
  const Lifetimes* with_ages_;
  const GrowthCriteria& criteria_;
  const Clocks& clocks_;
  Seconds now_;
};

// A large table that is copied to extend it is seldom read without its copy, so its floor rises in
// a few chance steps. Its highest rises evenly, and this scales that down to the table alone.
// Empty unless the series swung between one copy and two or three while it doubled twice, and the
// blocks that it had at half its size have gone.
Series without_copies(std::span<const Window> series, const Lifetimes& lifetimes) {
  const Bytes top = std::ranges::max(series, {}, &Window::high).high;
  Series table;
  Bytes highest = 0;
  double earlier = 1;  // The lowest share of its highest, in each doubling.
  double later = 1;
  Seconds at_half = 0;
  for (const Window& window : series) {
    highest = std::max(highest, window.high);
    table.push_back({window.end, highest, highest});
    if (highest <= top / 2) at_half = window.end;
    double& share = highest > top / 2 ? later : earlier;
    if (highest > top / 4) share = std::min(share, real(window.low) / real(highest));
  }
  if (std::min(earlier, later) < kLeastOfCopies || std::max(earlier, later) > kMostOfCopies ||
      real(lifetimes.bytes_born_in(kAlways, at_half)) > later * real(top) / 4)
    return {};
  for (Window& window : table)
    window.low = window.high = window.last = static_cast<Bytes>(later * real(window.last));
  return table;
}

}  // namespace

std::optional<Growth> find_climb(std::span<const Window> series, std::span<const Freed> deaths,
                                 const GrowthCriteria& criteria, Conditions* conditions) {
  series = before_teardown(series, criteria, kLoadingShare);
  Attempt best;
  if (best.conditions.at_least("readings before teardown", Unit::kCount, series.size(), kSeveral)) {
    const Conditions so_far = best.conditions;
    std::optional<Lifetimes> with_ages;
    if (!deaths.empty()) {
      with_ages.emplace(series, deaths, clocks_of(criteria));
      best = GrowthTest(series, *with_ages, &*with_ages, criteria).best(so_far);
    }
    // A queue that falls behind and a buffer that is copied to extend it have no old blocks. Their
    // floor rises all the same.
    const auto try_floor_of = [&](std::span<const Window> levels, bool is_copied) {
      if (levels.empty() || (best.growth && best.growth->trend == Trend::kGrows)) return;
      const Lifetimes floor(levels, {}, clocks_of(criteria));
      GrowthCriteria own = criteria;
      own.is_copied = is_copied;
      Attempt by_floor =
          GrowthTest(levels, floor, with_ages ? &*with_ages : nullptr, own).best(so_far);
      if (by_floor.is_better_than(best)) best = std::move(by_floor);
    };
    if (with_ages) try_floor_of(without_copies(series, *with_ages), true);
    try_floor_of(series, false);
  }
  if (conditions != nullptr) *conditions = std::move(best.conditions);
  return best.growth;
}

std::optional<Growth> find_growth(std::span<const Window> series, const GrowthCriteria& criteria,
                                  Conditions* conditions) {
  const std::optional<Growth> climb = find_climb(series, {}, criteria, conditions);
  return climb && climb->trend == Trend::kGrows ? climb : std::nullopt;
}

std::optional<Growth> find_released_growth(std::span<const Window> series,
                                           std::span<const Freed> deaths,
                                           const GrowthCriteria& criteria, Conditions* conditions) {
  if (series.empty()) return std::nullopt;
  const size_t top = last_top(series, 0);
  const auto is_low = [&](const Window& window) { return window.high < series[top].low / 2; };
  const auto released = std::ranges::find_if(series.subspan(top), is_low);
  // What climbs again is a buffer that is reset.
  if (released == series.end() || !std::all_of(released, series.end(), is_low)) return std::nullopt;
  auto climb = find_climb(series.first(top + 1), deaths, criteria, conditions);
  const Seconds life = series.back().end - criteria.born - criteria.importing;
  if (!climb || climb->end - climb->begin < kLeastShareIfReleased * life) return std::nullopt;
  climb->trend = Trend::kReleased;
  return climb;
}

}  // namespace memwhy
