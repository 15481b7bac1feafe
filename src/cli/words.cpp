#include <algorithm>
#include <numeric>
#include <utility>

#include "cli/commands.h"
#include "supervisor/failure.h"
#include "supervisor/quantities.h"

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

const CLI::Option& option_of(const CLI::App& command, const std::string& name) {
  if (const CLI::Option* option = command.get_option_no_throw(name)) return *option;
  Words known;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& each : option->get_lnames()) known.push_back("--" + each);
  }
  refuse(name, known, command.get_parent() != nullptr ? "memwhy " + command.get_name() : "memwhy");
}

const CLI::App& subcommand_of(const CLI::App& app, const std::string& name) {
  Words known;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() == name) return *command;
    known.push_back(command->get_name());
  }
  if (name.ends_with(".py")) throw Failure(kBadInput, "did you mean memwhy run " + name + "?");
  refuse(name, known, "memwhy");
}

}  // namespace

void tidy(CommandLine& line, const CLI::App& app) {
  Words& words = line.words;
  if (words.front().starts_with('-')) {
    option_of(app, words.front());
    return;
  }
  const CLI::App& command = subcommand_of(app, words.front());
  const bool takes_job = command.get_name() == "run" || command.get_name() == "exec";
  auto word = words.begin() + 1;
  while (word != words.end() && *word != "--") {
    const bool is_option = word->size() > 1 && word->starts_with('-') && *word != "-m";
    if (!is_option && takes_job) break;
    const std::string typed = *word++;
    if (!is_option) continue;
    const std::string name = typed.substr(0, typed.starts_with("--") ? typed.find('=') : 2);
    const CLI::Option& option = option_of(command, name);
    if (name != typed || option.get_items_expected_min() == 0 || word == words.end()) continue;
    const bool has_unit = option.get_type_name() == "SIZE" || option.get_type_name() == "RATE";
    if (++word != words.end() && has_unit && is_size_unit(word->substr(0, word->find('/')))) {
      word[-1] += *word;  // --limit 8 GiB
      word = words.erase(word);
    }
  }
  if (!takes_job) return;
  line.job.assign(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
}

}  // namespace memwhy
