// What the diagnosis concludes.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyze/cause.h"
#include "analyze/culprit.h"
#include "analyze/growth/growth.h"
#include "analyze/peak/peak.h"
#include "analyze/reasons.h"
#include "model/evidence.h"

namespace memwhy {

// Growth below this is a note.
inline constexpr Bytes kMaterial = 16 * kMiB;

struct Pace {
  std::string name;  // "step", or a phase's.
  Bytes bytes = 0;
};

// One of the processes that have a finding.
struct Member {
  std::string host;
  Process process;
  DeviceId device = kHost;
  Bytes bytes = 0;  // Its share, where that is known.
};

struct Finding {
  Explanation explanation;
  Bytes bytes = 0;
  double per_second = 0;
  std::optional<Jumps> jumps;
  std::set<int> pids;
  std::optional<Frame> site;
  std::vector<Frame> stack;             // Innermost first.
  std::vector<std::string> operations;  // Of a library, that the site calls to make the memory.
  std::optional<std::string> holder;
  std::string holder_detail;               // "list, 60 items, one more every 0.2 s"
  std::optional<std::string> shared_with;  // Another holder of most of the same memory.
  std::optional<Culprit> culprit;
  bool rests_on_guess = false;    // Such as a word that only looks like a pointer.
  bool is_problem = false;        // Otherwise it is a note.
  bool is_unbounded = false;      // A line that keeps growing, however small it is yet.
  bool may_be_loading = false;    // It would look the same if the job were only loading its data.
  bool is_sized_by_peak = false;  // Retention that is mostly what the job had live at its peak.
  Seconds began = 0;
  std::optional<Pace> pace;
  std::vector<std::pair<StackId, Bytes>> shares;  // Of a growing line's bytes.
  Ledger parts;                                   // Where the ledger has those bytes.
  std::vector<Member> members;
  std::set<DeviceId> devices;      // Empty for the host's memory.
  std::optional<int64_t> tensors;  // The most that were live, if a framework counts them.
  Reasons reasons;

  // Otherwise it is likely.
  [[nodiscard]] bool is_shown() const {
    return !rests_on_guess && !explanation.is_guess && explanation.cause != cause::kUnknown;
  }

  // Adds another part of the same leak. The explanation and the place stay this one's.
  void absorb(const Finding& other);
};

using Findings = std::vector<Finding>;

// A leak ranks above the retention that comes with it, and otherwise the larger comes first.
void rank(Findings& findings);

// What came of something that memwhy said while the job ran.
struct WarningOutcome {
  Warning warning;
  bool holds = false;  // It is among the findings.
  std::string text;    // If it does not: "It was freed later."
};

enum class Verdict : uint8_t { kGrowing, kRetained, kSteady, kTooShort };

// A process of which the diagnosis knows less than usual.
struct BlindSpot {
  int pid = 0;
  std::string name;
  std::string reason;
};

// One process on one GPU.
struct DeviceUse {
  Member member;
  DeviceAccount highest;
  std::optional<Seconds> time_to_full;
  Peak peak;
};

// One of several recordings that are reported together.
struct Node {
  std::string recording;
  Run run;
  Verdict verdict = Verdict::kTooShort;
  Bytes peak = 0;
  double per_second = 0;
  std::set<int> ranks;
};

struct Diagnosis {
  Verdict verdict = Verdict::kTooShort;
  Seconds activity = 0;   // The run without its imports and teardown.
  Ledger ledger;          // At the highest reading.
  Peak peak;              // Of the memory that ran out, or else the host's.
  Bytes kernel_peak = 0;  // The highest resident size of any one process. 0 if unknown.
  std::vector<Finding> findings;
  std::vector<Finding> notes;
  std::vector<WarningOutcome> warnings;
  double per_second = 0;  // Of all findings in the host's memory.
  double device_per_second = 0;
  std::optional<Seconds> time_to_limit;
  int processes = 0;
  std::vector<BlindSpot> blind_spots;
  std::vector<DeviceUse> devices;
  std::map<int, Bytes> rank_peaks;
  std::vector<Node> nodes;  // Empty for one recording.

  // Of several recordings, these two and `activity` are of the first node that has the verdict.
  Conditions verdict_conditions;
  Dismissals dismissed;

  // The readings can miss a brief peak, and the kernel counts each process apart.
  [[nodiscard]] Bytes highest_on_host() const {
    return std::max(
        {ledger.total(), kernel_peak, peak.device == kHost ? peak.bytes : 0, peak.footprint});
  }

  [[nodiscard]] double total_rate() const { return per_second + device_per_second; }

  // What grew may be a leak whose loop has ended.
  [[nodiscard]] bool had_grown() const {
    return has_note(cause::kLevelledOff) || has_note(cause::kReleased);
  }

  [[nodiscard]] bool has_note(Cause cause) const {
    return std::ranges::any_of(
        notes, [&](const Finding& note) { return note.explanation.cause == cause; });
  }

  // Null unless some device is filling up.
  [[nodiscard]] const DeviceUse* first_to_fill() const {
    const DeviceUse* first = nullptr;
    for (const DeviceUse& use : devices) {
      if (use.time_to_full && (first == nullptr || use.time_to_full < first->time_to_full))
        first = &use;
    }
    return first;
  }
};

}  // namespace memwhy
