// Leaks about 100 MiB in 3 s, through the function that is named on the command line.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

constexpr size_t kSize = 1 << 16;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
constexpr int kWritable = PROT_READ | PROT_WRITE;

struct alignas(256) Aligned {
  char bytes[kSize];
};

void* extend_mapping() {
  static size_t size = kSize;
  static void* mapping = mmap(nullptr, size, kWritable, kAnonymous, -1, 0);
  mapping = mremap(mapping, size, size + kSize, MREMAP_MAYMOVE);
  size += kSize;
  return static_cast<char*>(mapping) + size - kSize;
}

void* extend_block() {
  static size_t size = 0;
  static void* block = nullptr;
  block = reallocarray(block, size += kSize, 1);
  return static_cast<char*>(block) + size - kSize;
}

void* keep_part_of_mapping() {
  auto* mapping = static_cast<char*>(mmap(nullptr, 4 * kSize, kWritable, kAnonymous, -1, 0));
  std::memset(mapping, 1, 4 * kSize);
  munmap(mapping + kSize, 3 * kSize);
  return mapping;
}

void* map_without_libc() {
  void* address = nullptr;
  asm volatile("mov %4, %%r10; mov $-1, %%r8; xor %%r9, %%r9; syscall"
               : "=a"(address)
               : "a"(long{SYS_mmap}), "D"(0L), "S"(kSize), "i"(kAnonymous), "d"(long{kWritable})
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return address;
}

[[gnu::noinline]] void* allocate(std::string_view how) {
  void* block = nullptr;
  if (how == "malloc") block = std::malloc(kSize);
  if (how == "calloc") block = std::calloc(kSize, 1);
  if (how == "realloc") block = extend_block();
  if (how == "posix_memalign" && posix_memalign(&block, 64, kSize) != 0) std::abort();
  if (how == "aligned_alloc") block = std::aligned_alloc(64, kSize);
  if (how == "memalign") block = memalign(64, kSize);
  if (how == "valloc") block = valloc(kSize);
  if (how == "new") block = new char[kSize];
  if (how == "aligned_new") block = new Aligned;
  if (how == "mmap") block = mmap(nullptr, kSize, kWritable, kAnonymous, -1, 0);
  if (how == "mremap") block = extend_mapping();
  if (how == "munmap") block = keep_part_of_mapping();
  if (how == "syscall")
    block = reinterpret_cast<void*>(syscall(SYS_mmap, 0L, kSize, kWritable, kAnonymous, -1, 0L));
  if (how == "instruction") block = map_without_libc();
  if (block == nullptr) std::abort();
  return std::memset(block, 1, kSize);
}

}  // namespace

void* volatile g_latest;

int main(int /*count*/, char** arguments) {
  for (int step = 0; step < 100; ++step) {
    for (int block = 0; block < 16; ++block) g_latest = allocate(arguments[1]);
    usleep(30'000);
  }
}
