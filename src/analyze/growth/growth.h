// Decides whether a quantity keeps growing, by the survival of its bytes. docs/verdict.md gives the
// model in words.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "analyze/growth/climb.h"
#include "analyze/growth/clocks.h"
#include "analyze/growth/parameters.h"
#include "analyze/growth/series.h"
#include "analyze/reasons.h"

namespace memwhy {

struct GrowthCriteria {
  Seconds shortest = growth::kShortest;
  Bytes smallest = growth::kSmallest;
  Seconds born = 0;       // When the process that the series belongs to began.
  Seconds importing = 0;  // Of its life. A slow disk must not change the verdict.
  bool ended = false;     // If so, a collapse at the very end is its teardown.
  std::optional<Seconds> teardown;
  Seconds unseen_teardown = 0;  // How much earlier it may really have begun.
  std::optional<Bytes> urgent;  // So much that it counts even as a small part of a long run.
  std::optional<Bytes> fatal;   // The job ran out of memory, and so much is a reason for that.
  Unit unit = Unit::kBytes;
  const Clocks* clocks = nullptr;  // Without them, there is only the wall clock.
  bool serves_requests = false;    // The bytes were allocated while a server answered one.
  bool is_copied = false;  // A table that is copied to extend it, which is fast only at first.
  size_t several = growth::kSeveral;
};

// From the least to the most alarming.
enum class Trend : uint8_t { kRecurring, kReleased, kLevelledOff, kSlowing, kUndecided, kGrows };

struct Growth {
  Bytes bytes = 0;
  double per_second = 0;
  Seconds begin = 0;
  Seconds end = 0;
  std::optional<Jumps> jumps;  // If it comes in regular jumps.
  Trend trend = Trend::kGrows;
  bool may_be_loading = false;  // The process did nothing else that shows a loop.
  bool has_evicted = false;     // Some of what it gathered was freed at a good age.
  bool is_replaced = false;     // No block survives, but each is followed by more or larger ones.
  double share_of_life = 1;     // Of its process, without imports.

  // It is made of the few blocks that stay, among many that are evicted.
  [[nodiscard]] bool is_beside_a_buffer() const { return has_evicted && !is_replaced; }
};

// Survivors that were born again and again, whatever came of that. `deaths` may be empty.
// `conditions` gets those of the stretch that is returned, or else of the one that came closest.
std::optional<Growth> find_climb(std::span<const Window> series, std::span<const Freed> deaths,
                                 const GrowthCriteria& criteria, Conditions* conditions = nullptr);

// A climb that goes on, in a series that has no ages.
std::optional<Growth> find_growth(std::span<const Window> series, const GrowthCriteria& criteria,
                                  Conditions* conditions = nullptr);

// One long climb that was then given back for good, as when a training function returns.
std::optional<Growth> find_released_growth(std::span<const Window> series,
                                           std::span<const Freed> deaths,
                                           const GrowthCriteria& criteria,
                                           Conditions* conditions = nullptr);

}  // namespace memwhy
