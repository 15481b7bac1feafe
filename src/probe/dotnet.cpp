#include "probe/dotnet.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "probe/agent_thread.h"
#include "probe/lifecycle.h"
#include "probe/next.h"
#include "probe/state.h"

namespace memwhy::probe {
namespace {

using protocol::Collection;
using protocol::Reservation;
using protocol::SearchOutcome;
using protocol::Tables;

constexpr size_t kLeastReservation = 8 << 20;

// These belong to the hook's thread.
uint64_t g_search_began_ns;
int64_t g_collections_after_search = -1;

bool is_runtime(const void* caller) {
  dl_find_object module{};
  if (_dl_find_object(const_cast<void*>(caller), &module) != 0) return false;
  const std::string_view path = module.dlfo_link_map->l_name;
  return path.ends_with("/libcoreclr.so") || path.find("/libclrgc") != std::string_view::npos;
}

// The runtime reserves memory before it opens its perf map.
void make_perf_map_folder() {
  const InProbe in_probe;
  const char* folder = std::getenv(protocol::kPerfMapFolderVariable);
  if (folder != nullptr && std::strstr(folder, protocol::kPerfMapFolderPrefix) != nullptr)
    mkdir(folder, 0700);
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
  if (size < kLeastReservation || protection != PROT_NONE || !is_runtime(caller)) return false;
  tables->header.limits |= protocol::kRunsDotnet;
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

bool is_finalizing_for_us() {
  char name[16] = {};
  return g_image.collecting && prctl(PR_GET_NAME, name) == 0 &&
         std::string_view(name) == ".NET Finalizer";
}

// The hook calls it several times a second. `tensors` is negative without TorchSharp. If a search
// is wanted, it returns the milliseconds that a collection may take, and `memwhy_dotnet_collected`
// must follow.
MEMWHY_HOOK uint32_t memwhy_dotnet_poll(int64_t collections, int64_t tensors) {
  const InProbe in_probe;
  Tables* tables = current_tables();
  if (tables == nullptr) return 0;
  tables->header.limits |= protocol::kRunsDotnet | protocol::kHasDotnetHook;
  tables->dotnet.collections = collections;
  tables->dotnet.tensors = tensors + 1;
  // A collection of the job's own would have freed them by now.
  if (g_collections_after_search >= 0 && collections > g_collections_after_search) {
    g_image.samples.release_finalized(*tables);
    g_collections_after_search = -1;
  }
  const uint32_t serial = tables->control.search.serial;
  if (g_image.search_serial.exchange(serial) == serial) return 0;
  return std::max(1U, tables->control.search.work_ms);
}

MEMWHY_HOOK void memwhy_dotnet_collecting() {
  g_search_began_ns = now_ns();
  g_image.collecting = true;
}

// `heap_bytes` is 0 unless every generation was collected and compacted.
MEMWHY_HOOK void memwhy_dotnet_collected(Collection outcome, int64_t collections, int64_t pause_ns,
                                         int64_t heap_bytes) {
  const InProbe in_probe;
  Tables* tables = g_image.tables;
  if (tables == nullptr) return;
  g_image.collecting = false;
  protocol::SearchResult& result = tables->search;
  result.outcome = SearchOutcome::kFailed;
  result.target_count = result.step_count = 0;
  result.pause_ns = pause_ns;
  if (outcome == Collection::kDone) {
    g_collections_after_search = collections;
    tables->header.limits &= ~protocol::kDotnetCallsUnending;
    using Scan = void(Tables&, uint64_t born_before_ns, uint64_t heap_bytes);
    if (auto* scan = reinterpret_cast<Scan*>(agents_entry(protocol::kScanEntry)))
      scan(*tables, g_search_began_ns, heap_bytes);
  } else if (g_search_began_ns == 0) {
    tables->header.limits |= outcome == Collection::kCallsUntracked
                                 ? protocol::kDotnetCallsUntracked
                                 : protocol::kDotnetCallsUnending;
  }
  result.serial.store(g_image.search_serial, std::memory_order_release);
}

}  // namespace memwhy::probe
