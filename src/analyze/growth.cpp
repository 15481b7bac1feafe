#include "analyze/growth.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace memwhy {
namespace {

constexpr double kLeastShareOfLife = 0.15;
constexpr double kLeastShareIfReleased = 0.3;
constexpr double kLargestBurst = 0.4;
constexpr double kLongestGap = 0.55;
constexpr double kLeastInFirstHalf = 0.2;
constexpr double kLeastInSecondHalf = 0.3;
constexpr double kLeastInSecondHalfAfterWarmUp = 0.4;
constexpr size_t kFewestRisesUnderSwings = 10;
constexpr double kIdleTail = 0.25;
constexpr double kBusyTail = 0.1;

double ratio(Bytes part, Bytes whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

struct Rise {
  Seconds begin;
  Seconds end;
  Bytes bytes;
};

// The bytes that were never given back: at each time, the lowest that the series will ever be.
// Whatever comes and goes leaves no trace in it, and it cannot fall.
class Floor {
 public:
  explicit Floor(std::span<const Window> series) : series_(series), level_(series.size()) {
    for (size_t at = series.size(); at-- > 0;) {
      level_[at] =
          at + 1 < series.size() ? std::min(series[at].low, level_[at + 1]) : series[at].low;
    }
  }

  [[nodiscard]] Bytes at(Seconds time) const {
    const size_t after = index_after(time);
    return level_[after == 0 ? 0 : after - 1];
  }

  // Rises less than `gap` apart are joined.
  [[nodiscard]] std::vector<Rise> rises(Seconds begin, Seconds end, Seconds gap = 0) const {
    std::vector<Rise> found;
    for (size_t at = std::max<size_t>(index_after(begin), 1), stop = index_after(end); at < stop;
         ++at) {
      const Rise rise{series_[at].end, series_[at].end, level_[at] - level_[at - 1]};
      if (rise.bytes == 0) continue;
      if (found.empty() || rise.begin - found.back().end >= gap) {
        found.push_back(rise);
      } else {
        found.back() = {found.back().begin, rise.end, found.back().bytes + rise.bytes};
      }
    }
    return found;
  }

  // The longest that the series stayed above the floor, by `height` at some point, and came back.
  [[nodiscard]] Seconds longest_excursion(Bytes height) const {
    Seconds longest = 0;
    Seconds left = series_.front().end;
    Bytes highest = 0;
    for (size_t at = 1; at + 1 < series_.size(); ++at) {
      highest = std::max(highest, series_[at].high - level_[at + 1]);
      if (series_[at].low - level_[at] > height / 6) continue;
      if (highest >= height) longest = std::max(longest, series_[at].end - left);
      left = series_[at].end;
      highest = 0;
    }
    return longest;
  }

  [[nodiscard]] Bytes fresh(Seconds begin, Seconds end) const {
    Bytes sum = 0;
    for (size_t at = index_after(begin), stop = index_after(end); at < stop; ++at)
      sum += series_[at].fresh;
    return sum;
  }

  [[nodiscard]] Seconds resolution(Seconds begin, Seconds end) const {
    return (end - begin) /
           static_cast<double>(std::max<size_t>(1, index_after(end) - index_after(begin)));
  }

 private:
  [[nodiscard]] size_t index_after(Seconds time) const {
    return std::ranges::upper_bound(series_, time, {}, &Window::end) - series_.begin();
  }

  std::span<const Window> series_;
  std::vector<Bytes> level_;
};

// The rises that make up all but the first and last few percent. A stray sample long before or
// after the climb must not stretch it.
std::span<const Rise> body_of(std::span<const Rise> rises, Bytes total) {
  for (Bytes dropped = rises.front().bytes; dropped <= total / 33; dropped += rises.front().bytes) {
    rises = rises.subspan(1);
  }
  for (Bytes dropped = rises.back().bytes; dropped <= total / 33; dropped += rises.back().bytes) {
    rises = rises.first(rises.size() - 1);
  }
  return rises;
}

Seconds longest_gap(std::span<const Rise> rises) {
  Seconds longest = 0;
  for (size_t at = 1; at < rises.size(); ++at)
    longest = std::max(longest, rises[at].begin - rises[at - 1].end);
  return longest;
}

std::optional<Jumps> find_jumps(const Floor& floor, Seconds begin, Seconds end) {
  const std::vector<Rise> bursts =
      floor.rises(begin, end, std::max(0.3, 2.5 * floor.resolution(begin, end)));
  if (bursts.size() < 3) return std::nullopt;
  Bytes bytes = 0;
  Seconds rising = 0;
  for (const Rise& burst : bursts) {
    bytes += burst.bytes;
    rising += burst.end - burst.begin;
  }
  const auto count = static_cast<Bytes>(bursts.size());
  const Seconds span = bursts.back().begin - bursts.front().begin;
  const Jumps jumps{bytes / count, span / static_cast<double>(count - 1)};
  // Smaller jumps may be single samples of a smooth climb.
  const bool regular =
      jumps.size >= kMiB && rising < span / 2 && longest_gap(bursts) < 2 * jumps.period;
  return regular ? std::optional(jumps) : std::nullopt;
}

// The last window that is about as high as any from `first` on.
size_t last_top(std::span<const Window> series, size_t first) {
  const Bytes highest = std::ranges::max(series.subspan(first), {}, &Window::low).low;
  size_t top = series.size() - 1;
  while (series[top].low < highest - highest / 50) --top;
  return top;
}

// From a spike, the series falls only to where it had just been, and then rises again.
bool is_spike(std::span<const Window> series, size_t top) {
  constexpr size_t kLongestSpike = 8;
  const auto lately = series.first(top + 1).last(std::min(top, kLongestSpike) + 1);
  const Bytes base = std::ranges::min(lately, {}, &Window::low).low;
  Bytes lowest = series[top].low;
  for (const Window& window : series.subspan(top + 1)) {
    lowest = std::min(lowest, window.low);
    if (lowest < base) break;
    if (window.low > lowest + lowest / 50) return true;
  }
  return false;
}

class GrowthTest {
 public:
  GrowthTest(std::span<const Window> series, const GrowthCriteria& criteria)
      : floor_(series), criteria_(criteria), last_(series.back().end) {
    const auto first =
        std::ranges::find_if(series, [](const Window& window) { return window.high > 0; });
    appeared_ = first == series.end() ? last_ : first->end;
  }

  [[nodiscard]] Seconds appeared() const { return appeared_; }

  [[nodiscard]] std::optional<Growth> from(Seconds begin, Conditions& conditions) const {
    conditions.note("the stretch begins after", Unit::kSeconds, begin);
    const Bytes apparent = floor_.at(last_) - floor_.at(begin);
    if (!conditions.at_least("rise of the floor", criteria_.unit, apparent, criteria_.smallest))
      return std::nullopt;
    // What arrived last may yet be given back, as its like was before.
    const Seconds cycle = floor_.longest_excursion(apparent / 8);
    const Seconds end = last_ - 1.25 * cycle;
    const Bytes total = floor_.at(end) - floor_.at(begin);
    if (!conditions.at_least("rise without the last cycle", criteria_.unit, total,
                             criteria_.smallest))
      return std::nullopt;

    const std::vector<Rise> rises = floor_.rises(begin, end);
    const std::span<const Rise> body = body_of(rises, total);
    const Seconds first = body.front().end;
    const Seconds span = body.back().end - first;
    // The lowest points of noise rise too, towards the end, but only a few times.
    if (!conditions.holds(
            "it stands out from the swings",
            body.size() >= kFewestRisesUnderSwings || floor_.longest_excursion(total / 2) <= 0))
      return std::nullopt;
    if (!lasts(span, total, conditions) || !is_even(body, begin, total, conditions))
      return std::nullopt;
    const double rate = static_cast<double>(floor_.at(first + span) - floor_.at(first)) / span;
    const bool stopped =
        has_stopped(body, end - cycle, total, conditions) || falls_behind(body, rate, conditions);
    if (stopped && !criteria_.may_have_stopped) return std::nullopt;
    // The same climb, hidden by the warm-up before `begin` and by the doubt after `end`.
    const Seconds hidden = first - begin < span / 10 ? begin - appeared_ : 0;
    const Bytes before = std::min(floor_.at(begin), static_cast<Bytes>(rate * hidden));
    const Bytes after = std::min(apparent - total, static_cast<Bytes>(rate * (last_ - end)));
    return Growth{before + total + after, rate, rises.front().end,
                  stopped ? rises.back().end : last_, find_jumps(floor_, begin, end)};
  }

 private:
  [[nodiscard]] bool lasts(Seconds span, Bytes total, Conditions& conditions) const {
    const bool urgent = criteria_.urgent && total >= *criteria_.urgent;
    const Seconds share = kLeastShareOfLife * (last_ - criteria_.born - criteria_.importing);
    return conditions.at_least(
        "length of the rise", Unit::kSeconds, span,
        std::max(criteria_.shortest, urgent ? std::min(share, 5 * criteria_.shortest) : share));
  }

  // A warm-up is a few bursts, and a bounded cache fills ever more slowly.
  [[nodiscard]] bool is_even(std::span<const Rise> body, Seconds begin, Bytes total,
                             Conditions& conditions) const {
    const Seconds first = body.front().end;
    const Seconds span = body.back().end - first;
    if (!conditions.at_most("longest gap", Unit::kSeconds, longest_gap(body), kLongestGap * span))
      return false;
    Bytes largest_burst = 0;
    for (const Rise& rise : body) {
      const Bytes burst = floor_.at(std::min(rise.end + span / 10, first + span)) -
                          floor_.at(rise.end) + rise.bytes;
      largest_burst = std::max(largest_burst, burst);
    }
    if (!conditions.at_most("share of the rise in a tenth of the time", Unit::kShare,
                            ratio(largest_burst, total), kLargestBurst))
      return false;
    const double second_half = ratio(floor_.at(begin) + total - floor_.at(first + span / 2), total);
    if (!conditions.at_most("share of the rise in the second half", Unit::kShare, second_half,
                            1 - kLeastInFirstHalf))
      return false;

    // Any short piece of a curve that is levelling off looks straight, so compare it with the
    // pieces before it. One that reaches back to the start holds the warm-up.
    const auto slower_than_piece = [&](int back) {
      return floor_.at(begin - (back - 1) * span) - floor_.at(begin - back * span) > total * 4 / 3;
    };
    const bool is_late = begin - 2 * span > appeared_;
    const bool follows_warm_up = !is_late && slower_than_piece(1);
    const bool slows = is_late ? slower_than_piece(2) : begin - span > appeared_ && follows_warm_up;
    return conditions.at_least(
               "share of the rise in the second half", Unit::kShare, second_half,
               follows_warm_up ? kLeastInSecondHalfAfterWarmUp : kLeastInSecondHalf) &&
           conditions.holds("it has kept three quarters of its earlier speed", !slows);
  }

  // A full buffer goes on allocating at a level. A leak whose loop has ended allocates nothing.
  [[nodiscard]] bool has_stopped(std::span<const Rise> body, Seconds end, Bytes total,
                                 Conditions& conditions) const {
    const Seconds stopped = body.back().end;
    const bool busy = floor_.fresh(stopped, end) > total / 10;
    return !conditions.at_most("pause since the last rise", Unit::kSeconds,
                               std::max(0.0, end - stopped), longest_pause(body, busy));
  }

  // The last cycle cannot prove growth, but it can refute it: a leak would have lifted even that.
  [[nodiscard]] bool falls_behind(std::span<const Rise> body, double rate,
                                  Conditions& conditions) const {
    const Seconds since = body.back().end;
    const double expected = rate * (last_ - since - longest_pause(body, false));
    return !conditions.holds(
        "the last cycle keeps up with the rate",
        static_cast<double>(floor_.at(last_) - floor_.at(since)) >= expected / 3);
  }

  [[nodiscard]] Seconds longest_pause(std::span<const Rise> body, bool busy) const {
    const Seconds span = body.back().end - body.front().end;
    const Seconds allowed =
        busy ? kBusyTail * span
             : std::max(kIdleTail * span, criteria_.shortest / 2) + criteria_.unseen_teardown;
    return std::max(allowed, 1.25 * longest_gap(body));
  }

  Floor floor_;
  const GrowthCriteria& criteria_;
  Seconds last_;
  Seconds appeared_;
};

}  // namespace

std::span<const Window> before_teardown(std::span<const Window> series,
                                        const GrowthCriteria& criteria, double share_of_life) {
  if (criteria.teardown) {
    series = series.first(std::ranges::upper_bound(series, *criteria.teardown, {}, &Window::end) -
                          series.begin());
  }
  if (series.empty() || (!criteria.ended && !criteria.teardown)) return series;
  const Seconds life = std::max(0.0, series.back().end - criteria.born);
  const Seconds closing =
      series.back().end - std::max(std::min(2.0, life / 3), share_of_life * life);
  size_t top = last_top(
      series, std::ranges::lower_bound(series, closing, {}, &Window::end) - series.begin());
  while (is_spike(series, top)) top = last_top(series, top + 1);
  return series.first(top + 1);
}

std::optional<Growth> find_growth(std::span<const Window> series, const GrowthCriteria& criteria,
                                  Conditions* conditions) {
  Conditions unwanted;
  Conditions& closest = conditions != nullptr ? *conditions : unwanted;
  closest = {};
  series = before_teardown(series, criteria, kLeastShareOfLife);
  if (!closest.at_least("readings before teardown", Unit::kCount, series.size(), 4))
    return std::nullopt;
  const GrowthTest test(series, criteria);
  const Seconds last = series.back().end;
  if (!closest.at_least("time since it first had any", Unit::kSeconds, last - test.appeared(),
                        criteria.shortest))
    return std::nullopt;
  const Conditions so_far = closest;
  // The longest stretch that passes: the whole life, then without the start, for a leak that
  // follows a warm-up or begins late.
  double shrink = 0.95;
  for (Seconds span = last - test.appeared(); span >= criteria.shortest; span *= shrink) {
    Conditions tried = so_far;
    const auto growth = test.from(std::max(test.appeared(), last - span), tried);
    if (growth || tried.went_further_than(closest)) closest = std::move(tried);
    if (growth) return growth;
    shrink = std::max(0.75, shrink - 0.04);
  }
  return std::nullopt;
}

std::optional<Growth> find_released_growth(std::span<const Window> series,
                                           const GrowthCriteria& criteria, Conditions* conditions) {
  if (series.empty()) return std::nullopt;
  const size_t top = last_top(series, 0);
  const auto is_low = [&](const Window& window) { return window.high < series[top].low / 2; };
  const auto released = std::ranges::find_if(series.subspan(top), is_low);
  // What climbs again is a buffer that is reset.
  if (released == series.end() || !std::all_of(released, series.end(), is_low)) return std::nullopt;
  const auto growth = find_growth(series.first(top + 1), criteria, conditions);
  const Seconds life = series.back().end - criteria.born - criteria.importing;
  return growth && growth->end - growth->begin >= kLeastShareIfReleased * life ? growth
                                                                               : std::nullopt;
}

}  // namespace memwhy
