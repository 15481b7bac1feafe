#pragma once

namespace memwhy {

// `memwhy holders`: prints what holds a running process's memory now. Throws Failure.
void print_holders(int pid, bool as_json);

}  // namespace memwhy
