// The layout of the memory that one process image shares with the recorder.
//
// The probe writes and the recorder reads, except in Control. The job can scribble over any of it,
// so a reader checks every index and length. Pages that are never written cost nothing.
#pragma once

#include <atomic>
#include <cstdint>

#include "common/protocol/devices.h"
#include "common/protocol/dotnet.h"
#include "common/protocol/peaks.h"

namespace memwhy::protocol {

inline constexpr uint64_t kMagic = 0x7968776d656d;  // "memwhy"
inline constexpr uint32_t kVersion = 5;

// Names the abstract socket to which each process image sends its tables.
inline constexpr char kSocketVariable[] = "MEMWHY_SOCKET";
// If it is set, no framework is hooked.
inline constexpr char kNoStepsVariable[] = "MEMWHY_NO_STEPS";
// It lies beside the probe's library.
inline constexpr char kAdaptersFile[] = "_adapters.py";

inline constexpr uint64_t kFirstInterval = uint64_t{256} << 10;
inline constexpr uint32_t kMaxSamples = 1 << 16;
inline constexpr uint32_t kMaxStackNodes = 1 << 19;
inline constexpr uint32_t kMaxPythonLines = 1 << 16;
inline constexpr uint32_t kMaxTextBytes = 1 << 21;

enum class BlockKind : uint8_t {
  kNone,
  kMalloc,
  kSmallObject,     // Inside an arena, whose bytes the ledger already counts.
  kArena,           // One of pymalloc's, whose small objects are sampled.
  kUnsampledArena,  // One made before that began. It stands in for its objects.
  kAllocatorMapping,
  kAnonymousMapping,
  kSharedMapping,
  kFileMapping,
  kUnmappedFile,  // In /dev/shm. The recorder finds these; the probe never samples one.
  kDeviceTensor,
};
inline constexpr auto kLastKind = BlockKind::kDeviceTensor;

// An arena's objects count in its place, and an allocator's mapping only holds other blocks.
inline bool counts_as_live(BlockKind kind) {
  return kind != BlockKind::kNone && kind != BlockKind::kArena &&
         kind != BlockKind::kAllocatorMapping && kind != BlockKind::kFileMapping;
}

// How a process differs from the usual, mostly by what the probe cannot see. Bits of
// Header::flags.
enum ProcessFlag : uint32_t {
  kUnknownInterpreter = 1 << 0,
  kMallocBypassesProbe = 1 << 1,
  kNewBypassesProbe = 1 << 2,
  kStackTableFull = 1 << 3,
  kOtherAllocator = 1 << 4,  // Not glibc's malloc.
  kOnOurHeap = 1 << 5,
  kRunsDotnet = 1 << 6,
  kHasDotnetHook = 1 << 7,
  kOtherLibc = 1 << 8,  // Not glibc, or too old a one.
  kSanitized = 1 << 9,
  kLockAbandoned = 1 << 10,
  kRecorderGone = 1 << 11,
  kFreeThreaded = 1 << 12,  // A Python with no GIL.
  kHasDotnetProfiler = 1 << 13,
  kEmulatedKernel = 1 << 14,  // gVisor. The recorder sets it.
};
// With any of these, the probe only passes calls on.
inline constexpr uint32_t kProbeIsOff = kOtherLibc | kSanitized | kLockAbandoned | kRecorderGone;

struct Block {
  uint64_t address;
  uint64_t size;
  uint64_t weight;   // The bytes that this sample stands for.
  uint64_t born_ns;  // CLOCK_MONOTONIC
  uint32_t stack;
  BlockKind kind;
  uint8_t backed;   // A shared segment whose pages exist even if this process never touches them.
  uint8_t device;   // 0 for the host, and N + 1 for cuda:N.
  uint64_t module;  // The address of the PyTorch module whose forward pass made it, or 0.
};

// A sequence lock: `version` is odd while the block is being written.
struct Sample {
  std::atomic<uint32_t> version;
  Block block;
  Lifetime lifetime;

  void write(const Block& value, Lifetime span) {
    const uint32_t before = version.load(std::memory_order_relaxed);
    version.store(before + 1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_release);
    block = value;
    lifetime = span;
    version.store(before + 2, std::memory_order_release);
  }

  // False for an empty slot, and for one caught changing. The block may have been freed.
  bool read(Block& out, Lifetime& span) const {
    const uint32_t before = version.load(std::memory_order_acquire);
    out = block;
    span = lifetime;
    std::atomic_thread_fence(std::memory_order_acquire);
    return before % 2 == 0 && before == version.load(std::memory_order_relaxed) &&
           out.kind != BlockKind::kNone && out.kind != BlockKind::kUnmappedFile &&
           out.kind <= kLastKind && out.device <= kMaxDevices;
  }

