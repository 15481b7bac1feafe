#include "injected/probe/integrations/dotnet.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "common/machine/memory.h"
#include "injected/interpose/modules.h"
#include "injected/probe/lifecycle.h"
#include "injected/probe/next.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

using protocol::Reservation;
using protocol::Tables;

constexpr size_t kLeastReservation = 8 << 20;
// The runtime asks for this much, and trims it to an aligned segment of a handle table.
constexpr size_t kHandleSegment = 64 << 10;
constexpr size_t kHandleReservation = 2 * kHandleSegment - machine::kPageSize;

bool is_runtime(const void* caller) {
  const std::string_view path = interpose::module_at(caller).path;
  return path.ends_with("/libcoreclr.so") || path.find("/libclrgc") != std::string_view::npos;
}

// The runtime reserves memory before it opens its perf map.
void make_perf_map_folder() {
  const InProbe in_probe;
  const char* folder = std::getenv(protocol::kPerfMapFolderVariable);
  if (folder != nullptr && std::strstr(folder, protocol::kPerfMapFolderPrefix) != nullptr)
    mkdir(folder, 0700);
}

void note_handle_segment(protocol::DotnetTables& dotnet, uintptr_t reserved) {
  const uintptr_t segment = (reserved + kHandleSegment - 1) / kHandleSegment * kHandleSegment;
  for (const uint64_t known : dotnet.handle_segments) {
    if (known == segment) return;
  }
  const uint32_t slot = dotnet.handle_segment_count++;
  if (slot < protocol::kMaxHandleSegments) dotnet.handle_segments[slot] = segment;
}

}  // namespace

bool is_dotnet_heap(const void* address, size_t size, int protection, const void* caller) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  Tables* tables = g_image.tables;
  if (tables == nullptr) return false;
  if (g_image.has_reservations) {
    for (const Reservation& reservation : tables->dotnet.reservations) {
      if (reservation.contains(begin) && is_runtime(caller)) return true;
    }
  }
  if (size == kHandleReservation && protection == PROT_NONE && is_runtime(caller))
    note_handle_segment(tables->dotnet, begin);
  if (size < kLeastReservation || protection != PROT_NONE || !is_runtime(caller)) return false;
  tables->header.flags |= protocol::kRunsDotnet;
  if (!g_image.has_reservations.exchange(true)) make_perf_map_folder();
  for (Reservation& reservation : tables->dotnet.reservations) {
    if (uint64_t unused = 0; reservation.begin.compare_exchange_strong(unused, begin)) {
      reservation.size = size;
      return true;
    }
  }
  return false;
}

// The runtime trims each to an alignment, and later releases it whole.
void forget_dotnet_heap(const void* address, size_t size) {
  if (!g_image.has_reservations) return;
  for (Reservation& reservation : g_image.tables.load()->dotnet.reservations) {
    if (!reservation.contains(reinterpret_cast<uintptr_t>(address)) || size < reservation.size / 2)
      continue;
    reservation.size = 0;
    reservation.begin = 0;
  }
}

// The hook calls it several times a second. `tensors` is negative without TorchSharp.
MEMWHY_HOOK void memwhy_dotnet_report(int64_t collections, int64_t bytes, int64_t tensors,
                                      uintptr_t marker_type) {
  const InProbe in_probe;
  Tables* tables = current_tables();
  if (tables == nullptr) return;
  tables->header.flags |= protocol::kRunsDotnet | protocol::kHasDotnetHook;
  tables->dotnet.marker_type = marker_type;
  tables->dotnet.tensors = tensors + 1;
  tables->dotnet.collections = collections;
  tables->dotnet.managed_bytes = bytes;
  ++tables->dotnet.looks;
}

// The profiler calls it from any thread.
MEMWHY_HOOK void memwhy_dotnet_list(const protocol::Loaded* entry, const void* details,
                                    size_t size) {
  const InProbe in_probe;
  Tables* tables = current_tables();
  if (tables == nullptr) return;
  tables->header.flags |= protocol::kHasDotnetProfiler;
  protocol::LoadedList& list = tables->dotnet.loaded;
  const size_t words = 1 + (sizeof *entry + size + 7) / 8;
  const uint64_t at = list.words_used.fetch_add(words);
  if (at + words > protocol::kLoadedWords) return;
  auto* bytes = reinterpret_cast<char*>(&list.words[at + 1]);
  std::memcpy(bytes, entry, sizeof *entry);
  std::memcpy(bytes + sizeof *entry, details, size);
  list.words[at] = sizeof *entry + size;
}

}  // namespace memwhy::probe
