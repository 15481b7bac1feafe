#include "supervise/watch.h"

#include <fmt/format.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "analyze/diagnose.h"
#include "collect/memory_limit.h"
#include "collect/tree_memory.h"
#include "model/recording/writer.h"
#include "output/terminal.h"
#include "supervise/attach.h"
#include "supervise/failure.h"
#include "supervise/live/metrics_server.h"
#include "supervise/recording/output_name.h"

namespace memwhy {
namespace {

// They end the watch, and must not cost the report.
Descriptor catch_interruptions() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

}  // namespace

void watch(const WatchOptions& options) {
  require_watchable(options.pid);
  std::optional<MetricsServer> metrics;
  if (options.recording.metrics) metrics.emplace(*options.recording.metrics);
  const Command command = command_of(options.pid);
  ProcessTree tree = ProcessTree::rooted_at(options.pid, {getpid()});
  Run run{.command = command.text(),
          .host = host_name(),
          .started_unix = std::time(nullptr),
          .from_outside = true};
  const MemoryGroup group(std::to_string(options.pid));
  run.set_limit(group.limit(), memory_exactly(tree.scan()) + group.headroom());

  const Descriptor interruptions = catch_interruptions();
  std::string path = output_name(options.output, command);
  if (options.output) {
    create_recording(path, run, options.force);
  } else {
    path = create_default_recording(path, run, options.force);
  }
  const RecordingOptions& recording = options.recording;
  if (!recording.is_quiet) {
    say(fmt::format(
        "watching {} {}; Ctrl-C ends that, and not the job", options.pid,
        recording.duration ? "for " + duration_text(*recording.duration) : "until it ends"));
    if (const auto reason = why_unreadable(options.pid)) say("holders will be missing: " + *reason);
  }
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, a search's exit status would be lost.
  if (metrics) metrics->serve(path);
  Recorder recorder(run, std::move(tree));
  record(nullptr, recorder, path, interruptions.get(), recording);

  // Only a parent learns the exit status.
  Evidence evidence = recorder.evidence();
  if (recorder.has_ended()) {
    evidence.run.exit = {.out_of_memory =
                             std::ranges::any_of(evidence.processes, &Process::killed_for_memory)};
    record_exit(path, 0, *evidence.run.exit);
  }
  if (recording.is_quiet) return;
  print(fmt::format("{}Recorded in {}\n",
                    terminal_report(evidence, diagnose(evidence), style_for(STDOUT_FILENO)),
                    printable(path)));
}

}  // namespace memwhy
