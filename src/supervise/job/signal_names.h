#pragma once

#include <array>
#include <string>

namespace memwhy {

// "TERM", or the number of a signal that has no name. glibc has this only from 2.32.
inline std::string signal_name(int signal) {
  constexpr std::array kNames = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  return signal >= 1 && signal <= std::ssize(kNames) ? kNames[signal - 1] : std::to_string(signal);
}

}  // namespace memwhy
