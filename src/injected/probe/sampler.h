// Chooses which allocations to record, so that the weights of those chosen add up, on average,
// to the bytes of all.
//
// Sample points fall on the stream of allocated bytes at exponentially distributed distances.
// A block of at least the mean distance is always taken, and stands only for itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace memwhy::probe {

// The chance that a block of this size is sampled.
double inclusion_probability(uint64_t size, uint64_t interval);

// Uniform in (0, 1]. Any state is a valid seed.
double next_uniform(uint64_t& state);

// All zeros is a valid state, so a thread's sampler needs no constructor.
class Sampler {
 public:
  // The slow path also asks for the import hook, and notices a change of interval. A job that
  // mallocs little may take no sample for minutes.
  static constexpr uint64_t kLongestSkip = 8 << 10;

  // The hooks' whole cost, nearly always. If it is false, call `decide` with the same size.
  [[gnu::always_inline]] bool skips(size_t size) {
    const size_t charge = charged(size);
    if (countdown_ <= charge) [[unlikely]] {
      return false;
    }
    countdown_ -= charge;
    return true;
  }

  // The chance with which this block was chosen, or 0 if it was not.
  double decide(size_t size, uint64_t interval);

  // For a probe that is off. A forked child, whose probe may be on, starts with a new sampler.
  void skip_all() { countdown_ = UINT64_MAX; }

  void reseed(uint64_t seed) { *this = Sampler{}, random_ = seed; }
  [[nodiscard]] bool seeded() const { return random_ != 0; }

  // An empty block takes memory too. Unlike an addition, this cannot overflow.
  static constexpr size_t charged(size_t size) { return size | 8; }

 private:
  void draw(uint64_t interval);
  void set_distance(uint64_t distance);

  // The distance to the next point is countdown_ + reserve_. The countdown is capped at the
  // interval, so that no large block can slip through `skips`, and at kLongestSkip.
  uint64_t countdown_ = 0;
  uint64_t reserve_ = 0;
  uint64_t interval_ = 0;  // The mean with which that distance was drawn.
  uint64_t random_ = 0;
};

}  // namespace memwhy::probe
