#include "analyze/growth/climb.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace memwhy {
namespace {

using growth::kSlices;

Bytes sum_of(std::span<const Cohort> cohorts) {
  Bytes sum = 0;
  for (const Cohort& cohort : cohorts) sum += cohort.bytes;
  return sum;
}

Bytes times(double factor, Bytes bytes) {
  return static_cast<Bytes>(factor * static_cast<double>(bytes));
}

template <size_t Parts>
size_t part_of(double value, double first, double last) {
  if (last <= first) return 0;
  return static_cast<size_t>(
      std::clamp((value - first) / (last - first) * Parts, 0.0, Parts - 1.0));
}

}  // namespace

Climb::Climb(std::span<const Cohort> survivors) : cohorts_(survivors.begin(), survivors.end()) {
  // A large one-off would make all the rest look like strays, so it goes first.
  body_end_ = cohorts_.size();
  drop_warm_up();
  cut_one_offs();
  find_body();
}

// A slice with only a stray sample does not count.
size_t Climb::slices_with_births(Clock clock, const Clocks& clocks) const {
  const Slices all = slices(clock, clocks);
  const Bytes least = times(growth::kStrays, bytes_);
  return std::ranges::count_if(all, [least](Bytes slice) { return slice > least; });
}

size_t Climb::slice_of(const Cohort& cohort) const {
  return part_of<kSlices>(cohort.born, first(), last());
}

Climb::Slices Climb::slices(Clock clock, const Clocks& clocks) const {
  const double begin = clocks.read(clock, first());
  const double end = clocks.read(clock, last());
  Slices all{};
  for (const Cohort& cohort : body())
    all[part_of<kSlices>(clocks.read(clock, cohort.born), begin, end)] += cohort.bytes;
  return all;
}

// A late reading gathers the births of several slices, and must not pass for a burst.
Climb::Slices Climb::paces() const {
  Slices all{};
  const Seconds slice = length() / kSlices;
  for (const Cohort& cohort : body()) {
    const Seconds window = cohort.born - cohort.since;
    all[slice_of(cohort)] += window > slice ? times(slice / window, cohort.bytes) : cohort.bytes;
  }
  return all;
}

void Climb::drop_warm_up() {
  // The usual size is not scaled down, or a stall would make all before it a warm-up.
  const Slices all = slices(Clock::kWall, Clocks{});
  const Slices bursts = paces();
  const auto has_births = [](Bytes slice) { return slice > 0; };
  const auto later = std::span(all).last(kSlices / 2);
  const Bytes usual = std::reduce(later.begin(), later.end()) /
                      std::max<Bytes>(1, std::ranges::count_if(later, has_births));
  const auto is_warm_up = [usual](Bytes slice) { return slice > times(growth::kWarmUp, usual); };
  const auto rest = std::ranges::find_if_not(bursts, is_warm_up);
  const size_t dropped = rest - bursts.begin();
  // A slow trickle after a long climb does not make the climb a warm-up.
  if (dropped == 0 || dropped >= growth::kSeveral ||
      std::cmp_less(std::count_if(rest, bursts.end(), has_births), growth::kSeveral))
    return;
  cohorts_.erase(cohorts_.begin(), std::ranges::find_if(cohorts_, [&](const Cohort& cohort) {
                   return slice_of(cohort) >= dropped;
                 }));
  body_end_ = cohorts_.size();
  follows_warm_up_ = true;
}

void Climb::cut_one_offs() {
  const Slices all = paces();
  Slices sorted = all;
  std::ranges::sort(sorted, std::greater());
  const Bytes usual = sorted[growth::kSeveral - 1];
  if (usual == 0) return;
  for (Cohort& cohort : cohorts_) {
    const Bytes slice = all[slice_of(cohort)];
    if (slice > times(growth::kOneOff, usual))
      cohort.bytes = times(static_cast<double>(usual) / static_cast<double>(slice), cohort.bytes);
  }
}

void Climb::find_body() {
  bytes_ = sum_of(cohorts_);
  const Bytes strays = times(growth::kStrays, bytes_);
  for (Bytes left = strays; body_begin_ + 1 < body_end_ && cohorts_[body_begin_].bytes <= left;)
    left -= cohorts_[body_begin_++].bytes;
  for (Bytes left = strays; body_begin_ + 1 < body_end_ && cohorts_[body_end_ - 1].bytes <= left;)
    left -= cohorts_[--body_end_].bytes;
}

// The first cohort was made before the time that is measured.
double Climb::per_second() const {
  return length() > 0 ? static_cast<double>(sum_of(body().subspan(1))) / length() : 0;
}

std::vector<double> Climb::gaps(Clock clock, const Clocks& clocks) const {
  std::vector<double> all(3);
  for (size_t at = body_begin_ + 1; at < body_end_; ++at)
    all.push_back(clocks.between(clock, cohorts_[at - 1].born, cohorts_[at].born));
  std::ranges::sort(all, std::greater());
  return all;
}

std::array<Bytes, 3> Climb::thirds(Clock clock, const Clocks& clocks) const {
  const double begin = clocks.read(clock, body().front().since);
  const double end = clocks.read(clock, last());
  const double third = (end - begin) / 3;
  std::array<Bytes, 3> all{};
  for (const Cohort& cohort : body()) {
    const double from = clocks.read(clock, cohort.since);
    const double until = clocks.read(clock, cohort.born);
    if (until <= from) {
      all[part_of<3>(until, begin, end)] += cohort.bytes;
      continue;
    }
    // A window can lie in several thirds, and each gets its share.
    for (size_t at = 0; at < all.size(); ++at) {
      const double start = begin + static_cast<double>(at) * third;
      const double overlap = std::min(until, start + third) - std::max(from, start);
      all[at] += times(std::max(0.0, overlap) / (until - from), cohort.bytes);
    }
  }
  return all;
}

std::optional<Jumps> Climb::jumps(Seconds resolution) const {
  const Seconds least_gap = std::max(0.3, 2.5 * resolution);
  Bytes count = 1;
  Seconds latest_jump = begin();
  Seconds rising = 0;
  Seconds longest_gap = 0;
  for (size_t at = 1; at < cohorts_.size(); ++at) {
    const Seconds gap = cohorts_[at].born - cohorts_[at - 1].born;
    longest_gap = std::max(longest_gap, gap);
    if (gap < least_gap) {
      rising += gap;
    } else {
      ++count;
      latest_jump = cohorts_[at].born;
    }
  }
  if (count < 3) return std::nullopt;
  const Seconds span = latest_jump - begin();
  const Jumps found{bytes_ / count, span / static_cast<double>(count - 1)};
  // Smaller jumps may be single samples of a smooth climb.
  const bool is_regular = found.size >= kMiB && rising < span / 2 && longest_gap < 2 * found.period;
  return is_regular ? std::optional(found) : std::nullopt;
}

}  // namespace memwhy
