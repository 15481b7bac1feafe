// Takes the words that CLI11 cannot place by itself: the job's, and a size's unit.
#include <algorithm>
#include <span>

#include "cli/commands.h"
#include "cli/quantities.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

// With `--output=$UNSET train.py`, CLI11 takes the job's first word for the value.
void refuse_empty_values(const CommandLine& line) {
  for (const std::string& word : std::span(line.words).first(line.words.size() - line.job.size())) {
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      throw Failure(kBadInput, word + " has no value");
  }
}

std::string with_unit(std::string value, std::vector<std::string>& unread, bool is_time) {
  const bool is_number = value.find_first_not_of("0123456789. ") == std::string::npos;
  if (is_number && !unread.empty() &&
      (is_time ? is_time_unit(unread.back())
               : is_size_unit(unread.back().substr(0, unread.back().find('/'))))) {
    value += unread.back();
    unread.pop_back();
  }
  return value;
}

}  // namespace

void accept_job(CLI::App& command, CommandLine& line) {
  command.prefix_command()->parse_complete_callback([&command, &line] {
    line.job = command.remaining();
    // At a `--`, CLI11 2.1 would hand the rest to memwhy's own options. Later ones keep the `--`.
    if (!line.job.empty() && line.job.front() == "--") line.job.erase(line.job.begin());
    line.job.insert(line.job.end(), line.unread.rbegin(), line.unread.rend());
    line.unread.clear();
    refuse_empty_values(line);
  });
}

void accept_separate_units(CLI::App& command, CommandLine& line) {
  for (CLI::Option* option : command.get_options()) {
    const std::string kind = option->get_type_name();
    if (kind != "SIZE" && kind != "RATE" && kind != "TIME") continue;
    option->trigger_on_parse()->transform([option, &command, &line](const std::string& value) {
      // CLI11 does not count the uses of an option that is read at once.
      if (std::ranges::count(command.parse_order(), option) > 1)
        throw CLI::ArgumentMismatch::AtMost(option->get_name(), 1, 2);
      return with_unit(value, line.unread, option->get_type_name() == "TIME");
    });
  }
}

}  // namespace memwhy
