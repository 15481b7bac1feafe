// Files in /dev/shm take memory even when nobody maps them, and then they are in no process's PSS.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "model/units.h"

namespace memwhy {

class ShmFolder {
 public:
  explicit ShmFolder(int64_t started_unix);

  // The size of this user's files that were written since the job started. Others of the user's
  // programs may have made them, so believe no more than the job is known to have written.
  Bytes new_files(Seconds now);

  // The size of the files that these processes have open, and that no longer have a name.
  Bytes unlinked_files(std::span<const int> pids, Seconds now);

 private:
  // Taken again when the folder's free space has changed, within a small share of the time.
  struct Count {
    uint64_t free_blocks;
    Seconds next = 0;
    Bytes bytes = 0;

    Bytes update(Seconds now, const std::function<Bytes()>& count);
  };

  int64_t started_unix_;
  Count new_files_;
  Count unlinked_files_;
};

}  // namespace memwhy
