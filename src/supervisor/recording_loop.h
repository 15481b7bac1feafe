// What the recorder's process does: reads, steers, warns and writes, each at its own pace.
#pragma once

#include <string>

#include "recorder/recorder.h"

namespace memwhy {

struct Manners {
  bool is_quiet = false;
  bool counts_steps = true;
};

// Returns when the descriptor `until` becomes readable.
void record(Listener& listener, Recorder& recorder, const std::string& path, int until,
            Manners manners);

}  // namespace memwhy
