// Answers the Python API, which asks from inside the job. A question is a word and the pid:
//
//     whole    the diagnosis so far
//     watch    begin a window for the process that asks, and look closely at it
//     window   end that window, and diagnose it
#pragma once

#include <map>
#include <vector>

#include "collect/recorder.h"

namespace memwhy {

class ApiServer {
 public:
  void answer(const Listener::Question& question, Recorder& recorder);

  [[nodiscard]] std::vector<Evidence> open_windows(const Evidence& whole);

 private:
  std::map<ProcessId, Seconds> windows_;
};

}  // namespace memwhy
