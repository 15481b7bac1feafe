// Native code that keeps a megabyte on each call, in several ways. None of it is lost.
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

namespace caches {

std::map<size_t, std::vector<char>> blocks;
thread_local std::vector<std::vector<char>> blocks_of_thread;

}  // namespace caches

namespace {

constexpr size_t kBlock = 1 << 20;
constexpr size_t kEntries = 256;

struct Entry {
  size_t key;
  char* value;
  size_t size;
};

// As Rust's HashMap: it points past the entries, at a byte for each and 16 more.
struct RustMap {
  unsigned char* control;
  size_t mask;
  size_t room;
  size_t used;
};

}  // namespace

extern "C" void keep_in_global() { caches::blocks[caches::blocks.size()].assign(kBlock, 1); }

extern "C" void keep_in_thread_local() { caches::blocks_of_thread.emplace_back(kBlock, 1); }

extern "C" void* new_map() {
  auto* table = static_cast<Entry*>(std::calloc(1, kEntries * sizeof(Entry) + kEntries + 16));
  return new RustMap{reinterpret_cast<unsigned char*>(table + kEntries), kEntries - 1, 224, 0};
}

extern "C" void keep_in_map(void* handle) {
  auto& map = *static_cast<RustMap*>(handle);
  auto* value = static_cast<char*>(std::memset(std::malloc(kBlock), 1, kBlock));
  ++map.used;
  --map.room;
  *(reinterpret_cast<Entry*>(map.control) - map.used) = {map.used, value, kBlock};
}
