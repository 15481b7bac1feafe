#include "injected/probe/sampler.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace memwhy::probe {
namespace {

// The probe may not load libm, so it has series of its own. Both are good to 1e-9.

// 1 - e^-x, for x in [0, 1].
double one_minus_exp(double x) {
  double term = x;
  double sum = x;
  for (int n = 2; n <= 12; ++n) {
    term *= -x / n;
    sum += term;
  }
  return sum;
}

double logarithm(double x) {
  constexpr uint64_t kMantissa = (uint64_t{1} << 52) - 1;
  const auto bits = std::bit_cast<uint64_t>(x);
  const int exponent = static_cast<int>(bits >> 52) - 1023;
  const auto mantissa = std::bit_cast<double>((bits & kMantissa) | std::bit_cast<uint64_t>(1.0));
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double power = ratio;
  double sum = 0;
  for (int n = 1; n <= 17; n += 2, power *= ratio * ratio) sum += power / n;
  return exponent * std::numbers::ln2 + 2 * sum;
}

}  // namespace

double inclusion_probability(uint64_t size, uint64_t interval) {
  if (size >= interval) return 1;
  return one_minus_exp(static_cast<double>(size) / static_cast<double>(interval));
}

double next_uniform(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;  // SplitMix64
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return static_cast<double>(((bits ^ bits >> 31) >> 11) + 1) * 0x1p-53;
}

double Sampler::decide(size_t size, uint64_t interval) {
  if (interval_ == 0) draw(interval);
  const uint64_t charge = charged(size);
  const uint64_t distance = countdown_ + reserve_;
  if (charge < interval_ && charge < distance) {
    set_distance(distance - charge);
    if (interval != interval_)
      draw(interval);  // The distances have no memory, so this adds no bias.
    return 0;
  }
  const double probability = inclusion_probability(charge, interval_);
  draw(interval);
  return probability;
}

void Sampler::draw(uint64_t interval) {
  interval_ = interval;
  const double distance = -logarithm(next_uniform(random_)) * static_cast<double>(interval);
  set_distance(static_cast<uint64_t>(distance) + 1);
}

void Sampler::set_distance(uint64_t distance) {
  countdown_ = std::min({distance, interval_, kLongestSkip});
  reserve_ = distance - countdown_;
}

}  // namespace memwhy::probe
