// The name of the recording.
#pragma once

#include <optional>
#include <string>

#include "supervisor/command.h"

namespace memwhy {

std::string host_name();

// In `pattern`, %h is the host, %p memwhy's pid, %r the rank and %% a percent sign.
std::string output_name(const std::optional<std::string>& pattern, const Command& command);

}  // namespace memwhy
