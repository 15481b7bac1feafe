// Decides whether two findings are the same one. Everything that merges or matches them asks here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "analyze/finding.h"

namespace memwhy {

// A finding is known by its holder, or else by its line, or else by its cause. So of
//
//     A  held by `outputs`, from train.py:15
//     B  held by `outputs`, from eval.py:40
//     C  no holder found,   from train.py:15
//
// A is the same as B and as C, but B is not the same as C.
struct Identity {
  bool is_on_device = false;
  std::optional<std::string> holder;
  std::optional<Frame> site;
  Cause cause = cause::kUnknown;
  Variant variant;
  std::string figure;
  bool is_unbounded = false;

  bool operator==(const Identity&) const = default;
};

Identity identity_of(const Finding& finding);

// Eight hex digits, which the same fault has in each run.
std::string id_of(const Finding& finding);

// What lies between the two, and so what may differ although they are the same.
enum class Across : uint8_t {
  kLines,       // Lines and processes of one run.
  kCacheParts,  // The parts of a library's cache.
  kNodes,       // Recordings of one job.
  kTime,        // Diagnoses of a job that is still running.
  kRuns,        // Before and after a fix.
};

bool is_same(const Identity& one, const Identity& other, Across across);

inline bool is_same(const Finding& one, const Finding& other, Across across) {
  return is_same(identity_of(one), identity_of(other), across);
}

}  // namespace memwhy
