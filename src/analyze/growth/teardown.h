// Finds where a process began to shut down, since what it frees then says nothing of its run.
#pragma once

#include <cstddef>
#include <span>

#include "analyze/growth/growth.h"

namespace memwhy {

// The series up to where its process began to shut down, or let go of everything to do so.
std::span<const Window> before_teardown(std::span<const Window> series,
                                        const GrowthCriteria& criteria, double share_of_life);

// The last window that is about as high as any from `first` on.
size_t last_top(std::span<const Window> series, size_t first);

}  // namespace memwhy
