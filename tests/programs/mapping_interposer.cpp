// A preloaded watcher of libc's mapping functions. Like libfabric, it reports the range of any
// call, whatever the call does.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

extern "C" {
void (*interposer_handler)(void* address, size_t size);
}

namespace {

long report_and_call(long number, void* address, size_t size, long c = 0, long d = 0, long e = 0,
                     long f = 0) {
  if (interposer_handler != nullptr) interposer_handler(address, size);
  return syscall(number, address, size, c, d, e, f);
}

}  // namespace

extern "C" {

long mmap(void* address, size_t size, int protection, int flags, int descriptor, long offset) {
  return report_and_call(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

long munmap(void* address, size_t size) { return report_and_call(SYS_munmap, address, size); }

long madvise(void* address, size_t size, int advice) {
  return report_and_call(SYS_madvise, address, size, advice);
}

// It loses the fifth argument, as old versions of UCX do.
long mremap(void* address, size_t size, long new_size, int flags) {
  return report_and_call(SYS_mremap, address, size, new_size, flags);
}

}  // extern "C"
