// Leaks about 100 MiB in 3 s from inlined code: through "malloc", or through a "vector". It first
// removes the file that a second argument names.

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

void* volatile g_latest;

namespace store {
namespace {

constexpr size_t kSize = 1 << 20;

// A type of this file's own, so that its vector's members have no mangled names in DWARF.
struct Byte {
  char value = 1;
};

[[gnu::always_inline]] inline void* make_buffer() {
  void* buffer = std::malloc(kSize);
  return std::memset(buffer, 1, kSize);
}

[[gnu::always_inline]] inline void* make_vector() {
  auto* bytes = new std::vector<Byte>;
  bytes->reserve(kSize);
  bytes->resize(kSize);
  return bytes;
}

}  // namespace

[[gnu::noinline]] void step(bool as_vector) {
  if (as_vector) g_latest = make_vector();
  if (!as_vector) g_latest = make_buffer();
}

}  // namespace store

int main(int count, char** arguments) {
  if (count > 2) unlink(arguments[2]);
  for (int step = 0; step < 100; ++step) {
    store::step(std::string_view(arguments[1]) == "vector");
    usleep(30'000);
  }
}
