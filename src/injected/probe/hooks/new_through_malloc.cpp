// libmemwhy_new.so: sends operator new to malloc, as libstdc++ does and jemalloc and tcmalloc do
// not. It is preloaded only above such an allocator, since a global operator new would displace
// one that a library defines for itself.

#include <dlfcn.h>

#include <cstdlib>
#include <initializer_list>
#include <new>

namespace {

// The next definition runs the new-handler and throws. Those need a C++ runtime, and we have none.
template <typename... Arguments>
void* or_next(void* block, const char* symbol, Arguments... arguments) {
  if (block != nullptr) return block;
  void* next = dlsym(RTLD_NEXT, symbol);
  for (const char* runtime : {"libstdc++.so.6", "libc++.so.1"}) {
    void* library = next == nullptr ? dlopen(runtime, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library != nullptr) next = dlsym(library, symbol);
  }
  if (next == nullptr) std::abort();
  return reinterpret_cast<void* (*)(Arguments...)>(next)(arguments...);
}

void* plain(size_t size) { return std::malloc(size != 0 ? size : 1); }

void* aligned(size_t size, std::align_val_t alignment) {
  void* block = nullptr;
  const auto bytes = static_cast<size_t>(alignment);
  const int error =
      posix_memalign(&block, bytes < sizeof block ? sizeof block : bytes, size != 0 ? size : 1);
  return error == 0 ? block : nullptr;
}

}  // namespace

using std::align_val_t;
using std::nothrow_t;

void* operator new(size_t size) { return or_next(plain(size), "_Znwm", size); }
void* operator new[](size_t size) { return operator new(size); }
void* operator new(size_t size, const nothrow_t& tag) noexcept {
  return or_next(plain(size), "_ZnwmRKSt9nothrow_t", size, &tag);
}
void* operator new[](size_t size, const nothrow_t& tag) noexcept { return operator new(size, tag); }
void* operator new(size_t size, align_val_t alignment) {
  return or_next(aligned(size, alignment), "_ZnwmSt11align_val_t", size, alignment);
}
void* operator new[](size_t size, align_val_t alignment) { return operator new(size, alignment); }
void* operator new(size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return or_next(aligned(size, alignment), "_ZnwmSt11align_val_tRKSt9nothrow_t", size, alignment,
                 &tag);
}
void* operator new[](size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return operator new(size, alignment, tag);
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }
void operator delete[](void* block, size_t) noexcept { std::free(block); }
void operator delete(void* block, const nothrow_t&) noexcept { std::free(block); }
void operator delete[](void* block, const nothrow_t&) noexcept { std::free(block); }
void operator delete(void* block, align_val_t) noexcept { std::free(block); }
void operator delete[](void* block, align_val_t) noexcept { std::free(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { std::free(block); }
void operator delete[](void* block, size_t, align_val_t) noexcept { std::free(block); }
void operator delete(void* block, align_val_t, const nothrow_t&) noexcept { std::free(block); }
void operator delete[](void* block, align_val_t, const nothrow_t&) noexcept { std::free(block); }
