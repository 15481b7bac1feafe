// Files in /dev/shm take memory even when nobody maps them, and then they are in no process's PSS.
#pragma once

#include <cstdint>

#include "model/units.h"

namespace memwhy {

class ShmFolder {
 public:
  explicit ShmFolder(int64_t started_unix);

  // The size of this user's files that were written since the job started. Others of the user's
  // programs may have made them, so believe no more than the job is known to have written.
  Bytes new_files(Seconds now);

 private:
  int64_t started_unix_;
  uint64_t free_blocks_;
  Seconds next_listing_ = 0;
  Bytes new_files_ = 0;
};

}  // namespace memwhy
