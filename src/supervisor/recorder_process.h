// Runs the recorder in a process of its own, so that nothing it suffers can reach the job's
// signals or exit status.
#pragma once

#include <string>

#include "evidence/evidence.h"
#include "recorder/descriptor.h"
#include "recorder/shared_tables.h"

namespace memwhy {

class RecorderProcess {
 public:
  // `helper` is a process of ours that is not to be recorded.
  RecorderProcess(Listener listener, const Run& run, const std::string& recording, int helper);

  // Lets it write the rest. False if it died or hung, so that the recording ends early.
  bool finish();

 private:
  int pid_ = 0;
  Descriptor connection_;
};

}  // namespace memwhy
