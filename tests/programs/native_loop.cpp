// A library call that leaks for long enough to be suspected, and never returns to Python meanwhile.

#include <sys/single_threaded.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

// True if no thread was ever started.
extern "C" bool leak_alone() {
  constexpr size_t kSize = 1 << 20;
  for (int round = 0; round < 130; ++round) {
    void* volatile block = std::malloc(kSize);
    std::memset(block, 1, kSize);
    usleep(30'000);
  }
  return __libc_single_threaded != 0;
}
