#include "supervise/run.h"
#include "common/protocol/heap.h"

#include <ctime>
#include <filesystem>
#include <system_error>

#include "analyze/diagnose.h"
#include "analyze/peak/ending.h"
#include "collect/memory_limit.h"
#include "model/recording/format.h"
#include "model/recording/reader.h"
#include "model/recording/writer.h"
#include "output/terminal.h"
#include "supervise/failure.h"
#include "supervise/job/descriptors.h"
#include "supervise/job/dotnet.h"
#include "supervise/live/metrics_server.h"
#include "supervise/recording/output_name.h"
#include "supervise/recording/recorder_process.h"
#include "trace/log.h"

namespace memwhy {
namespace {

// Once the job has started, no trouble of ours may change its exit status.
template <typename Task>
void try_to(Task task) {
  try {
    task();
  } catch (const std::exception& error) {
    say(error.what());
  }
}

void say_unrecorded(const std::exception& cause) {
  say(fmt::format("{}; the job runs unrecorded", cause.what()));
}

std::optional<Listener> open_listener() {
  try {
    return std::optional<Listener>(std::in_place);
  } catch (const std::system_error& error) {
    say_unrecorded(error);
    return std::nullopt;
  }
}

void log_exit(const Exit& exit) {
  trace::log("the job {} {}{}", exit.signal ? "was ended by signal" : "exited with",
             exit.signal.value_or(exit.code.value_or(0)),
             exit.out_of_memory ? ", out of memory" : "");
}

class Supervisor {
 public:
  Supervisor(const Command& command, const RunOptions& options)
      : command_(command),
        options_(options),
        variables_(variables_for_probe(options.heap)),
        perf_maps_(ask_for_perf_maps(variables_)),
        path_(output_name(options.output, command)) {
    add_dotnet_hook(variables_);
    add_dotnet_profiler(variables_);
    if (options.forces_gc) force_dotnet_collections(variables_);
    if (options.limit_policy.limit && options.heap == "steady")
      variables_[protocol::kHeapRoomVariable] =
          heap_room_.emplace(*options.limit_policy.limit).path();
    if (!options.counts_steps) variables_.emplace(protocol::kNoStepsVariable, "1");
    if (options.recording.metrics) metrics_.emplace(*options.recording.metrics);
    // A shell that became memwhy may have left children, such as a `tee`.
    for (const auto& [pid, identity] : ProcessTree(getpid(), {}).scan()) bystanders_.insert(pid);
  }

  Exit run() {
    Exit exit = attempt(0);
    for (int number = 1; number <= options_.limit_policy.restarts && calls_for_restart(exit);
         ++number) {
      ProcessTree tree(getpid(), bystanders_);
      end_tree(job_, tree);
      if (job_.was_interrupted()) break;
      say(fmt::format("restart {} of {}", number, options_.limit_policy.restarts));
      try {
        exit = attempt(number);
      } catch (const Failure& failure) {
        say(failure.what());
        exit = {.code = failure.status};
      }
    }
    if (std::error_code ignored; perf_maps_) std::filesystem::remove_all(*perf_maps_, ignored);
    metrics_.reset();
    if (is_recorded_ && !options_.recording.is_quiet) try_to([&] { report(exit); });
    if (is_recorded_) try_to([&] { leave_termination_message(exit); });
    job_.finish();
    return exit;
  }

 private:
  [[nodiscard]] bool calls_for_restart(const Exit& exit) const {
    const bool was_stopped = exit.stop == Stop::kAtLimit || exit.stop == Stop::kForRestart;
    // A request that was refused would be refused again.
    return exit.out_of_memory && exit.stop != Stop::kRefusal && (was_stopped || exit.code != 0) &&
           !job_.was_interrupted();
  }

  [[nodiscard]] Run describe(int number) const {
    Run run{.attempt = number,
            .command = command_.text(),
            .host = host_name(),
            .started_unix = std::time(nullptr),
            .enforced_limit = options_.limit_policy.limit};
    const MemoryGroup group;
    run.set_limit(group.limit(), group.headroom());
    if (number == 0 && run.enforced_limit > run.memory_limit)
      say(fmt::format("--limit is above the real limit of {}", size_text(run.memory_limit)));
    return run;
  }

