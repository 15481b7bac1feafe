// When .NET compiles a hot method again, it inlines callees and turns a last call into a jump.
// Their frames are then gone from the stacks, and one leak would seem to stop on one line and begin
// on another:
//
//     early   Main:20  Train:41  Net.forward:18  THSNN_linear
//     later   Main:20  Train:41                  THSNN_linear
//
// If most of the early blocks came from one line, that is the line of all. Otherwise it is
// Train:41.
#include <algorithm>

#include "analyze/frameworks/dotnet/dotnet.h"

namespace memwhy {
namespace {

using Frames = std::vector<uint32_t>;  // Innermost first.

struct Births {
  size_t first = SIZE_MAX;  // These two are periods.
  size_t last = 0;
  Bytes bytes = 0;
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

// A method can lose frames more than once, and the last of its forms counts.
std::map<const Births*, std::vector<const Births*>> with_predecessors(
    const std::map<Frames, Births>& by_caller) {
  constexpr size_t kOverlap = 2;  // Calls that have begun go on in the old code.
  std::map<const Births*, std::vector<const Births*>> found;
  for (const auto& [earlier, before] : by_caller) {
    const Births* successor = nullptr;
    size_t fewest = earlier.size();
    for (const auto& [later, after] : by_caller) {
      if (later.size() >= fewest || before.last > after.first + kOverlap ||
          !has_lost_innermost(later, earlier))
        continue;
      fewest = later.size();
      successor = &after;
    }
    if (successor != nullptr) found[successor].push_back(&before);
  }
  return found;
}

}  // namespace

std::map<StackId, StackId> lines_lost_to_optimising(const Evidence& evidence) {
  std::map<StackId, Births> by_stack;
  for (size_t period = 0; period < evidence.periods.size(); ++period) {
    for (const Usage& usage : evidence.periods[period].usage) {
      if (usage.fresh == 0 || !evidence.processes[usage.process].runs_dotnet()) continue;
      Births& births = by_stack[usage.stack];
      births = {std::min(births.first, period), period, births.bytes + usage.fresh};
    }
  }
  std::map<Frames, std::map<Frames, Births>> by_callee;
  for (const auto& [stack, own] : by_stack) {
    const auto [native, users] = key_of(evidence, stack);
    Births& all = by_callee[native][users];
    all.first = std::min(all.first, own.first);
    all.last = std::max(all.last, own.last);
    all.bytes += own.bytes;
    all.stacks.push_back(stack);
  }
  std::map<StackId, StackId> stand_ins;
  for (const auto& [native, by_caller] : by_callee) {
    for (const auto& [later, earlier] : with_predecessors(by_caller)) {
      Bytes all = 0;
      for (const Births* one : earlier) all += one->bytes;
      const Births* most = std::ranges::max(earlier, {}, &Births::bytes);
      const StackId chosen = (most->bytes >= all / 4 * 3 ? most : later)->stacks.front();
      for (const StackId stack : later->stacks) stand_ins[stack] = chosen;
      for (const Births* one : earlier) {
        for (const StackId stack : one->stacks) stand_ins[stack] = chosen;
      }
    }
  }
  return stand_ins;
}

}  // namespace memwhy
