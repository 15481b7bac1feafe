// PyTorch's allocator for GPUs tells its profiler of every block and every failure, with its
// totals, whether or not a profiler runs. Standing in front of those two calls needs neither
// CUDA nor Python. The first is made under the allocator's lock for that device.
#include <dlfcn.h>

#include "injected/probe/lifecycle.h"
#include "injected/probe/next.h"
#include "injected/probe/record.h"
#include "injected/probe/refusal.h"
#include "injected/probe/state.h"

#define MEMWHY_REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define MEMWHY_REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

namespace memwhy::probe {

// As c10::Device.
struct Device {
  int8_t type;
  uint8_t index;

  [[nodiscard]] bool is_cuda() const { return type == 1 && index < protocol::kMaxDevices; }
  [[nodiscard]] uint8_t number() const { return index + 1; }
};

MEMWHY_HOOK void report_usage(void* block, int64_t change, size_t allocated, size_t reserved,
                              Device device) asm(MEMWHY_REPORT_USAGE);
MEMWHY_HOOK void report_failure(int64_t size, size_t allocated, size_t reserved,
                                Device device) asm(MEMWHY_REPORT_FAILURE);

namespace {

// Python and .NET load libc10 privately, where RTLD_NEXT does not look.
void* find_original(const char* name, const void* caller) {
  const InProbe in_probe;
  void* function = dlsym(RTLD_NEXT, name);
  Dl_info calling{};
  dladdr(caller, &calling);
  for (const char* path : {"libc10.so", calling.dli_fname}) {
    if (function != nullptr || path == nullptr) break;
    if (void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) function = dlsym(library, name);
  }
  dlerror();
  return g_program.probe.contains(reinterpret_cast<uintptr_t>(function)) ? nullptr : function;
}

template <typename... Arguments>
void pass_on(const char* name, const void* caller, Arguments... arguments) {
  static std::atomic<void*> original;
  static std::atomic<bool> is_known;
  if (!is_known) {
    original = find_original(name, caller);
    is_known = true;
  }
  if (void* function = original) reinterpret_cast<void (*)(Arguments...)>(function)(arguments...);
}

protocol::Tables* tables_for(Device device) {
  if (!device.is_cuda() || t_thread.in_probe) return nullptr;
  const InProbe in_probe;
  return current_tables();
}

void count(protocol::DeviceCounters& counters, uint64_t allocated, uint64_t reserved) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  counters.allocated.store(allocated, kRelaxed);
  counters.reserved.store(reserved, kRelaxed);
  if (allocated < counters.lowest.load(kRelaxed)) counters.lowest.store(allocated, kRelaxed);
  if (allocated > counters.highest.load(kRelaxed)) counters.highest.store(allocated, kRelaxed);
}

}  // namespace

void report_usage(void* block, int64_t change, size_t allocated, size_t reserved, Device device) {
  if (protocol::Tables* tables = tables_for(device)) {
    count(tables->devices[device.index], allocated, reserved);
    if (change > 0) {
      const auto size = static_cast<uint64_t>(change);
      record({.address = reinterpret_cast<uintptr_t>(block),
              .size = size,
              .weight = size,
              .kind = protocol::BlockKind::kDeviceTensor,
              .device = device.number()},
             1);
    } else {
      const Freeing freeing(block);
    }
  }
  pass_on(MEMWHY_REPORT_USAGE, __builtin_return_address(0), block, change, allocated, reserved,
          device);
}

void report_failure(int64_t size, size_t allocated, size_t reserved, Device device) {
  if (device.is_cuda()) note_refusal(device.number(), size, allocated, reserved);
  pass_on(MEMWHY_REPORT_FAILURE, __builtin_return_address(0), size, allocated, reserved, device);
}

}  // namespace memwhy::probe
