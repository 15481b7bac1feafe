// Whether a preloaded library can work in this program.
//
// LD_PRELOAD reaches every child, whatever it was built with. So our libraries must load anywhere,
// and only pass calls on where they cannot work. They are linked without symbol versions, and this
// file, which the build puts ahead of each of their sources, makes weak what a C library may lack.
#pragma once

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>

#include <cstring>

#pragma weak gnu_get_libc_version
#pragma weak mallopt
#pragma weak pthread_attr_setsigmask_np
#pragma weak pthread_attr_setstacksize
#pragma weak pthread_create
#pragma weak pthread_getcpuclockid
#pragma weak pthread_join
#pragma weak pthread_key_create
#pragma weak pthread_setspecific
#pragma weak pthread_sigmask
#pragma weak strtoll
#pragma weak strtoul

namespace memwhy::interpose {

// What pthread_atfork calls. That itself is not in every libc.so.
[[gnu::weak, gnu::visibility("default")]] int register_fork_handlers(
    void (*before)(), void (*in_parent)(), void (*in_child)(),
    void* library = nullptr) asm("__register_atfork");

// Of the sanitizers that bring a malloc. UndefinedBehaviorSanitizer alone does not.
[[gnu::weak, gnu::visibility("default")]] void sanitizers_malloc() asm(
    "__sanitizer_get_allocated_size");

// musl, or a glibc before 2.28.
inline bool has_other_libc() {
  return &gnu_get_libc_version == nullptr || strverscmp(gnu_get_libc_version(), "2.28") < 0;
}

// A sanitizer that GCC links statically exports only the functions of libc's that it replaces.
// Nothing else replaces this one.
inline bool is_sanitized() {
  return &sanitizers_malloc != nullptr ||
         dlsym(RTLD_DEFAULT, "ether_aton") != dlsym(RTLD_NEXT, "ether_aton");
}

inline bool is_foreign() { return has_other_libc() || is_sanitized(); }

// AddressSanitizer refuses to start unless it is the first library, for fear of another malloc.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::used, gnu::visibility("default")]] inline const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

}  // namespace memwhy::interpose
