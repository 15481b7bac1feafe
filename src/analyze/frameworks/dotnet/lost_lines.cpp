// When .NET compiles a hot method again, it inlines callees and turns a last call into a jump.
// Their frames are then gone from the stacks, and one leak would seem to stop on one line and begin
// on another:
//
//     early   Main:20  Train:41  Net.forward:18  THSNN_linear
//     later   Main:20  Train:41                  THSNN_linear
//
// The early blocks came from under Train:41 too, so that is the line of both.
#include <algorithm>

#include "analyze/frameworks/dotnet/dotnet.h"

namespace memwhy {
namespace {

using Frames = std::vector<uint32_t>;  // Innermost first.

struct Births {
  size_t first = SIZE_MAX;  // These two are periods.
  size_t last = 0;
  std::vector<StackId> stacks;
};

// The native frames within the innermost .NET one, and the user's own .NET frames.
std::pair<Frames, Frames> key_of(const Evidence& evidence, StackId stack) {
  std::pair<Frames, Frames> key;
  for (bool is_inside = true; stack != 0; stack = evidence.stacks[stack].caller) {
    const uint32_t index = evidence.stacks[stack].frame;
    const Frame& frame = evidence.frames[index];
    is_inside &= frame.language != Language::kDotnet;
    if (is_inside) key.first.push_back(index);
    if (frame.language == Language::kDotnet && is_users_code(frame)) key.second.push_back(index);
  }
  return key;
}

bool has_lost_innermost(const Frames& later, const Frames& earlier) {
  if (later.empty() || earlier.empty() || later.front() == earlier.front()) return false;
  auto at = earlier.begin();
  for (const uint32_t frame : later) {
    at = std::find(at, earlier.end(), frame);
    if (at == earlier.end()) return false;
    ++at;
  }
  return true;
}

}  // namespace

std::map<StackId, uint32_t> lines_lost_to_optimising(const Evidence& evidence) {
  constexpr size_t kOverlap = 2;  // Calls that have begun go on in the old code.
  std::map<StackId, Births> by_stack;
  for (size_t period = 0; period < evidence.periods.size(); ++period) {
    for (const Usage& usage : evidence.periods[period].usage) {
      if (usage.fresh == 0 || !evidence.processes[usage.process].runs_dotnet()) continue;
      Births& births = by_stack[usage.stack];
      births = {std::min(births.first, period), period};
    }
  }
  std::map<Frames, std::map<Frames, Births>> by_callee;
  for (const auto& [stack, own] : by_stack) {
    const auto [native, users] = key_of(evidence, stack);
    Births& all = by_callee[native][users];
    all.first = std::min(all.first, own.first);
    all.last = std::max(all.last, own.last);
    all.stacks.push_back(stack);
  }
  std::map<StackId, uint32_t> lines;
  for (const auto& [native, by_caller] : by_callee) {
    for (const auto& [earlier, before] : by_caller) {
      // A method can lose frames more than once, and the last of them counts.
      size_t fewest = earlier.size();
      for (const auto& [later, after] : by_caller) {
        if (later.size() >= fewest || before.last > after.first + kOverlap ||
            !has_lost_innermost(later, earlier))
          continue;
        fewest = later.size();
        for (const StackId stack : before.stacks) lines[stack] = later.front();
      }
    }
  }
  return lines;
}

}  // namespace memwhy
