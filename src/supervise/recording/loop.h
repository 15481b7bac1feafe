// What the recorder's process does: records, asks for more, writes and warns, each at its own pace.
#pragma once

#include <string>

#include "collect/recorder.h"
#include "supervise/recording/last_words.h"

namespace memwhy {

struct RecordingOptions {
  bool is_quiet = false;
  std::optional<Seconds> duration;     // Without one, it lasts as long as the job.
  std::optional<std::string> metrics;  // Where to serve them.
  std::string termination_message = kUsualTerminationMessage;
};

// Returns when the descriptor `until` becomes readable, or a job that we did not start has ended.
// Such a job has no `listener`.
void record(Listener* listener, Recorder& recorder, const std::string& path, int until,
            const RecordingOptions& options);

}  // namespace memwhy