  void begin_recording(const Run& run) {
    if (run.attempt > 0) {
      if (is_recorded_) try_to([&] { record_attempt(path_, run); });
      return;
    }
    // A mistake in a path that the user gave is theirs to correct. Nothing else stops the job.
    try {
      if (options_.output) {
        create_recording(path_, run, options_.force);
      } else {
        path_ = create_default_recording(path_, run, options_.force);
      }
      is_recorded_ = true;
    } catch (const DiskFull& error) {
      say_unrecorded(error);
    } catch (const RecordingError& error) {
      if (options_.output) throw;
      say_unrecorded(error);
    }
  }

  Exit attempt(int number) {
    Run run = describe(number);
    bystanders_.merge(job_.prepare());
    std::optional<Listener> listener = open_listener();
    variables_[protocol::kSocketVariable] = listener ? listener->name() : "";
    if (listener || number > 0) begin_recording(run);
    if (metrics_ && number == 0) bystanders_.insert(metrics_->serve(path_));
    std::optional<RecorderProcess> recorder;
    if (listener && is_recorded_)
      recorder.emplace(std::move(*listener), run, path_, bystanders_, options_.recording);
    listener.reset();

    const MemoryGroup group;
    const int64_t kills_before = group.kills();
    try {
      job_.start(command_, variables_);
    } catch (const Failure&) {
      if (recorder) recorder->finish();
      if (recorder && number == 0) unlink(path_.c_str());
      throw;
    }
    trace::log("started the job as pid {}, attempt {}", job_.pid(), number + 1);
    if (number == options_.limit_policy.restarts) close_inherited_descriptors();
    std::set<int> strangers = bystanders_;
    if (recorder) strangers.insert(recorder->pid());
    ProcessTree tree(getpid(), strangers);
    Exit exit = wait_within_limit(job_, tree, options_.limit_policy, number,
                                  heap_room_ ? &*heap_room_ : nullptr, [&] {
                                    if (recorder) recorder->take_last_look();
                                  });

    const RecorderProcess::Outcome outcome =
        recorder ? recorder->finish() : RecorderProcess::Outcome{};
    const bool was_killed = exit.signal == SIGKILL || exit.code == 128 + SIGKILL;
    const int64_t kills = group.kills() - kills_before - outcome.searches_killed;
    exit.out_of_memory |= outcome.saw_kill || (was_killed && kills > 0);
    if (outcome.is_whole && exit.code != 0 && !exit.out_of_memory && !job_.was_interrupted()) {
      try_to([&] { exit.stop = why_it_failed(read_recording(path_, number), exit); });
      exit.out_of_memory = exit.stop != Stop::kNone;
    }
    log_exit(exit);
    is_whole_ = outcome.is_whole;
    if (recorder && !is_whole_) trace::log("the recorder, pid {}, died or hung", recorder->pid());
    if (recorder && !is_whole_) try_to([&] { record_lost_recorder(path_, number); });
    if (is_recorded_) try_to([&] { record_exit(path_, number, exit); });
    return exit;
  }

  void report(const Exit& exit) const {
    Evidence evidence = read_recording(path_);
    if (evidence.later_attempts.empty()) evidence.run.exit = exit;
    const std::string text =
        terminal_report(evidence, diagnose(evidence), style_for(STDERR_FILENO));
    std::fputs(fmt::format("\n{}Recorded in {}\n", text, printable(path_)).c_str(), stderr);
    if (!is_whole_) {
      say(fmt::format("the recorder ended early, so this covers only the first {}",
                      duration_text(evidence.duration())));
    }
  }

  // What the recorder left there was for a kill that did not come.
  void leave_termination_message(const Exit& exit) const {
    const std::string& file = options_.recording.termination_message;
    if (!exit.out_of_memory || !std::filesystem::exists(file))
      return write_termination_message(file, "");
    const Evidence evidence = read_recording(path_);
    write_termination_message(file, terminal_report(evidence, diagnose(evidence), {}));
  }

  const Command& command_;
  const RunOptions& options_;
  Variables variables_;
  std::optional<HeapRoom> heap_room_;
  std::optional<MetricsServer> metrics_;
  std::optional<std::string> perf_maps_;
  std::string path_;
  Job job_;
  std::set<int> bystanders_;
  bool is_recorded_ = false;
  bool is_whole_ = false;
};

}  // namespace

Bytes real_limit() { return MemoryGroup().limit(); }

void run(const Command& command, const RunOptions& options) {
  if (options.limit_policy.limit && !proc::status(getpid()))
    throw Failure(kBadInput,
                  "--limit cannot be enforced, as /proc does not tell a process's size here");
  fill_closed_streams();
  exit_like(Supervisor(command, options).run());
}

}  // namespace memwhy
