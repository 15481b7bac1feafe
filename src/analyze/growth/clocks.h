// Four ways to count a process's time. By its own time, a wait for a processor takes none. By its
// work, neither does an idle spell, and by its steps, neither does an evaluation.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/units.h"

namespace memwhy {

enum class Clock : uint8_t { kWall, kOwn, kWork, kSteps };

class Clocks {
 public:
  struct Reading {
    Seconds time = 0;
    std::optional<Seconds> work;
    Seconds asleep = 0;
    std::optional<int64_t> steps;  // Absent until something is known to count them.
  };

  // In order of time.
  void add(const Reading& reading) { readings_.push_back(reading); }

  [[nodiscard]] bool knows_work() const { return !readings_.empty() && readings_.back().work; }
  [[nodiscard]] std::optional<int64_t> steps(Seconds time) const { return at(time).steps; }

  [[nodiscard]] double read(Clock clock, Seconds time) const;
  [[nodiscard]] double between(Clock clock, Seconds begin, Seconds end) const {
    return read(clock, end) - read(clock, begin);
  }
  [[nodiscard]] double share_awake(Seconds begin, Seconds end) const;

 private:
  [[nodiscard]] Reading at(Seconds time) const;

  std::vector<Reading> readings_;
};

}  // namespace memwhy
