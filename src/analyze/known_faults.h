// The table of known faults, in known_faults.toml. That file says what each field means.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyze/cause.h"
#include "model/evidence.h"

namespace memwhy {

struct KnownFault {
  enum class Kind : uint8_t { kOther, kPool, kBounded, kReferences };

  std::string name;
  std::string package;
  std::string since;
  std::string fixed;
  std::vector<std::string> frames;
  std::vector<std::string> callers;
  std::vector<std::string> without;
  std::vector<std::string> holders;
  std::vector<std::string> buffers;
  double share = 0;
  Kind kind = Kind::kOther;
  Bytes warm_up = 0;
  Cause cause = cause::kUnknown;
  std::string title;
  std::string mechanism;
  std::vector<std::string> cures;
  std::string source;

  [[nodiscard]] bool is_installed(const Evidence& evidence, const Process& process) const;
  [[nodiscard]] bool has(const Frame& frame) const;
  [[nodiscard]] bool matches(const std::vector<const Frame*>& stack) const;
  // `path` leads from a root to the holder, or through it.
  [[nodiscard]] bool is_held_by(const std::string& holder, std::span<const Hop* const> path) const;

  // Its cures, less any that the process has applied already.
  [[nodiscard]] std::string advice_for(const Process& process) const;
};

// Throws std::invalid_argument, with the row and the field, if the text is not such a table.
std::vector<KnownFault> parse_known_faults(std::string_view toml);

// In the order of the file.
const std::vector<KnownFault>& known_faults();

// The names of the variables that some cure sets.
std::set<std::string> advised_variables();

// Whether a pool's library makes a small object for each buffer under this frame.
bool makes_pool_buffer(const Frame& frame);

// Whether blocks that are allocated under this frame are a pool's regions.
enum class Pool : uint8_t { kNo, kIfMapped, kYes };
Pool pool_under(const Frame& frame);

}  // namespace memwhy
