// Decides whether a quantity keeps growing. docs/verdict.md gives the rule in words.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analyze/reasons.h"
#include "model/units.h"

namespace memwhy {

// A stretch of time that begins where the one before it ends.
struct Window {
  Seconds end = 0;
  Bytes low = 0;
  Bytes high = 0;
  Bytes fresh = 0;  // Newly allocated in it, whether or not the level rose.
};
using Series = std::vector<Window>;

struct GrowthCriteria {
  Seconds shortest = 2;
  Bytes smallest = 2 * kMiB;
  Seconds born = 0;       // When the process that the series belongs to began.
  Seconds importing = 0;  // Of its life. A slow disk must not change the verdict.
  bool ended = false;     // If so, a collapse at the very end is its teardown.
  std::optional<Seconds> teardown;
  Seconds unseen_teardown = 0;  // How much earlier it may really have begun.
  bool may_have_stopped = false;
  std::optional<Bytes> urgent;  // So much that it counts even as a small part of a long run.
  Unit unit = Unit::kBytes;
};

struct Jumps {
  Bytes size = 0;
  Seconds period = 0;
};

struct Growth {
  Bytes bytes = 0;
  double per_second = 0;
  Seconds begin = 0;
  Seconds end = 0;
  std::optional<Jumps> jumps;  // If it comes in regular jumps.
};

// `conditions` gets those of the stretch that passed, or else of the one that came closest.
std::optional<Growth> find_growth(std::span<const Window> series, const GrowthCriteria& criteria,
                                  Conditions* conditions = nullptr);

// One long climb that was then given back for good, as when a training function returns.
std::optional<Growth> find_released_growth(std::span<const Window> series,
                                           const GrowthCriteria& criteria,
                                           Conditions* conditions = nullptr);

// The series up to where its process began to shut down, or let go of everything to do so.
std::span<const Window> before_teardown(std::span<const Window> series,
                                        const GrowthCriteria& criteria, double share_of_life);

}  // namespace memwhy
