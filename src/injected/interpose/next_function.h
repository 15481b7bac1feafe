// For a preloaded library's table of the functions that it stands in front of.
#pragma once

#include <dlfcn.h>

#define MEMWHY_HOOK extern "C" __attribute__((visibility("default")))

namespace memwhy::interpose {

inline thread_local bool t_resolving;

// An entry's first value. Other libraries call the hooks before our constructor has run, and with
// this the hooks need no check.
template <auto& Table, void (&Resolve)(), auto Entry>
struct Stub;

template <typename Next, Next& Table, void (&Resolve)(), typename Result, typename... Arguments,
          Result (*Next::*Entry)(Arguments...)>
struct Stub<Table, Resolve, Entry> {
  static Result call(Arguments... arguments) {
    // dlsym allocates only to describe a failure, and copes without.
    if (t_resolving) return Result();
    Resolve();
    return (Table.*Entry)(arguments...);
  }
};

template <typename Function>
void bind(Function& function, const char* name) {
  t_resolving = true;
  function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  t_resolving = false;
}

}  // namespace memwhy::interpose
