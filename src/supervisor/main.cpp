// The command line.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "diagnosis/diagnose.h"
#include "recording/reader.h"
#include "report/json.h"
#include "report/terminal.h"
#include "supervisor/failure.h"
#include "supervisor/quantities.h"
#include "supervisor/run.h"

namespace memwhy {
namespace {

using Words = std::vector<std::string>;

// Removes and returns the job's command. It starts at the first word that is not one of the
// subcommand's options, and CLI11 must not see it: the job's own options may look like ours.
Words take_job(Words& words, const CLI::App& subcommand) {
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "-m" && *word != "--") {
    const CLI::Option* option = subcommand.get_option_no_throw(*word++);
    if (option == nullptr || option->get_items_expected_min() == 0 || word == words.end()) continue;
    if (option->get_type_name() == "SIZE" && word + 1 != words.end() && is_size_unit(word[1])) {
      *word += word[1];  // --limit 8 GiB
      word = words.erase(word + 1);
    } else {
      ++word;
    }
  }
  Words job(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return job;
}

int report(const std::string& path, int attempt, bool as_json) {
  const Evidence evidence =
      read_recording(path, attempt > 0 ? std::optional(attempt - 1) : std::nullopt);
  const Diagnosis diagnosis = diagnose(evidence);
  const std::string text = as_json ? json_report(evidence, diagnosis)
                                   : terminal_report(evidence, diagnosis, style_for(STDOUT_FILENO));
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Failure(kBadInput, "cannot write the report to standard output");
  }
  return 0;
}

int dispatch(const std::string& own_name, Words words) {
  CLI::App app("Tells why a job's memory grows.", "memwhy");
  app.set_version_flag("--version", "memwhy " MEMWHY_VERSION);
  app.require_subcommand(0, 1);

  RunOptions run_options;
  CLI::App* run_command = app.add_subcommand("run", "Run a job unchanged, and diagnose its memory");
  run_command
      ->add_option("-o,--output", run_options.output,
                   "The recording (default: JOB-DATE-TIME-PID.memwhy)")
      ->type_name("REC");
  run_command->add_flag("--force", run_options.force, "Replace the recording if it exists");
  run_command->add_option("--heap", run_options.heap, "The allocator (default: system)")
      ->check(CLI::IsMember({"system", "steady", "lean"}));
  Bounds& bounds = run_options.bounds;
  run_command
      ->add_option_function<std::string>(
          "--limit",
          [&](const std::string& text) {
            bounds.limit = parse_size("--limit", text);
            if (bounds.limit < kMiB) throw Failure(kBadInput, "--limit is under 1 MiB");
          },
          "End the job if its memory passes this, such as 8G")
      ->type_name("SIZE");
  run_command
      ->add_option("--restart", bounds.restarts, "Restart it before the limit, at most N times")
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->type_name("N");
  run_command
      ->add_option_function<std::string>(
          "--stop-signal",
          [&](const std::string& text) {
            bounds.stop_signal = parse_signal("--stop-signal", text);
          },
          "Tells it to save its work before a restart (default: TERM)")
      ->type_name("SIGNAL");
  run_command
      ->add_option_function<std::string>(
          "--grace",
          [&](const std::string& text) { bounds.grace = parse_duration("--grace", text); },
          "How long it has for that (default: 30s)")
      ->type_name("TIME");
  run_command->add_flag("-q,--quiet", run_options.quiet, "Print no warnings and no report");
  run_command->footer(
      "The job's command follows the options:\n"
      "  memwhy run train.py --epochs 3\n"
      "  memwhy run --output job.memwhy -- torchrun --nproc-per-node 2 train.py");

  std::string policy = "steady";
  CLI::App* exec_command =
      app.add_subcommand("exec", "Run a job on memwhy's heap, and record nothing");
  exec_command
      ->add_option("--heap", policy,
                   "steady (the default) reuses freed pages; lean gives them back at once")
      ->check(CLI::IsMember({"steady", "lean"}));
  exec_command->footer("The job's command follows the options:\n  memwhy exec train.py --epochs 3");

  CLI::App* path_command =
      app.add_subcommand("heap-path", "Print the path of the heap's library, for LD_PRELOAD");
  path_command->footer("Example:\n  LD_PRELOAD=$(memwhy heap-path) python train.py");

  std::string recording;
  bool as_json = false;
  CLI::App* report_command =
      app.add_subcommand("report", "Diagnose a finished, killed or running job from its recording");
  report_command->add_option("REC", recording, "The recording")->required();
  report_command->add_flag("--json", as_json, "Print JSON");
  int attempt = 0;
  report_command->add_option("--attempt", attempt, "Which start of a restarted job")
      ->check(CLI::Range(1, 1'000'001).description(""))
      ->type_name("N");
  report_command->footer("Example:\n  memwhy report job.memwhy --json");

  Words job;
  for (const CLI::App* subcommand : {run_command, exec_command}) {
    if (!words.empty() && words.front() == subcommand->get_name())
      job = take_job(words, *subcommand);
  }
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Failure(kBadInput, fmt::format("{} (see memwhy --help)", error.what()));
  }
  if (run_command->parsed()) run(resolve_command(job, own_name), run_options);
  if (exec_command->parsed()) {
    const Command command = resolve_command(job, own_name);
    command.fail_to_start(command.replace_this_process(variables_for_heap(policy)));
  }
  if (path_command->parsed()) return std::puts(heap_path().c_str()) < 0 ? kBadInput : 0;
  if (report_command->parsed()) return report(recording, attempt, as_json);
  std::fputs(app.help().c_str(), stderr);
  return kBadInput;
}

}  // namespace
}  // namespace memwhy

int main(int count, char** arguments) {
  try {
    return memwhy::dispatch(arguments[0], {arguments + 1, arguments + count});
  } catch (const memwhy::Failure& failure) {
    memwhy::say(failure.what());
    return failure.status;
  } catch (const std::exception& error) {
    memwhy::say(error.what());
    return memwhy::kBadInput;
  }
}
