// When the bytes that are still live were born, and how long the others lived.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analyze/growth/clocks.h"
#include "analyze/growth/series.h"

namespace memwhy {

// Bytes that were born in one window, and are live at the end.
struct Cohort {
  Seconds born = 0;
  Bytes bytes = 0;
  Seconds since = 0;  // The beginning of that window, which ends at `born`.
};

// Replays a series. A line that keeps its latest two blocks, and leaks one in window 2, has:
//
//     window   0   1   2   3   4   5
//     level    1   2   3   3   3   3
//     freed            .   1   1   1     each born two windows before
//     live             1       1   1     by birth
//
// Its lifetime is two windows, and only the block of window 2 is older than that.
class Lifetimes {
 public:
  // `deaths` are in order of their windows. Where the level falls further than they say, the
  // youngest bytes go first. So with no deaths, what is live is the rises of the series' floor.
  Lifetimes(std::span<const Window> series, std::span<const Freed> deaths, const Clocks& clocks);

  // In order of birth. The first leaves out those born at `begin`.
  [[nodiscard]] std::span<const Cohort> born_in(Seconds begin, Seconds end) const;
  [[nodiscard]] Bytes bytes_born_in(Seconds begin, Seconds end) const;

  // Of the bytes born after `begin`, those born up to this time have outlived their kind, both by
  // the wall clock and by the process's work. Empty if none has.
  [[nodiscard]] std::optional<Seconds> horizon(Seconds begin) const;

  // Freed after `since`, at this age or more.
  [[nodiscard]] Bytes bytes_freed(Seconds since, Seconds least_age) const;

 private:
  // All on one clock.
  struct Ages {
    struct Step {
      double age;
      Bytes freed_older;
    };
    std::vector<double> times;  // Of the windows.
    std::vector<Step> steps;    // By rising age, from 0.
  };

  [[nodiscard]] size_t window_of_births(size_t shown) const;
  void replay(std::span<const Freed> deaths);
  [[nodiscard]] Ages ages_on(Clock clock, const Clocks& clocks) const;
  [[nodiscard]] std::optional<Seconds> horizon(const Ages& ages, Seconds begin) const;
  [[nodiscard]] size_t first_born_after(Seconds time) const;

  std::span<const Window> series_;
  bool is_floor_;
  std::vector<Cohort> live_;
  std::vector<Bytes> live_before_;  // The sum of the cohorts before each, and of all.
  std::vector<Freed> freed_;
  std::vector<Ages> ages_;
};

}  // namespace memwhy
