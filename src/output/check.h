// `memwhy check`: whether a run stayed within bounds.
#pragma once

#include <optional>
#include <string>

#include "analyze/finding.h"

namespace memwhy {

// With neither, nothing may keep growing.
struct Thresholds {
  std::optional<Rate> growth;
  std::optional<Bytes> peak;
};

struct CheckResult {
  enum class Outcome : uint8_t { kWithin, kBeyond, kCannotTell };  // The exit statuses.
  Outcome outcome;
  std::string text;
};

CheckResult check(const Evidence& evidence, const Diagnosis& diagnosis,
                  const Thresholds& thresholds);

}  // namespace memwhy
