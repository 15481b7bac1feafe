// Says what a word that CLI11 did not know was probably meant to be.
#include <algorithm>
#include <numeric>
#include <utility>

#include "cli/commands.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

using Words = std::vector<std::string>;

size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector<size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter == other[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

[[noreturn]] void refuse(const std::string& word, const Words& known, const std::string& command) {
  const auto distance = [&](const std::string& name) {
    return word.size() > 3 && name.starts_with(word) ? 1 : edit_distance(word, name);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  const std::string hint = nearest != known.end() && distance(*nearest) <= 2
                               ? fmt::format("did you mean {}?", *nearest)
                               : fmt::format("see {} --help", command);
  throw Failure(kBadInput, fmt::format("{} has no {} {}; {}", command,
                                       word.starts_with('-') ? "option" : "command", word, hint));
}

[[noreturn]] void refuse_option(const CLI::App& command, const std::string& word) {
  Words known;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  refuse(word.substr(0, word.starts_with("--") ? word.find('=') : 2), known,
         command.get_parent() != nullptr ? "memwhy " + command.get_name() : "memwhy");
}

[[noreturn]] void refuse_command(const CLI::App& app, const std::string& word) {
  if (word.ends_with(".py")) throw Failure(kBadInput, "did you mean memwhy run " + word + "?");
  Words known;
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  refuse(word, known, "memwhy");
}

}  // namespace

void refuse_unknown_words(const CLI::App& app, const CommandLine& line) {
  if (const Words unknown = app.remaining(); !unknown.empty() && unknown[0] == line.words[0]) {
    if (unknown[0].starts_with('-')) refuse_option(app, unknown[0]);
    refuse_command(app, unknown[0]);
  }
  for (const CLI::App* command : app.get_subcommands()) {
    for (const std::string& word : command->remaining()) {
      const bool is_option = word.size() > 1 && word.starts_with('-');
      const bool begins_job = command->get_prefix_command() && (!is_option || word == "-m");
      if (begins_job || word == "--") break;
      if (is_option) refuse_option(*command, word);
    }
  }
}

}  // namespace memwhy
