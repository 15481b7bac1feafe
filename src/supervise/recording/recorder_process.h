// Runs the recorder in a process of its own, so that nothing it suffers can reach the job's
// signals or exit status.
#pragma once

#include <set>
#include <string>

#include "collect/descriptor.h"
#include "collect/shared_tables.h"
#include "model/evidence.h"
#include "supervise/recording/loop.h"

namespace memwhy {

class RecorderProcess {
 public:
  struct Outcome {
    bool is_whole = false;  // Otherwise it died or hung, and the recording ends early.
    bool saw_kill = false;  // The kernel killed one of the job's processes for lack of memory.
    int64_t searches_killed = 0;
  };

  // `bystanders` are children of ours that are not part of the job.
  RecorderProcess(Listener listener, const Run& run, const std::string& recording,
                  std::set<int> bystanders, const RecordingOptions& options);

  [[nodiscard]] int pid() const { return pid_; }

  // For a job that is stopped, and about to be killed. It waits for a few seconds at most.
  void take_last_look();

  // Lets it write the rest.
  Outcome finish();

 private:
  int pid_ = 0;
  bool is_looking_ = false;  // Its answer to `take_last_look` has yet to be read.
  Descriptor connection_;
};

}  // namespace memwhy
