// Libraries that keep memory by design, known by the native frames under which they allocate.
// Each is given to a Rule, in the file of its framework.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analyze/cause.h"
#include "analyze/reasons.h"

namespace memwhy {

struct Leak;

struct Library {
  std::vector<std::string_view> functions;  // Parts of their names.
  std::string_view file;                    // Part of its name, for a library without symbols.
  bool is_pool;             // What is in a pool may be in use, so a holder is the better answer.
  double least_share;       // Of a leak's bytes.
  Explanation explanation;  // Its advice has the setting that bounds it.
  Bytes warm_up = 0;        // What filling one entry can take, over several seconds.
  bool is_bounded = false;  // The library evicts, though only after many entries.

  [[nodiscard]] bool has(const Frame& frame) const;
  [[nodiscard]] std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) const;
};

// In the order of their rules.
const std::vector<const Library*>& known_libraries();

// Whether blocks that are allocated under this frame are a pool's regions.
enum class Pool : uint8_t { kNo, kIfMapped, kYes };
Pool pool_under(const Frame& frame);

}  // namespace memwhy
