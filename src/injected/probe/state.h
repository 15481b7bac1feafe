// The probe's variables, by how long they last.
#pragma once

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "common/protocol/tables.h"
#include "injected/cpython/interpreter.h"
#include "injected/probe/sample_table.h"
#include "injected/probe/sampler.h"
#include "injected/probe/stacks/recent_stacks.h"
#include "injected/probe/stacks/safe_memory.h"
#include "injected/probe/stacks/stack_table.h"

namespace memwhy::probe {

struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  [[nodiscard]] bool contains(uintptr_t address) const { return begin <= address && address < end; }
};

// Set as the program starts. A forked child keeps it.
struct Program {
  bool has_started = false;
  bool watched = false;
  std::atomic<bool> wants_import_hook;
  uint32_t flags = 0;
  const char* path = nullptr;
  std::string_view folder;  // Of our libraries, with its final slash.
  char socket_name[64] = {};
  AddressRange probe;
  AddressRange libc;
  AddressRange loader;
  AddressRange allocator;
  const void* libc_mmap = nullptr;
  char libc_mmap_start[8] = {};  // Its first instructions, before any library could patch them.
  cpython::Interpreter python;
};

// The kernel zeroes it in a forked child, even when no fork handler runs. So a child holds no
// lock of ours, and its frees cannot erase its parent's samples.
struct alignas(kPageSize) Image {
  SampleTable samples;
  StackTable stacks;
  std::atomic<protocol::Tables*> tables;
  std::atomic<bool> attach_tried;
  std::atomic<bool> is_call_pending;
  SpinLock marking;
  std::atomic<uintptr_t> busiest_python_thread;
  std::atomic<uintptr_t> first_python_thread;
  std::atomic<uintptr_t> module_call_code;
  std::atomic<uintptr_t> device_thread;      // The Python thread that last made a tensor on a GPU.
  std::atomic<uint64_t> device_thread_hash;  // Of its stack then.
  RecentStacks recent_stacks;
  std::atomic<bool> has_reservations;
};

struct Thread {
  Sampler sampler;
  bool serves_another = false;  // It has made a tensor on a GPU while it had no Python frames.
  bool was_refused = false;
  bool in_probe = false;  // Guards against libc calling malloc, and against signal handlers.
};

extern constinit Program g_program;
extern constinit Image g_image;
extern constinit thread_local Thread t_thread;

// Of one of the files that lie beside the probe's library.
struct InstalledPath {
  explicit InstalledPath(const char* file) {
    std::snprintf(text, sizeof text, "%.*s%s", static_cast<int>(g_program.folder.size()),
                  g_program.folder.data(), file);
  }
  char text[PATH_MAX];
};

// While it lives, this thread's allocations go unseen. It also keeps errno for the job.
class [[nodiscard]] InProbe {
 public:
  InProbe() : errno_(errno), was_(t_thread.in_probe) { t_thread.in_probe = true; }
  ~InProbe() {
    t_thread.in_probe = was_;
    errno = errno_;
  }
  InProbe(const InProbe&) = delete;
  InProbe& operator=(const InProbe&) = delete;

 private:
  int errno_;
  bool was_;
};

}  // namespace memwhy::probe
