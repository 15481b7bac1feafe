// Makes glibc give back the pages between its small blocks, in every arena.
#pragma once

#include "injected/heap/core/kernel.h"

namespace memwhy::heap {

class Trimmer {
 public:
  using Trim = int (*)(size_t);
  explicit Trimmer(Trim trim) : trim_(trim) {}

  // Trims if the job has run since the last time, and enough time has passed to cover its cost.
  void trim_if_due(kernel::Seconds now, bool is_idle);

 private:
  Trim trim_;
  kernel::Seconds trimmed_ = kernel::now();
  kernel::Seconds cost_ = 0;
  kernel::Seconds work_ = 0;  // The process's time at the last trim.
  bool was_idle_ = false;
};

}  // namespace memwhy::heap
