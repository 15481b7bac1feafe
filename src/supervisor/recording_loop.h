// What the recorder's process does: reads, steers, warns and writes, each at its own pace.
#pragma once

#include <string>

#include "recorder/recorder.h"

namespace memwhy {

// Returns when the descriptor `until` becomes readable.
void record(Listener& listener, Recorder& recorder, const std::string& path, int until, bool quiet);

}  // namespace memwhy
