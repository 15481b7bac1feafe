// The question "who holds these blocks?" and the agent's answer.
#pragma once

#include <atomic>
#include <cstdint>

namespace memwhy::protocol {

inline constexpr uint32_t kMaxSearchStacks = 1 << 13;
inline constexpr uint32_t kMaxSearchPools = 1 << 8;
inline constexpr uint32_t kMaxSearchTargets = 1 << 10;
inline constexpr uint32_t kMaxSearchHops = 1 << 13;

// The agent's library, which lies beside the probe's, and its entry point.
inline constexpr char kAgentLibrary[] = "libmemwhy_agent.so";
inline constexpr char kAgentEntry[] = "memwhy_search";

struct SearchRequest {
  std::atomic<uint32_t> serial;  // Raised last. Answered when SearchResult::serial equals it.
  uint32_t work_ms;              // Of processor time.
  uint32_t pause_ms;             // By the clock.
  uint64_t budget_bytes;
  char package[64];  // Part of the path of the library that allocated them, or empty.
  uint32_t stack_count;
  uint32_t stacks[kMaxSearchStacks];  // Sorted. The targets are their live samples.
  uint32_t pool_count;
  uint32_t pools[kMaxSearchPools];  // Sorted. Those of the stacks whose blocks a library divides.
};

// How a hop follows from the one before it. The first four begin a path.
enum class Link : uint8_t {
  kModule,     // label: the module's name
  kFrame,      // label: the running function
  kOutside,    // Referenced from native code, or from an expression in progress.
  kGarbage,    // A member of an unreachable cycle.
  kAttribute,  // label: the name
  kLocal,      // label: a frame's variable
  kIndex,      // label: the position
  kKey,        // label: the key as Python source, or empty where it would be the job's data
  kUnnamed,
  kChain,   // Many references, left out.
  kNative,  // A run of C or C++ objects. type: their classes, separated by spaces.
  // In .NET a path is one of these alone.
  kFinalizer,  // Only dead objects lead to it, and their finalizers have not run.
  kManaged,    // A live object leads to it.
};
inline constexpr auto kLastLink = Link::kManaged;

inline constexpr uint32_t kNoHop = UINT32_MAX;
inline constexpr int64_t kNoLength = -1;

// Paths share their beginnings, so hops form a forest in which a parent precedes its children.
struct Hop {
  uint32_t parent;
  Link link;
  int64_t length;
  char label[64];
  char type[176];
};

struct Target {
  uint32_t stack;
  uint32_t hop;  // The last on the path to the block, or kNoHop if none was found.
  uint64_t size;
  uint64_t weight;
  uint64_t viewed;  // How much of the block its arrays or tensors show, or 0 if it has none.
};

enum class SearchOutcome : uint8_t { kComplete, kOutOfTime, kOutOfMemory, kFailed };

struct SearchResult {
  std::atomic<uint32_t> serial;
  std::atomic<uint64_t> bytes_held;  // By a search in progress.
  SearchOutcome outcome;
  uint8_t collector_enabled;
  uint64_t pause_ns;
  uint64_t objects_visited;
  uint32_t target_count;
  uint32_t hop_count;
  Target targets[kMaxSearchTargets];
  Hop hops[kMaxSearchHops];
};

}  // namespace memwhy::protocol
