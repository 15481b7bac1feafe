// A signal does not say whether it was sent to a process or to its group. A bystander in the group
// can.
#pragma once

#include <csignal>
#include <optional>
#include <vector>

#include "supervise/job/helper.h"

namespace memwhy {

// The caller has every signal blocked, and these two see them wait.
Descriptor watch_pending_signals();
std::optional<siginfo_t> take_pending_signal();

// It reports each signal that it gets, and ends when its connection is closed.
Helper start_witness();

// What it has reported so far.
std::vector<siginfo_t> read_reports(int connection);

// The same, once it has reported every signal that was sent to it before this call.
std::vector<siginfo_t> await_reports(const Helper& witness);

}  // namespace memwhy
