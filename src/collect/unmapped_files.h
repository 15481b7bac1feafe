// Counts the job's files in /dev/shm that no process maps.
#pragma once

#include <cstdint>
#include <map>

#include "collect/shm_folder.h"
#include "collect/watched_process.h"
#include "model/evidence.h"

namespace memwhy {

class UnmappedFiles {
 public:
  explicit UnmappedFiles(int64_t started_unix) : shm_(started_unix) {}

  // Appends a row if their size changed. They outlive whoever made them, so the row is the oldest
  // process's.
  void add_usage(WatchedProcesses& processes, Period& period);

  // What only descriptors keep, as they do the batches that a loader's workers have ready.
  Snapshot unlinked(WatchedProcesses& processes, const Period& period);

 private:
  ShmFolder shm_;
  std::map<ProcessId, Bytes> written_;  // By write() or through shared mappings.
  Usage usage_{.kind = BlockKind::kUnmappedFile};
};

}  // namespace memwhy
