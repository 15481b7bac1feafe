// The subcommands. Each does its work in a callback, once the line has been parsed.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

namespace memwhy {

struct CommandLine {
  std::string own_name;
  std::vector<std::string> words;
  std::vector<std::string> unread;  // CLI11 takes them from the back, so they are in reverse.
  std::vector<std::string> job;
  int status = 0;
};

// Those that start or watch a job.
void add_job_commands(CLI::App& app, CommandLine& line);

// Those that read recordings.
void add_view_commands(CLI::App& app, CommandLine& line);

// The words after the command's options, or after `--`, go to `line.job` untouched.
void accept_job(CLI::App& command, CommandLine& line);

// Lets a size, a rate or a time be two words, as in `--limit 8 GiB`.
void accept_separate_units(CLI::App& command, CommandLine& line);

// Throws Failure, with a suggestion, if the parse has met an unknown command or option.
void refuse_unknown_words(const CLI::App& app, const CommandLine& line);

// An option whose text one of our own parsers reads.
template <typename Value, typename Parse>
CLI::Option* add_quantity(CLI::App& command, const std::string& name, const std::string& kind,
                          Value& value, Parse parse, const std::string& help) {
  const auto read = [&value, parse, name](const std::string& text) { value = parse(name, text); };
  return command.add_option_function<std::string>(name, read, help)->type_name(kind);
}

}  // namespace memwhy
