// Every number of the growth model, with its reason. docs/verdict.md explains the model, and gives
// its errors on jobs that had no part in choosing these.
#pragma once

#include <cstddef>

#include "model/units.h"

namespace memwhy::growth {

// --- Which bytes have survived

// A line's lifetime is the age by which its blocks are freed. Frees of older blocks are overlooked
// up to this share of what stays, since even a leaking list is trimmed now and then.
inline constexpr double kStrayFrees = 0.1;
// The next epoch or request may take longer than any so far, so survivors must be this much older.
inline constexpr double kLifetimeMargin = 1.5;

// --- Whether they were born again and again

// Less than this is within the noise of sampling.
inline constexpr Bytes kSmallest = 2 * kMiB;
// One allocation or one copy can take a second on a busy machine.
inline constexpr Seconds kShortest = 2;
// A briefer climb that is under way at the end is still worth a note.
inline constexpr Seconds kShortestToNote = 1;
// The time from the first survivor to the last is cut into this many slices.
inline constexpr size_t kSlices = 10;
// Data, weights and an optimizer's state make three. A fourth time is a habit.
inline constexpr size_t kSeveral = 4;
// A job that starts up has stages, each on a line of its own. So many lines together need more.
inline constexpr size_t kSeveralOnManyLines = 7;
// Bursts of traffic differ by less than this. A slice that is larger holds something else.
inline constexpr double kOneOff = 8;
// A start that is this much faster than the rest is a warm-up, and no part of the leak.
inline constexpr double kWarmUp = 3;
// With a longer gap than this share of the time, there are two separate events.
inline constexpr double kLongestGap = 0.55;
// This share at each end is left out of the timing, so that a stray sample does not stretch it.
inline constexpr double kStrays = 0.03;
// The floor of 640 random readings rises about 7 times.
inline constexpr size_t kBirthsUnderSwings = 12;
// A table that is copied to extend it falls to a half or a third of its highest. These have a
// margin.
inline constexpr double kLeastOfCopies = 0.3;
inline constexpr double kMostOfCopies = 0.7;

// --- Whether it goes on

// It has stopped after a pause of this share of its length, or of this many of its usual gaps.
inline constexpr double kPause = 0.2;
inline constexpr double kPauseInGaps = 2;
// A process that works at less than this share of its pace during the growth is idle.
inline constexpr double kIdle = 0.1;
// After growth that may have been loading, idleness is no excuse beyond so many times its length.
inline constexpr double kIdleAfterLoading = 2;
// A buffer is full once it has replaced this share of its contents without growing.
inline constexpr double kEvicted = 0.1;
// Where old blocks are evicted, a rise of the floor counts only if it is this share of the level.
inline constexpr double kShareOfWindow = 0.5;
// A cache is filling up if its last third gains less than this share of each earlier third, or of
// the first if each third is slower than the one before.
inline constexpr double kSlowing = 0.5;
// Any short piece of such a curve looks straight. So the last quarter alone counts only if it keeps
// this share of the speed before it, and a shorter stretch only if it is this much faster.
inline constexpr double kKeptSpeed = 0.75;
inline constexpr double kOnset = 2;
// Fewer random births than this are often even by chance, unless their longest gaps are this alike.
inline constexpr size_t kBirthsAfterWarmUp = 20;
inline constexpr double kLikeGaps = 1.3;
// A job that ran out of memory has shown that such growth did not stop in time, if it took this
// share of what was in use.
inline constexpr double kFatalShare = 0.2;

// --- Whether it has lasted long enough to tell

// A process that is awake for this share of the time, and takes no steps and no requests, may only
// be loading its data or gathering its results.
inline constexpr double kBusy = 0.8;
// Such growth must last for this share of the process's life, or this long if it is much of the
// peak.
inline constexpr double kLoadingShare = 0.15;
inline constexpr Seconds kLoadingIfUrgent = 10;
inline constexpr double kUrgentShareOfPeak = 0.25;
// Other growth must last for this share of it, and never for longer than this.
inline constexpr double kLeastShare = 0.05;
inline constexpr Seconds kAlwaysEnough = 60;
// Growth that was freed in the end is worth a note if it took this share of the process's life.
inline constexpr double kLeastShareIfReleased = 0.3;

// --- Batches

// Blocks die in a batch if this share of a line's highest goes at once, after building up for this
// long.
inline constexpr double kBatchShare = 0.4;
inline constexpr Seconds kShortestBatch = 0.7;

}  // namespace memwhy::growth
