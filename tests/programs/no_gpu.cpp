// A CUDA runtime whose kernels do nothing, so that PyPI's torch runs unchanged with device="cuda":
// with its own caching allocator, autograd thread, CUDA graphs and pinned memory. It also answers
// as NVML. tests/simulated_gpu.py builds it, and makes every call that is not here succeed.
//
//     NO_GPU_MIB         the capacity
//     NO_GPU_OTHERS_MIB  what other programs use
//     NO_GPU_HOST_PIDS   NVML gives pids that are not ours, as in a container
//     NO_GPU_MIG         the device is one instance of a GPU that is seven times as large
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

namespace {

// NVML is asked in another process.
struct User {
  unsigned pid;
  size_t used;
};

User& user() {
  static User* const kOnly = [] {
    const int file = open(getenv("NO_GPU_FILE"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ftruncate(file, sizeof(User)) != 0) abort();
    void* page = mmap(nullptr, sizeof(User), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return static_cast<User*>(page);
  }();
  return *kOnly;
}

size_t setting(const char* name, size_t otherwise) {
  const char* text = getenv(name);
  return text != nullptr ? strtoul(text, nullptr, 10) : otherwise;
}

size_t capacity() { return setting("NO_GPU_MIB", 81920) << 20; }
size_t others() { return setting("NO_GPU_OTHERS_MIB", 0) << 20; }
bool has_mig() { return setting("NO_GPU_MIG", 0) != 0; }

struct Runtime {
  std::mutex lock;
  std::map<void*, size_t> blocks;
  std::map<const void*, size_t> pinned;
  size_t used = size_t{400} << 20;          // At first, the context.
  uintptr_t next_address = 0x600000000000;  // Never mapped, so nothing may read it.
  uintptr_t next_handle = 0x1000;
  cudaStream_t capturing = nullptr;
  unsigned long long captures = 0;
};

// PyTorch frees tensors after static objects are destroyed.
Runtime& runtime() {
  static auto* const kOnly = new Runtime;
  return *kOnly;
}

thread_local cudaError_t t_last_error = cudaSuccess;

template <typename Out, typename Value>
cudaError_t give(Out* out, Value value) {
  if (out != nullptr) *out = value;
  return cudaSuccess;
}

template <typename Handle>
cudaError_t make(Handle* out) {
  return give(out, reinterpret_cast<Handle>(runtime().next_handle += 16));
}

int succeed() { return 0; }

// NVML's handles. Of the two GPUs the job has the first, or its instance.
enum Device : uintptr_t { kFirst = 1, kSecond, kInstance };
bool is_jobs(Device device) { return device == (has_mig() ? kInstance : kFirst); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaGetLastError() { return std::exchange(t_last_error, cudaSuccess); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) { return give(value, 1); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int) {
  *device = {.name = "no GPU"};
  device->major = 8;
  device->totalGlobalMem = capacity();
  device->warpSize = 32;
  device->multiProcessorCount = 108;
  device->maxThreadsPerBlock = 1024;
  device->maxThreadsPerMultiProcessor = 2048;
  device->maxBlocksPerMultiProcessor = 32;
  device->regsPerMultiprocessor = 65536;
  device->sharedMemPerBlock = 49152;
  device->sharedMemPerBlockOptin = device->sharedMemPerMultiprocessor = 163840;
  std::ranges::copy(std::initializer_list<int>{1024, 1024, 64}, device->maxThreadsDim);
  std::ranges::copy(std::initializer_list<int>{INT32_MAX, 65535, 65535}, device->maxGridSize);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  give(least, 0);
  return give(greatest, -3);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  give(total, capacity());
  return give(free, capacity() - runtime().used - others());
}

cudaError_t cudaMalloc(void** out, size_t size) {
  Runtime& gpu = runtime();
  const std::scoped_lock locked(gpu.lock);
  if (gpu.used + others() + size > capacity()) return t_last_error = cudaErrorMemoryAllocation;
  *out = reinterpret_cast<void*>(gpu.next_address);
  gpu.next_address += (size + (4 << 20)) >> 21 << 21;
  gpu.blocks[*out] = size;
  user() = {static_cast<unsigned>(getpid()), gpu.used += size};
  return cudaSuccess;
}

cudaError_t cudaFree(void* block) {
  const std::scoped_lock locked(runtime().lock);
  if (block != nullptr) user().used = runtime().used -= runtime().blocks[block];
  return cudaSuccess;
}

// The real driver's pinned memory counts as shared too.
cudaError_t cudaHostAlloc(void** out, size_t size, unsigned) {
  constexpr int kFlags = MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE;
  *out = mmap(nullptr, size, PROT_READ | PROT_WRITE, kFlags, -1, 0);
  const std::scoped_lock locked(runtime().lock);
  runtime().pinned[*out] = size;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* block) {
  const std::scoped_lock locked(runtime().lock);
  munmap(block, runtime().pinned[block]);
  runtime().pinned.erase(block);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* block) {
  const std::scoped_lock locked(runtime().lock);
  const bool is_pinned = runtime().pinned.contains(block);
  *attributes = {.type = is_pinned ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered};
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void*, size_t size, cudaMemcpyKind kind, cudaStream_t) {
  if (kind == cudaMemcpyDeviceToHost) memset(to, 0, size);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* out, unsigned, int) { return make(out); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* out, unsigned) { return make(out); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  ++runtime().captures;
  return give(&runtime().capturing, stream);
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  runtime().capturing = nullptr;
  return make(graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const bool is_capturing = stream != nullptr && stream == runtime().capturing;
  return give(status, is_capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes, const cudaGraphEdgeData** edges,
                                     size_t* count) {
  give(id, runtime().captures);
  give(graph, reinterpret_cast<cudaGraph_t>(16));
  give(nodes, nullptr);
  give(edges, nullptr);
  give(count, 0);
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t, cudaGraphNode_t*, size_t* count) {
  return give(count, 1);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* out, cudaGraph_t, unsigned long long) {
  return make(out);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  return give(blocks, 2);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {.maxThreadsPerBlock = 1024, .ptxVersion = 80, .binaryVersion = 80};
  return cudaSuccess;
}

int cuDevicePrimaryCtxGetState(int, unsigned* flags, int* is_active) {
  give(flags, 0);
  return give(is_active, 1);
}

int cuCtxGetCurrent(void** context) { return give(context, reinterpret_cast<void*>(16)); }
int cublasCreate_v2(void** handle) { return make(handle); }
int cublasLtCreate(void** handle) { return make(handle); }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
  *function = strcmp(name, "cuCtxGetCurrent") == 0 ? reinterpret_cast<void*>(cuCtxGetCurrent)
                                                   : reinterpret_cast<void*>(succeed);
  return give(result, cudaDriverEntryPointSuccess);
}

int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 2); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  return give(device, index == 0 ? kFirst : kSecond);
}

int nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  *current = *pending = has_mig() && device == kFirst ? 1 : 0;
  return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Device, unsigned index, Device* instance) {
  constexpr int kNotFound = 6;
  return index == 2 ? give(instance, kInstance) : kNotFound;
}

struct NvmlMemory {
  size_t total, free, used;
};

int nvmlDeviceGetMemoryInfo(Device device, NvmlMemory* memory) {
  const size_t total = capacity() * (is_jobs(device) ? 1 : 7);
  const size_t used = device == kSecond ? 0 : user().used + others();
  return give(memory, NvmlMemory{total, total - used, used});
}

struct NvmlProcess {
  unsigned pid;
  size_t used;
  unsigned gpu_instance, compute_instance;
};

// A stranger whose use is not known comes first, so a wrong size of the struct would show.
int nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, NvmlProcess* users) {
  *count = device != kSecond && user().pid != 0 ? 2 : 0;
  if (*count == 0) return 0;
  users[0] = {1, SIZE_MAX};
  users[1] = {user().pid + (setting("NO_GPU_HOST_PIDS", 0) != 0 ? 1'000'000 : 0), user().used};
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses(Device, unsigned* count, void*) { return give(count, 0); }

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
