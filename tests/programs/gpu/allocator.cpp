// Makes PyTorch's `meta` device behave as cuda:0 does: each tensor gets an address that cannot be
// read, freed blocks are cached, and the profiler is told. The file that FAKE_GPU names gets what
// the driver would count.
#include <c10/core/Allocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace {

constexpr size_t kCapacity = size_t{8} << 30;
constexpr size_t kAddressSpace = size_t{256} << 30;
const c10::Device kReported(c10::DeviceType::CUDA, 0);

struct Gpu final : c10::Allocator {
  std::mutex lock;
  char* base = static_cast<char*>(
      mmap(nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::map<size_t, std::vector<char*>> cache;
  std::map<void*, size_t> sizes;
  size_t allocated = 0;
  size_t reserved = 0;
  size_t other = size_t{300} << 20;

  c10::DataPtr allocate(size_t size) override;
  void copy_data(void* /*to*/, const void* /*from*/, size_t /*size*/) const override {}

  void tell_driver() const {
    const std::string path = std::getenv("FAKE_GPU");
    std::ofstream(path + ".new") << getpid() << ' ' << reserved + other;
    std::rename((path + ".new").c_str(), path.c_str());
  }
};

Gpu& gpu() {
  static Gpu* const kOnly = new Gpu;
  return *kOnly;
}

void release(void* block) {
  const std::lock_guard locked(gpu().lock);
  const size_t size = gpu().sizes.at(block);
  gpu().allocated -= size;
  gpu().cache[size].push_back(static_cast<char*>(block));
  c10::reportMemoryUsageToProfiler(block, -static_cast<int64_t>(size), gpu().allocated,
                                   gpu().reserved, kReported);
}

c10::DataPtr Gpu::allocate(size_t size) {
  const std::lock_guard locked(lock);
  size = size / 512 * 512 + (size % 512 != 0 || size == 0 ? 512 : 0);
  if (cache[size].empty()) {
    if (reserved + other + size > kCapacity) {
      c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(size), allocated, reserved, kReported);
      TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory.");
    }
    cache[size].push_back(base + reserved);
    sizes[base + reserved] = size;
    reserved += size;
    tell_driver();
  }
  char* block = cache[size].back();
  cache[size].pop_back();
  allocated += size;
  c10::reportMemoryUsageToProfiler(block, static_cast<int64_t>(size), allocated, reserved,
                                   kReported);
  return {block, block, release, c10::Device(c10::DeviceType::Meta)};
}

}  // namespace

extern "C" void start() {
  c10::SetAllocator(c10::DeviceType::Meta, &gpu(), 1);
  gpu().tell_driver();
}

// As cudaMalloc in some extension.
extern "C" void take_mebibytes(int count) {
  gpu().other += static_cast<size_t>(count) << 20;
  gpu().tell_driver();
}
