#include "collect/nvml.h"

#include <dlfcn.h>

namespace memwhy {
namespace {

// As in nvml.h, against which the tests' stand-in for the library is built.
constexpr int kSuccess = 0;
constexpr int kFunctionNotFound = 13;
struct Memory {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};
struct ProcessInfo {
  unsigned pid;
  uint64_t used;  // All ones if it is not known.
  unsigned gpu_instance;
  unsigned compute_instance;
};

Bytes known(uint64_t bytes) { return bytes < uint64_t{1} << 46 ? static_cast<Bytes>(bytes) : 0; }

}  // namespace

template <typename... Arguments>
int Nvml::call(const char* function, Arguments... arguments) const {
  const auto entry = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, function));
  return entry != nullptr ? entry(arguments...) : kFunctionNotFound;
}

std::map<int, Bytes> Nvml::users_of(void* device) const {
  std::vector<ProcessInfo> processes(1024);
  auto count = static_cast<unsigned>(processes.size());
  std::map<int, Bytes> used;
  if (call("nvmlDeviceGetComputeRunningProcesses_v3", device, &count, processes.data()) != kSuccess)
    return used;
  processes.resize(count);
  for (const ProcessInfo& process : processes)
    used[static_cast<int>(process.pid)] += known(process.used);
  return used;
}

// Under MIG each instance is a device, with a capacity of its own.
std::vector<void*> Nvml::parts_of(void* device) const {
  constexpr unsigned kMostInstances = 16;
  unsigned mode = 0;
  unsigned pending = 0;
  if (call("nvmlDeviceGetMigMode", device, &mode, &pending) != kSuccess || mode == 0)
    return {device};
  std::vector<void*> parts;
  for (unsigned index = 0; index < kMostInstances; ++index) {
    if (void* part = nullptr;
        call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, &part) == kSuccess)
      parts.push_back(part);
  }
  return parts;
}

std::vector<Gpu> Nvml::read() {
  if (!is_usable_) {
    library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    is_usable_ = library_ != nullptr && call("nvmlInit_v2") == kSuccess;
  }
  unsigned count = 0;
  if (!*is_usable_ || call("nvmlDeviceGetCount_v2", &count) != kSuccess) return {};
  std::vector<Gpu> gpus;
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    if (call("nvmlDeviceGetHandleByIndex_v2", index, &device) != kSuccess) {
      gpus.emplace_back();
      continue;
    }
    for (void* part : parts_of(device)) {
      Memory memory{};
      call("nvmlDeviceGetMemoryInfo", part, &memory);
      gpus.push_back({known(memory.total), known(memory.free), users_of(part)});
    }
  }
  return gpus;
}

}  // namespace memwhy
