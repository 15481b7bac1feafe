// Makes glibc give back the pages between its small blocks, in every arena.
#pragma once

#include "injected/heap/core/kernel.h"

namespace memwhy::heap {

class Trimmer {
 public:
  using Trim = int (*)(size_t);
  using ReadSize = int64_t (*)();  // The resident bytes outside the heap.
  Trimmer(Trim trim, ReadSize read_size) : trim_(trim), read_size_(read_size) {}

  // Trims if the job has run since the last time, and enough time has passed to cover its cost.
  void trim_if_due(kernel::Seconds now, bool is_idle);

  // Trims if the process has outgrown what it has lately needed, since one thread may be taking
  // new pages while another's arena has free ones. It rests only after a trim that did not help.
  void trim_if_grown(kernel::Seconds now);

 private:
  // Returns the size that is left.
  int64_t trim(kernel::Seconds now);

  Trim trim_;
  ReadSize read_size_;
  int64_t needed_ = 0;  // The most that a trim has left, since the last that was due.
  bool has_helped_ = false;
  kernel::Seconds trimmed_ = 0;
  kernel::Seconds cost_ = 0;
  kernel::Seconds work_ = 0;  // The process's time at the last trim.
  bool was_idle_ = false;
};

}  // namespace memwhy::heap
