// What the diagnosis concludes of one memory's peak.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

// Activations are made by a forward pass. Temporaries are made by backward() or the optimizer, and
// are neither gradients nor state.
enum class Role : uint8_t {
  kParameters,
  kGradients,
  kOptimizerState,
  kActivations,
  kTemporaries,
  kOther,
};

// In the order of Role. They are JSON keys, so they never change.
inline constexpr std::array<std::string_view, 6> kRoleNames = {
    "parameters", "gradients", "optimizer_state", "activations", "temporaries", "other"};

template <typename Value>
struct ByRole : std::array<Value, kRoleNames.size()> {
  Value& of(Role role) { return (*this)[static_cast<size_t>(role)]; }
  [[nodiscard]] const Value& of(Role role) const { return (*this)[static_cast<size_t>(role)]; }
};

struct NamedBytes {
  std::string name;
  Bytes bytes = 0;
};

struct LineBytes {
  std::optional<Frame> site;
  Bytes bytes = 0;
};

struct Remedy {
  static constexpr std::string_view kGrowth = "growth";        // A finding explains the peak.
  static constexpr std::string_view kRetention = "retention";  // So does what malloc keeps.
  static constexpr std::string_view kNone = "none";            // Nothing is known that would help.

  std::string_view kind;  // A JSON value, such as "batch".
  std::string text;
  std::optional<Bytes> estimate;  // Of the peak after it. One without comes first.
};

struct Peak {
  DeviceId device = kHost;
  Seconds time = 0;
  Bytes bytes = 0;
  ByRole<Bytes> roles{};
  Bytes footprint = 0;  // The ledger's total then, with the files in /dev/shm that it leaves out.

  // Each list has the largest first, and no byte twice.
  std::vector<LineBytes> lines;
  std::vector<NamedBytes> holders;
  std::vector<NamedBytes> modules;
  ByRole<std::vector<NamedBytes>> owners{};  // Each role by module, holder or line.
  std::map<StackId, Bytes> stacks;           // Without what is in no sampled block.

  std::optional<LineBytes> refused;
  std::vector<Remedy> remedies;

  bool ran_out = false;
  std::optional<Frame> last_line;  // Where the job was when it ran out, if that is known.
  std::optional<int64_t> steps;    // Those that had ended, where they are counted.
  Bytes capacity = 0;              // The device's, or the limit. 0 if unknown.

  [[nodiscard]] std::string advice() const {
    std::string text;
    for (const Remedy& remedy : remedies) text += (text.empty() ? "" : " ") + remedy.text;
    return text;
  }
};

}  // namespace memwhy
