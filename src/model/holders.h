// What one search saw: the paths from the job's variables to some of its blocks. The numbers of
// the enumerations are part of the recording's format.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/units.h"

namespace memwhy {

// How a hop follows from the one before it, or what kind of root it is.
enum class Link : uint8_t {
  kModule,     // A root. label: the module's name, or a .NET class's
  kFrame,      // A root. label: the running function
  kOutside,    // A root that native code refers to. label: the function, if it is an operand
  kGarbage,    // A root that is a member of an unreachable cycle.
  kAttribute,  // label: the name
  kLocal,      // label: a frame's variable
  kIndex,      // label: the position
  kKey,        // label: the key as Python source, or empty where it would be the job's data
  kUnnamed,
  kChain,      // Many references, left out.
  kNative,     // A run of C or C++ objects. type: their classes, separated by spaces.
  kFinalizer,  // A root in .NET. Its children are dead, and their finalizers have not run.
  kManaged,    // A root in .NET that is neither a class nor a method. label: what it is
  kVariable,   // A root in a library. label: its symbol, if it has one. type: the library
  kStack,      // A root on a thread's native stack.
  kIdle,       // A path by itself. A pool's own tables say that these bytes are free.
};

// Where an object is itself a class, its type ends with this and its name: "type class:mesa.Agent".
inline constexpr char kClassPrefix[] = " class:";

// One reference on a path. Paths share their beginnings, so hops form a forest, in which a parent
// precedes its children. Two blocks in `kept[0]` and `kept[1]` make four hops:
//
//     index  parent  link       label     type
//     0              module     __main__
//     1      0       attribute  kept      list
//     2      1       index      0         numpy.ndarray
//     3      1       index      1         numpy.ndarray
struct Hop {
  std::optional<uint32_t> parent;
  Link link = Link::kUnnamed;
  std::string label;
  std::string type;
  std::optional<int64_t> length;
  int64_t count = 1;                // In a census, one hop can stand for many like ones.
  std::optional<int64_t> capacity;  // The most items that it will take, as a deque's maxlen says.
};

// A library's variable or a word on a thread's stack, which may only look like a pointer.
inline bool is_native_root(const Hop& hop) {
  return hop.link == Link::kVariable || hop.link == Link::kStack;
}

inline bool is_jobs_class(const Hop& hop) {
  return hop.type.starts_with("__main__.") || hop.type.starts_with("__mp_main__.");
}

struct Target {
  StackId stack = 0;
  std::optional<uint32_t> hop;  // The last on its path. Absent if nothing reached it.
  Bytes size = 0;
  Bytes weight = 0;
  Bytes viewed = 0;  // How much of it arrays or tensors show. 0 if none does.
  // Bit N is set if every way to the block passes the hop at depth N of its path.
  int64_t dominators = -1;
  std::optional<uint32_t> other_hop;  // The end of a path that goes around one of the others.
};

// One of PyTorch's. A parent precedes its children.
struct Module {
  int64_t address = 0;
  std::optional<uint32_t> parent;
  std::string name;             // In its parent.
  std::optional<uint32_t> hop;  // Absent if it was gone by the end of the search.
};

enum class SearchOutcome : uint8_t {
  kComplete,
  kOutOfTime,
  kOutOfMemory,
  kFailed,      // The process ended meanwhile, or its runtime was not as expected.
  kSwappedOut,  // Some pages were left unread, since that would have brought them back.
  kNoRuntime,   // It has no Python or .NET that we can read.
  kNoAccess,
};

// TorchSharp's own counts of tensors, on all threads and from the start.
struct ScopeCounts {
  std::optional<int64_t> made_outside;  // While no dispose scope was open.
  std::optional<int64_t> detached;      // Made in a scope, and then taken out of all of them.
};

struct Search {
  ProcessId process = 0;
  Seconds time = 0;
  Seconds work = 0;  // Of the recorder's processor time.
  SearchOutcome outcome = SearchOutcome::kFailed;
  bool collector_enabled = true;
  int64_t objects_visited = 0;
  // Its targets are a sample of all that the walk came to, and have no stacks. Otherwise they are
  // the probe's samples from the lines that grow.
  bool is_census = false;
  bool is_exact = true;  // No block's size was guessed, and no reference was left out.
  std::vector<Hop> hops;
  std::vector<Target> targets;
  std::vector<Module> modules;  // Only a search for a peak lists them.
  ScopeCounts scopes;

  // Null if nothing reached it.
  [[nodiscard]] const Hop* root_of(const Target& target) const {
    const Hop* hop = target.hop ? &hops[*target.hop] : nullptr;
    while (hop != nullptr && hop->parent) hop = &hops[*hop->parent];
    return hop;
  }

  // Its blocks are regions of a pool, and the targets are the pool's own blocks and its idle part.
  [[nodiscard]] bool has_divided(StackId stack) const {
    return std::ranges::any_of(targets, [&](const Target& target) {
      return target.stack == stack && target.hop && hops[*target.hop].link == Link::kIdle;
    });
  }

  // Only dead .NET objects lead to it.
  [[nodiscard]] bool awaits_finalizer(const Target& target) const {
    return target.hop && root_of(target)->link == Link::kFinalizer;
  }
};

}  // namespace memwhy
