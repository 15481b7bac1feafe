#pragma once

#include <string>

namespace memwhy {

// `memwhy top`. `subject` is a recording, or the pid of any process of a job that is being
// recorded. Without a terminal it prints one screen. Throws Failure.
void top(const std::string& subject);

}  // namespace memwhy
