// The subcommands. Each does its work in a callback, once the line has been parsed.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

namespace memwhy {

struct CommandLine {
  std::string own_name;
  std::vector<std::string> words;
  std::vector<std::string> job;
  int status = 0;
};

// Those that start or watch a job.
void add_job_commands(CLI::App& app, CommandLine& line);

// Those that read recordings.
void add_view_commands(CLI::App& app, CommandLine& line);

// Prepares the words for CLI11, and moves the job's to `job`, as its options may look like ours.
// A mistyped word throws Failure, with a suggestion.
void tidy(CommandLine& line, const CLI::App& app);

// An option whose text one of our own parsers reads.
template <typename Value, typename Parse>
CLI::Option* add_quantity(CLI::App& command, const std::string& name, const std::string& kind,
                          Value& value, Parse parse, const std::string& help) {
  const auto read = [&value, parse, name](const std::string& text) { value = parse(name, text); };
  return command.add_option_function<std::string>(name, read, help)->type_name(kind);
}

}  // namespace memwhy
