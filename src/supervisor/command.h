// From what the user typed to the program, arguments and environment of the job.
#pragma once

#include <string>
#include <vector>

namespace memwhy {

struct Command {
  std::string program;  // A path that exists and may be executed.
  std::vector<std::string> arguments;

  // Quoted for a shell.
  [[nodiscard]] std::string text() const;

  // A word for naming files: "train" for `python train.py`.
  [[nodiscard]] std::string nickname() const;
};

// `train.py` and `-m module` get the active environment's Python. `own_name` is memwhy's argv[0].
// Throws Failure.
Command resolve_command(std::vector<std::string> words, const std::string& own_name);

// The folder of the libraries that are preloaded, ending in a slash. Throws Failure.
std::string library_folder();

}  // namespace memwhy
