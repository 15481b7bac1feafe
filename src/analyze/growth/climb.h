// The births of the survivors of one stretch of time, and what their spacing shows.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "analyze/growth/clocks.h"
#include "analyze/growth/lifetimes.h"
#include "analyze/growth/parameters.h"

namespace memwhy {

struct Jumps {
  Bytes size = 0;
  Seconds period = 0;
};

class Climb {
 public:
  // There must be at least one. A warm-up is left out, and a one-off is cut to the usual size.
  explicit Climb(std::span<const Cohort> survivors);

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] bool follows_warm_up() const { return follows_warm_up_; }

  // Of all its survivors.
  [[nodiscard]] Seconds begin() const { return cohorts_.front().born; }
  [[nodiscard]] Seconds end() const { return cohorts_.back().born; }

  // Without the strays at either end.
  [[nodiscard]] Seconds first() const { return body().front().born; }
  [[nodiscard]] Seconds last() const { return body().back().born; }
  [[nodiscard]] Seconds length() const { return last() - first(); }

  [[nodiscard]] size_t births() const { return body().size(); }
  [[nodiscard]] size_t slices_with_births(Clock clock, const Clocks& clocks) const;
  [[nodiscard]] double per_second() const;

  // From one birth to the next, longest first. There are at least three, which may be 0.
  [[nodiscard]] std::vector<double> gaps(Clock clock, const Clocks& clocks) const;
  [[nodiscard]] std::array<Bytes, 3> thirds(Clock clock, const Clocks& clocks) const;

  // If it comes in regular jumps. `resolution` is the time between readings.
  [[nodiscard]] std::optional<Jumps> jumps(Seconds resolution) const;

 private:
  using Slices = std::array<Bytes, growth::kSlices>;

  [[nodiscard]] std::span<const Cohort> body() const {
    return std::span(cohorts_).subspan(body_begin_, body_end_ - body_begin_);
  }
  [[nodiscard]] size_t slice_of(const Cohort& cohort) const;
  [[nodiscard]] Slices slices(Clock clock, const Clocks& clocks) const;
  [[nodiscard]] Slices paces() const;
  void find_body();
  void drop_warm_up();
  void cut_one_offs();

  std::vector<Cohort> cohorts_;
  Bytes bytes_ = 0;
  size_t body_begin_ = 0;
  size_t body_end_ = 0;
  bool follows_warm_up_ = false;
};

}  // namespace memwhy
