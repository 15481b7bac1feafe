// From what the user typed to the program and arguments of the job.
#pragma once

#include <string>
#include <vector>

#include "supervise/job/environment.h"

namespace memwhy {

struct Command {
  std::string program;  // A path that exists and may be executed.
  std::vector<std::string> arguments;

  // Quoted for a shell.
  [[nodiscard]] std::string text() const;

  // A word for naming files: "train" for `python train.py`.
  [[nodiscard]] std::string nickname() const;

  // It returns only if that fails, with the error for `fail_to_start`.
  [[nodiscard]] int replace_this_process(const Variables& variables) const;
  [[noreturn]] void fail_to_start(int error) const;
};

// `train.py` and `-m module` get the active environment's Python, but a path such as `./train.py`
// that can run by its `#!` line does. `own_name` is memwhy's argv[0]. Throws Failure.
Command resolve_command(std::vector<std::string> words, const std::string& own_name);

// The same Python command, run by the line profiler. Throws Failure.
Command with_line_profiler(Command command);

}  // namespace memwhy
