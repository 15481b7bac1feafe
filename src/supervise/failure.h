#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <stdexcept>
#include <string>

#include "output/text.h"
#include "trace/log.h"

namespace memwhy {

// Exit statuses of memwhy's own. The last two are the shell's.
inline constexpr int kBadInput = 2;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

// Ends the command, before the job has started.
struct Failure : std::runtime_error {
  Failure(int status, const std::string& message) : runtime_error(message), status(status) {}
  int status;
};

// It does not throw if standard error is closed.
inline void say(std::string_view message) {
  std::fputs(fmt::format("memwhy: {}\n", printable(message)).c_str(), stderr);
  trace::log("said: {}", message);
}

inline void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw Failure(kBadInput, "cannot write to standard output");
}

}  // namespace memwhy
