// The name and the folder of the recording.
#pragma once

#include <optional>
#include <string>

#include "model/evidence.h"
#include "supervise/job/command.h"

namespace memwhy {

std::string host_name();

// In `pattern`, %h is the host, %p memwhy's pid, %r the rank and %% a percent sign.
// Throws Failure if it is "-", or a file that the command uses.
std::string output_name(const std::optional<std::string>& pattern, const Command& command);

// Creates it in the current folder, or else in a temporary one and says so. Returns its path.
// Throws RecordingError if no folder will do.
std::string create_default_recording(const std::string& name, const Run& run, bool overwrite);

}  // namespace memwhy
