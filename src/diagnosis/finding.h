// What the diagnosis concludes.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "diagnosis/growth.h"
#include "evidence/evidence.h"

namespace memwhy {

// Growth below this is a note.
inline constexpr Bytes kMaterial = 16 * kMiB;
inline constexpr char kRetention[] = "allocator-retention";

struct Explanation {
  std::string cause;  // As in docs/causes.md.
  std::string title;  // Follows the size: "in autograd graphs".
  std::string evidence;
  std::string advice;
  bool blames_holder = true;  // False if the object that the search found merely leads there.
};

struct Pace {
  std::string name;  // "step", or a phase's.
  Bytes bytes = 0;
};

struct Finding {
  Explanation explanation;
  Bytes bytes = 0;
  double per_second = 0;
  std::optional<Steps> steps;
  std::set<int> pids;
  std::optional<Frame> site;
  std::vector<Frame> stack;  // Innermost first.
  std::optional<std::string> holder;
  std::string holder_detail;  // "list, 60 items, one more every 0.2 s"
  bool is_problem = false;    // Otherwise it is a note.
  bool is_unbounded = false;  // A line that keeps growing, however small it is yet.
  Seconds began = 0;
  std::optional<Pace> pace;
  std::vector<std::pair<StackId, Bytes>> shares;  // Of a growing line's bytes.
};

enum class Verdict : uint8_t { kGrowing, kRetained, kSteady, kTooShort };

// A process of which the diagnosis knows less than usual.
struct BlindSpot {
  int pid = 0;
  std::string name;
  std::string reason;
};

struct Diagnosis {
  Verdict verdict = Verdict::kTooShort;
  Ledger ledger;  // At the highest reading.
  std::vector<Finding> findings;
  std::vector<Finding> notes;
  double per_second = 0;  // Of all findings.
  std::optional<Seconds> time_to_limit;
  int processes = 0;
  std::vector<BlindSpot> blind_spots;
};

}  // namespace memwhy
