// Prepares text for a terminal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/evidence.h"

namespace memwhy {

// Replaces control characters, direction overrides and invalid UTF-8, so that a name from the job
// cannot command the terminal.
std::string printable(std::string_view text);

// Breaks at spaces, but not between backticks, so that a command can be copied. The first line is
// taken to start at column `indent`, and the rest are indented to it.
std::string wrap(std::string_view text, size_t indent, size_t width);

// One line of a source file without its indentation. Empty if the file has changed since
// `unix_time`.
std::string source_line(const Frame& frame, int64_t unix_time);
std::optional<std::string> indented_source_line(const std::string& file, int line,
                                                int64_t unix_time);

// With spaces for tabs, and none at its end.
std::string spaced(std::string line);

}  // namespace memwhy
