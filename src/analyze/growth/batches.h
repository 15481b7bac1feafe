// Finds memory that builds up and is freed all at once, again and again. If the collector is what
// frees it, it was garbage, however flat its floor.
#pragma once

#include <optional>
#include <span>

#include "analyze/growth/growth.h"

namespace memwhy {

// The largest batch, if there were two or more. It is not the activations of one step.
std::optional<Growth> find_batches(std::span<const Window> series, std::span<const Freed> deaths,
                                   const GrowthCriteria& criteria, Conditions* conditions);

// The rise to the series' highest, taken as one batch.
std::optional<Growth> find_highest(std::span<const Window> series, std::span<const Freed> deaths,
                                   const GrowthCriteria& criteria, Conditions* conditions);

}  // namespace memwhy
