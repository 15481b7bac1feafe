#include "supervisor/run.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <ctime>

#include "diagnosis/diagnose.h"
#include "recorder/memory_limit.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "report/terminal.h"
#include "supervisor/environment.h"
#include "supervisor/failure.h"
#include "supervisor/job.h"
#include "supervisor/recorder_process.h"

namespace memwhy {
namespace {

Run describe(const Command& command) {
  utsname system{};
  uname(&system);
  return {command.text(), system.nodename, std::time(nullptr), memory_limit()};
}

std::string default_output(const Command& command, const Run& run) {
  return fmt::format("{}-{:%Y%m%d-%H%M%S}-{}.memwhy", command.nickname(),
                     fmt::localtime(run.started_unix), getpid());
}

// Otherwise a file of ours would get a closed stream's number, and our messages would go into it.
void fill_closed_streams() {
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

void conclude(const std::string& path, const Exit& exit, bool is_whole) {
  try {
    record_exit(path, exit);
  } catch (const DatabaseError& error) {
    say(fmt::format("cannot write the job's exit to {}: {}", path, error.what()));
  }
  Evidence evidence = read_recording(path);
  evidence.run.exit = exit;
  const std::string report =
      terminal_report(evidence, diagnose(evidence), style_for(STDERR_FILENO));
  std::fputs(fmt::format("\n{}Recorded in {}\n", report, printable(path)).c_str(), stderr);
  if (!is_whole)
    say(fmt::format("the recorder ended early, so this covers only the first {}",
                    duration_text(evidence.duration())));
}

}  // namespace

void run(const Command& command, const RunOptions& options) {
  fill_closed_streams();
  Variables variables = variables_for_probe(options.heap);
  const Run facts = describe(command);
  const std::string path = options.output.value_or(default_output(command, facts));

  Job job;
  Listener listener;
  variables[protocol::kSocketVariable] = listener.name();
  create_recording(path, facts, options.force);
  RecorderProcess recorder(std::move(listener), facts, path, job.helper());
  try {
    job.start(command, variables);
  } catch (const Failure&) {
    recorder.finish();
    unlink(path.c_str());
    throw;
  }
  const Exit exit = job.wait();
  try {
    conclude(path, exit, recorder.finish());
  } catch (const std::exception& error) {
    say(error.what());
  }
  exit_like(exit);
}

}  // namespace memwhy
