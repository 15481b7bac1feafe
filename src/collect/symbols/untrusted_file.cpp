#include "collect/symbols/untrusted_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdint>

#include "common/machine/memory.h"

namespace memwhy {
namespace {

void replace_with_zeros(int signal, siginfo_t* fault, void* /*context*/) {
  constexpr uintptr_t kPage = machine::kPageSize;
  void* page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(fault->si_addr) & ~(kPage - 1));
  constexpr int kFlags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
  if (fault->si_code != BUS_ADRERR ||
      mmap(page, kPage, PROT_READ | PROT_WRITE, kFlags, -1, 0) == MAP_FAILED) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

Descriptor open_regular_file(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat info {};
  if (file && fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode)) return file;
  return {};
}

// map_files reaches a deleted file, but needs privilege. The path is as the process sees it.
Descriptor open_mapped_file(int pid, const proc::Mapping& mapping) {
  Descriptor file = open_regular_file(
      proc::path(pid, fmt::format("map_files/{:x}-{:x}", mapping.begin, mapping.end)));
  if (!file) file = open_regular_file(proc::path(pid, "root" + mapping.path));
  return file;
}

ElfHandle open_elf(const Descriptor& file) {
  elf_version(EV_CURRENT);
  ElfHandle elf(file ? elf_begin(file.get(), ELF_C_READ_MMAP, nullptr) : nullptr, elf_end);
  if (elf_kind(elf.get()) != ELF_K_ELF) elf.reset();
  return elf;
}

TruncationGuard::TruncationGuard() {
  struct sigaction action {};
  action.sa_sigaction = replace_with_zeros;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);  // It stays, as another thread may have a guard too.
  sigset_t only;  // The recorder blocks all signals, and a blocked fault kills.
  sigemptyset(&only);
  sigaddset(&only, SIGBUS);
  sigprocmask(SIG_UNBLOCK, &only, &previous_mask_);
}

TruncationGuard::~TruncationGuard() { sigprocmask(SIG_SETMASK, &previous_mask_, nullptr); }

}  // namespace memwhy
