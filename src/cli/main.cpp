#include <fmt/ranges.h>

#include <cstdlib>

#include "cli/commands.h"
#include "supervise/failure.h"
#include "trace/log.h"

namespace memwhy {
namespace {

void start_log(const CommandLine& line) {
  const char* path = std::getenv(trace::kLogVariable);
  if (const auto reason = trace::start_log(path))
    say(fmt::format("cannot log to {}={}: {}", trace::kLogVariable, path, *reason));
  trace::log("memwhy " MEMWHY_VERSION ": {}", fmt::join(line.words, " "));
}

int dispatch(CommandLine line) {
  start_log(line);
  CLI::App app("Tells why a job's memory grows.", "memwhy");
  app.set_version_flag("--version", "memwhy " MEMWHY_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example:\n  memwhy run train.py --epochs 3");
  add_job_commands(app, line);
  add_view_commands(app, line);
  if (line.words.empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadInput;
  }
  for (CLI::App* command : app.get_subcommands({})) accept_separate_units(*command, line);
  // It runs before the command does.
  app.parse_complete_callback([&] { refuse_unknown_words(app, line); });
  line.unread.assign(line.words.rbegin(), line.words.rend());
  try {
    app.parse(line.unread);
  } catch (const CLI::ParseError& error) {
    refuse_unknown_words(app, line);  // A typing mistake is the likelier cause.
    if (error.get_exit_code() == 0) return app.exit(error);  // --help or --version
    throw Failure(kBadInput, fmt::format("{} (see memwhy --help)", error.what()));
  }
  return line.status;
}

}  // namespace
}  // namespace memwhy

int main(int count, char** arguments) {
  try {
    return memwhy::dispatch({arguments[0], {arguments + 1, arguments + count}});
  } catch (const memwhy::Failure& failure) {
    memwhy::say(failure.what());
    return failure.status;
  } catch (const std::exception& error) {
    memwhy::say(error.what());
    return memwhy::kBadInput;
  }
}
