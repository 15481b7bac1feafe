// Makes glibc give back the pages between its small blocks, in every arena.
#pragma once

#include "heap/core/kernel.h"

namespace memwhy::heap {

class Trimmer {
 public:
  using Trim = int (*)(size_t);
  explicit Trimmer(Trim trim) : trim_(trim) {}

  // Trims if the job has run since the last time, and has earned the cost of that time.
  void tend(kernel::Seconds now, bool is_resting);

 private:
  Trim trim_;
  kernel::Seconds trimmed_ = kernel::now();
  kernel::Seconds cost_ = 0;
  kernel::Seconds work_ = 0;  // The process's time at the last trim.
  bool was_resting_ = false;
};

}  // namespace memwhy::heap
