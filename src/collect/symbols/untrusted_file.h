// Guards for reading files that the job chooses, and may change at any time.
#pragma once

#include <libelf.h>

#include <csignal>
#include <memory>
#include <string>

#include "collect/descriptor.h"
#include "collect/proc.h"

namespace memwhy {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

// Closed unless `path` is a regular file. It does not wait, as a plain open of a FIFO would.
Descriptor open_regular_file(const std::string& path);

Descriptor open_mapped_file(int pid, const proc::Mapping& mapping);

// Null unless `file` is ELF.
ElfHandle open_elf(const Descriptor& file);

// elfutils maps its files, and a page that was cut off since then raises SIGBUS. While one of these
// lives, such a page reads as zeros, which elfutils takes for damage.
class TruncationGuard {
 public:
  TruncationGuard();
  ~TruncationGuard();
  TruncationGuard(const TruncationGuard&) = delete;
  TruncationGuard& operator=(const TruncationGuard&) = delete;

 private:
  sigset_t previous_mask_{};
};

}  // namespace memwhy