  // The same for a live block.
  bool read(Block& out) const {
    Lifetime span{};
    return read(out, span) && !span.has_ended();
  }
};

// A frame is a return address, or one of these tags plus an index into Tables::lines.
inline constexpr uint64_t kPythonFrame = uint64_t{1} << 63;
inline constexpr uint64_t kBorrowedFrame = uint64_t{1} << 62;  // Read from another thread.
inline constexpr uint64_t kUsersFrame = uint64_t{1} << 61;     // The last to go when room is short.

// Stacks form a tree. Node 0 is the empty stack, and a caller always precedes its callees.
struct StackNode {
  uint64_t frame;
  uint32_t caller;
  uint32_t chain;  // The probe's own hash chain.
};

struct PythonLine {
  uint32_t function;  // Offsets of NUL-terminated UTF-8 in Tables::text.
  uint32_t file;
  uint32_t line;
};

struct Header {
  uint64_t magic;
  uint32_t version;
  uint32_t forked;  // This image began with fork, so it shares pages with its parent.
  std::atomic<uint32_t> python_version;  // As PY_VERSION_HEX, or 0.
  std::atomic<uint32_t> flags;
  std::atomic<uint64_t> interval;
  std::atomic<uint64_t> samples_taken;
  std::atomic<uint64_t> teardown_ns;    // When the process began to shut down, or 0.
  std::atomic<uint64_t> finalizing;     // The address of a word that Python sets as it shuts down.
  std::atomic<uint64_t> environment;    // The address of `environ`.
  std::atomic<uint64_t> segment_bytes;  // Of all the shared mappings ever made.
  std::atomic<uint64_t> heap_cache;
  std::atomic<uint64_t> kernel_peak;    // Its highest resident size, noted as it exits.
  std::atomic<uint32_t> segment_stack;  // Of the latest.
  std::atomic<uint32_t> sample_slots_used;
  std::atomic<uint32_t> stack_nodes_used;
  // While these differ, a block that is being resized has lost its old sample and has no new one.
  std::atomic<uint32_t> moves_begun;
  std::atomic<uint32_t> moves_ended;
  int32_t pid;  // As the process sees it.
  char name[16];

  [[nodiscard]] bool is_off() const {
    return (flags.load(std::memory_order_relaxed) & kProbeIsOff) != 0;
  }
};

// A step or a phase that the job announces.
struct Mark {
  std::atomic<uint8_t> is_named;
  char name[47];
  uint32_t depth;
  std::atomic<uint64_t> count;
  std::atomic<uint64_t> closed_ns;  // The time within it, up to when it last ended.
  std::atomic<uint64_t> open_since_ns;
};
inline constexpr uint32_t kMaxMarks = 32;
inline constexpr char kStepMark[] = "step";
inline constexpr char kOptimizerMark[] = "optimizer step";
inline constexpr char kOptimizerClassMark[] = "optimizer: ";  // Its class follows. It never begins.
inline constexpr char kGraphCaptureMark[] = "CUDA graph capture";

// The cells that a notebook has run. Each is its number, its file and its source, and a NUL ends
// each of the three. Cells that do not fit are left out.
struct Cells {
  std::atomic<uint32_t> used;
  char text[1 << 22];
};

// What the supervisor asks of the job. The probe looks at it on the hooks' slow path.
struct Control {
  std::atomic<uint32_t> sample_small_objects;
  std::atomic<int32_t> fine_samples;          // So many more are taken at a shorter interval:
  std::atomic<uint32_t> fine_shift;           // the usual one, halved so many times.
  std::atomic<int32_t> recorder_pid;          // 0 if the process could not see it by that number.
  std::atomic<uint32_t> pauses_when_refused;  // Until the recorder has seen what holds the memory.
};

struct Tables {
  Header header;
  Control control;
  Mark marks[kMaxMarks];
  Sample samples[kMaxSamples];
  StackNode stacks[kMaxStackNodes];
  PythonLine lines[kMaxPythonLines];
  char text[kMaxTextBytes];
  Cells cells;
  HighWater high_water[1 + kMaxDevices];  // By Block::device.
  Refusal refusal;
  DeviceCounters devices[kMaxDevices];  // By CUDA's number.
  DotnetTables dotnet;
};

}  // namespace memwhy::protocol
