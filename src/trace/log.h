// The log of memwhy's own decisions, for whoever debugs it. Not for code in the job.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace memwhy::trace {

inline constexpr char kLogVariable[] = "MEMWHY_LOG";

// Sends the log to `path`, in this process and in those that it forks. Null or empty means no log.
// Returns the reason if the file cannot be used, and then there is no log either.
std::optional<std::string> start_log(const char* path);

bool is_logging();

// A line that cannot be written is dropped.
void write_line(std::string_view message);

// Formats nothing unless there is a log.
template <typename... Values>
void log(fmt::format_string<Values...> format, Values&&... values) {
  if (is_logging()) write_line(fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace memwhy::trace
