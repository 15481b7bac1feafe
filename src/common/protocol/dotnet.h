// What the probe and the start-up hook tell of a .NET runtime.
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

struct DotnetTables {
  Reservation reservations[kMaxReservations];
  std::atomic<uint32_t> handle_segment_count;  // More than fit, if some are missing.
  std::atomic<uint64_t> handle_segments[kMaxHandleSegments];
  std::atomic<uint64_t> marker_type;
  std::atomic<uint64_t> collections;
  std::atomic<uint64_t> looks;    // How often the hook has counted those.
  std::atomic<uint64_t> tensors;  // TorchSharp's count, plus one. 0 without TorchSharp.
};

}  // namespace memwhy::protocol
