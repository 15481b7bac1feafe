#include "analyze/growth/lifetimes.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "analyze/growth/parameters.h"

namespace memwhy {

Lifetimes::Lifetimes(std::span<const Window> series, std::span<const Freed> deaths,
                     const Clocks& clocks)
    : series_(series), is_floor_(deaths.empty()) {
  replay(deaths);
  live_before_.push_back(0);
  for (const Cohort& cohort : live_) live_before_.push_back(live_before_.back() + cohort.bytes);
  ages_.push_back(ages_on(Clock::kWall, clocks));
  if (clocks.knows_work()) ages_.push_back(ages_on(Clock::kWork, clocks));
}

// A floor that includes the level at which a window began shows each gain one window late.
size_t Lifetimes::window_of_births(size_t shown) const {
  const bool is_late = is_floor_ && shown > 0 && series_[shown].low <= series_[shown - 1].last;
  return is_late ? shown - 1 : shown;
}

void Lifetimes::replay(std::span<const Freed> deaths) {
  std::map<size_t, Bytes> cohorts;
  Bytes level = 0;
  // Returns the next cohort.
  const auto take = [&](auto cohort, size_t now, Bytes& wanted) {
    const Bytes taken = std::min(wanted, cohort->second);
    freed_.push_back({cohort->first, now, taken});
    wanted -= taken;
    level -= taken;
    return (cohort->second -= taken) == 0 ? cohorts.erase(cohort) : std::next(cohort);
  };
  auto death = deaths.begin();
  for (size_t now = 0; now < series_.size(); ++now) {
    for (; death != deaths.end() && death->died <= now; ++death) {
      Bytes wanted = death->bytes;
      for (auto cohort = cohorts.lower_bound(death->born); cohort != cohorts.end() && wanted > 0;)
        cohort = take(cohort, now, wanted);
    }
    // Without ages, only what lasted through the whole window is known to be the same bytes.
    const Bytes next = std::max<Bytes>(0, is_floor_ ? series_[now].low : series_[now].last);
    for (Bytes wanted = level - next; wanted > 0;) take(std::prev(cohorts.end()), now, wanted);
    if (next > level) cohorts[now] = next - level;
    level = next;
  }
  for (const auto& [shown, bytes] : cohorts) {
    const size_t born = window_of_births(shown);
    live_.push_back({series_[born].end, bytes, series_[std::max<size_t>(born, 1) - 1].end});
  }
}

Lifetimes::Ages Lifetimes::ages_on(Clock clock, const Clocks& clocks) const {
  Ages ages{.steps = {{0, 0}}};
  for (const Window& window : series_) ages.times.push_back(clocks.read(clock, window.end));
  for (const Freed& freed : freed_)
    ages.steps.push_back({ages.times[freed.died] - ages.times[freed.born], freed.bytes});
  std::ranges::sort(ages.steps, {}, &Ages::Step::age);
  Bytes older = 0;
  for (auto step = ages.steps.rbegin(); step != ages.steps.rend(); ++step)
    older += std::exchange(step->freed_older, older);
  return ages;
}

size_t Lifetimes::first_born_after(Seconds time) const {
  return std::ranges::upper_bound(live_, time, {}, &Cohort::born) - live_.begin();
}

std::span<const Cohort> Lifetimes::born_in(Seconds begin, Seconds end) const {
  const size_t first = first_born_after(begin);
  return std::span(live_).subspan(first, std::max(first, first_born_after(end)) - first);
}

Bytes Lifetimes::bytes_born_in(Seconds begin, Seconds end) const {
  return std::max<Bytes>(
      0, live_before_[first_born_after(end)] - live_before_[first_born_after(begin)]);
}

std::optional<Seconds> Lifetimes::horizon(const Ages& ages, Seconds begin) const {
  for (const auto& [age, freed_older] : ages.steps) {
    if (static_cast<double>(freed_older) >
        growth::kStrayFrees * static_cast<double>(live_before_.back()))
      continue;
    const auto too_young =
        std::ranges::upper_bound(ages.times, ages.times.back() - growth::kLifetimeMargin * age);
    if (too_young == ages.times.begin()) break;
    const Seconds end = series_[window_of_births(too_young - ages.times.begin() - 1)].end;
    const Bytes survivors = bytes_born_in(begin, end);
    if (survivors == 0) break;
    if (static_cast<double>(freed_older) <= growth::kStrayFrees * static_cast<double>(survivors))
      return end;
  }
  return std::nullopt;
}

std::optional<Seconds> Lifetimes::horizon(Seconds begin) const {
  Seconds earliest = series_.back().end;
  for (const Ages& ages : ages_) {
    const std::optional<Seconds> end = horizon(ages, begin);
    if (!end) return std::nullopt;
    earliest = std::min(earliest, *end);
  }
  return earliest;
}

Bytes Lifetimes::bytes_freed(Seconds since, Seconds least_age) const {
  Bytes sum = 0;
  for (const auto& [born, died, bytes] : freed_) {
    if (series_[died].end > since && series_[died].end - series_[born].end >= least_age)
      sum += bytes;
  }
  return sum;
}

}  // namespace memwhy
