#include "injected/probe/stacks/safe_memory.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace memwhy::probe {

// The kernel reads the new signal mask before it rejects the invalid operation, so this changes
// nothing, and the error tells the two cases apart. It is far cheaper than process_vm_readv.
bool page_is_readable(uintptr_t address) {
  const uintptr_t page = address & ~(kPageSize - 1);
  return page != 0 && syscall(SYS_rt_sigprocmask, ~0, page, nullptr, 8) != 0 && errno == EINVAL;
}

bool SafeMemory::read(uintptr_t address, void* out, size_t size) {
  if (address < kPageSize || address + size < address) return false;
  if (owner_ == Owner::kAnotherThread) {
    if (pid_ == 0) pid_ = getpid();
    const iovec to{out, size};
    const iovec from{reinterpret_cast<void*>(address), size};
    return process_vm_readv(pid_, &to, 1, &from, 1, 0) == static_cast<ssize_t>(size);
  }
  for (uintptr_t page = address / kPageSize; page * kPageSize < address + size; ++page) {
    uintptr_t& remembered = readable_[page % kRemembered];
    if (remembered != page && !page_is_readable(page * kPageSize)) return false;
    remembered = page;
  }
  std::memcpy(out, reinterpret_cast<const void*>(address), size);
  return true;
}

}  // namespace memwhy::probe
