// What the probe, the start-up hook and the profiler tell of a .NET runtime.
#pragma once

#include <atomic>
#include <cstdint>

namespace memwhy::protocol {

inline constexpr char kDotnetHook[] = "Memwhy.StartupHook.dll";
inline constexpr char kDotnetHooksVariable[] = "DOTNET_STARTUP_HOOKS";
inline constexpr char kDotnetProfiler[] = "libmemwhy_dotnet.so";
// The folder for the names of compiled methods. The probe makes ours once it sees a runtime.
inline constexpr char kPerfMapFolderVariable[] = "DOTNET_PerfMapJitDumpPath";
inline constexpr char kPerfMapFolderPrefix[] = "/memwhy-dotnet-";

// The hook keeps so many objects alive, each by another kind of root, for a scan to check itself.
inline constexpr int kMarkers = 4;

// Address space that the runtime has set aside for its heaps. It is free if `size` is 0.
struct Reservation {
  std::atomic<uint64_t> begin;
  std::atomic<uint64_t> size;

  [[nodiscard]] bool contains(uint64_t address) const { return address - begin < size; }
};
inline constexpr uint32_t kMaxReservations = 64;
inline constexpr uint32_t kMaxHandleSegments = 1024;  // Of 7,680 handles each.

// The profiler lists what the runtime loads and compiles. An entry is this, and then its details.
struct Loaded {
  enum class Kind : uint32_t {
    kModule,  // Details: its path, in UTF-16.
    kClass,   // Details: the ids of its type arguments.
    kCode,    // Details: CodeRanges.
  };
  Kind kind;
  uint32_t token;   // Of the class or the method, in its module's metadata.
  uint64_t id;      // For a class, what its objects begin with. For code, its first address.
  uint64_t module;  // The id of one that was listed earlier.
};

// The runtime's COR_DEBUG_IL_TO_NATIVE_MAP: which machine code came from which part of a method.
struct CodeRange {
  int32_t intermediate;  // An offset in its IL. Negative for code that has none, as a prologue.
  uint32_t begin;
  uint32_t end;
};

// Each entry follows a word with its size in bytes, which is written last. What does not fit is
// left out.
inline constexpr uint32_t kLoadedWords = 1 << 20;
struct LoadedList {
  std::atomic<uint64_t> words_used;
  std::atomic<uint64_t> words[kLoadedWords];
};

struct DotnetTables {
  Reservation reservations[kMaxReservations];
  std::atomic<uint32_t> handle_segment_count;  // More than fit, if some are missing.
  std::atomic<uint64_t> handle_segments[kMaxHandleSegments];
  std::atomic<uint64_t> marker_type;
  std::atomic<uint64_t> collections;
  std::atomic<uint64_t> managed_bytes;  // In objects, live or dead.
  std::atomic<uint64_t> looks;          // How often the hook has counted those.
  std::atomic<uint64_t> tensors;        // TorchSharp's count, plus one. 0 without TorchSharp.
  LoadedList loaded;
};

}  // namespace memwhy::protocol
