// What `watch` and `holders` need to know of a process that was started without memwhy.
#pragma once

#include <optional>
#include <string>

#include "supervise/job/command.h"

namespace memwhy {

// Throws Failure unless it is a running process whose memory map we may read.
void require_watchable(int pid);

Command command_of(int pid);

// Which permission is lacking to read its objects, and how to get it. Empty if none is.
std::optional<std::string> why_unreadable(int pid);

}  // namespace memwhy
