// Stands in for NVIDIA's library: two GPUs, of which the job uses the second.
#include <nvml.h>

#include <cstdlib>
#include <fstream>

struct nvmlDevice_st {  // NOLINT(readability-identifier-naming)
  bool is_used;
};

namespace {

constexpr unsigned long long kCapacity = 8ULL << 30;
nvmlDevice_st g_devices[] = {{false}, {true}};

nvmlProcessInfo_t job_on(nvmlDevice_t device) {
  nvmlProcessInfo_t job{};
  if (device->is_used) std::ifstream(std::getenv("FAKE_GPU")) >> job.pid >> job.usedGpuMemory;
  return job;
}

}  // namespace

nvmlReturn_t nvmlInit_v2() { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = std::size(g_devices);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  *device = &g_devices[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  memory->total = kCapacity;
  memory->used = job_on(device).usedGpuMemory;
  memory->free = kCapacity - memory->used;
  return NVML_SUCCESS;
}

// A stranger comes first, so a wrong size of the struct would show.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* infos) {
  if (*count < 2) return NVML_ERROR_INSUFFICIENT_SIZE;
  *count = 2;
  infos[0] = {.pid = 1, .usedGpuMemory = static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE)};
  infos[1] = job_on(device);
  return NVML_SUCCESS;
}
