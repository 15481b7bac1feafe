#include <memory>

#include "cli/commands.h"
#include "cli/quantities.h"
#include "supervise/failure.h"
#include "supervise/holders.h"
#include "supervise/job/dotnet.h"
#include "supervise/run.h"
#include "supervise/watch.h"

namespace memwhy {
namespace {

[[noreturn]] void become(const Command& command, const Variables& variables) {
  command.fail_to_start(command.replace_this_process(variables));
}

const CLI::Option* add_force_gc(CLI::App& command) {
  return command.add_flag("--force-gc")
      ->description("Make .NET collect undisposed tensors. Unsafe: one may still be in use");
}

void add_output(CLI::App& command, std::optional<std::string>& output, bool& force) {
  command
      .add_option("-o,--output", output, "The recording; %h is the host, %p the pid, %r the rank")
      ->type_name("REC");
  command.add_flag("--force", force, "Replace the recording if it exists");
}

void add_metrics(CLI::App& command, RecordingOptions& options) {
  command
      .add_option("--metrics", options.metrics,
                  "Serve /metrics for Prometheus (default host: 127.0.0.1)")
      ->type_name("[HOST:]PORT");
}

void add_limit_policy(CLI::App& command, LimitPolicy& limit_policy) {
  const auto parse_limit = [](std::string_view option, const std::string& text) {
    return parse_size_or_share(option, text, real_limit());
  };
  add_quantity(command, "--limit", "SIZE", limit_policy.limit, parse_limit,
               "End the job if its memory passes this, such as 8G or 90%");
  command
      .add_option("--restart", limit_policy.restarts,
                  "Restart it before the limit, at most N times")
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->type_name("N");
  add_quantity(command, "--stop-signal", "SIGNAL", limit_policy.stop_signal, parse_signal,
               "Tells it to save its work before a restart (default: TERM)");
  add_quantity(command, "--grace", "TIME", limit_policy.grace, parse_duration,
               "How long it has for that (default: 30s)");
}

void add_run(CLI::App& app, CommandLine& line) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a job unchanged, and diagnose its memory");
  accept_job(command, line);
  add_output(command, options->output, options->force);
  command.add_option("--heap", options->heap, "The allocator (default: system)")
      ->check(CLI::IsMember({"system", "steady", "lean"}));
  const CLI::Option* force_gc = add_force_gc(command);
  add_limit_policy(command, options->limit_policy);
  add_metrics(command, options->recording);
  command
      .add_option(
          "--termination-message", options->recording.termination_message,
          fmt::format("Kubernetes' file for the diagnosis (default: {})", kUsualTerminationMessage))
      ->check(CLI::ExistingFile.description(""))
      ->type_name("FILE");
  const CLI::Option* profile = command.add_flag("--profile-lines")
                                   ->description("Print a table for each function with @profile");
  command.add_flag("--no-steps{false}", options->counts_steps,
                   "Do not hook PyTorch and Keras to count steps and evaluations");
  command.add_flag("-q,--quiet", options->recording.is_quiet, "Print no warnings and no report");
  command.footer(
      "The job's command follows the options. Examples:\n"
      "  memwhy run train.py --epochs 3\n"
      "  memwhy run --output job.memwhy -- torchrun --nproc-per-node 2 train.py");
  command.callback([options, force_gc, profile, &line] {
    options->forces_gc = force_gc->count() > 0;
    if (options->forces_gc && options->heap == "system")
      throw Failure(kBadInput, "--force-gc needs --heap steady or --heap lean");
    if (options->limit_policy.limit.value_or(kMiB) < kMiB)
      throw Failure(kBadInput, "--limit is under 1 MiB");
    const Command job = resolve_command(line.job, line.own_name);
    run(profile->count() > 0 ? with_line_profiler(job) : job, *options);
  });
}

void add_exec(CLI::App& app, CommandLine& line) {
  const auto policy = std::make_shared<std::string>("steady");
  CLI::App& command = *app.add_subcommand("exec", "Run a job on memwhy's heap, and record nothing");
  accept_job(command, line);
  command
      .add_option("--heap", *policy,
                  "steady (the default) reuses freed pages; lean gives them back")
      ->check(CLI::IsMember({"steady", "lean"}));
  const CLI::Option* force_gc = add_force_gc(command);
  command.footer(
      "The job's command follows the options. Example:\n  memwhy exec train.py --epochs 3");
  command.callback([policy, force_gc, &line] {
    const Command job = resolve_command(line.job, line.own_name);
    Variables variables = variables_for_heap(*policy);
    if (force_gc->count() > 0) force_dotnet_collections(variables);
    become(job, variables);
  });
}

void add_watch(CLI::App& app) {
  const auto options = std::make_shared<WatchOptions>();
  CLI::App& command =
      *app.add_subcommand("watch", "Watch a job that is already running, and name what grows");
  command.add_option("PID", options->pid, "Its first process")
      ->required()
      ->check(CLI::Range(1, 1 << 22).description(""));
  add_quantity(command, "--duration", "TIME", options->recording.duration, parse_duration,
               "How long to watch (default: until it ends, or Ctrl-C)");
  add_output(command, options->output, options->force);
  add_metrics(command, options->recording);
  command.add_flag("-q,--quiet", options->recording.is_quiet, "Print no warnings and no report");
  command.footer("Example:\n  memwhy watch 4242 --duration 5min");
  command.callback([options] { watch(*options); });
}

void add_holders(CLI::App& app) {
  const auto pid = std::make_shared<int>();
  CLI::App& command =
      *app.add_subcommand("holders", "Print what holds a running Python process's memory now");
  command.add_option("PID", *pid, "The process")
      ->required()
      ->check(CLI::Range(1, 1 << 22).description(""));
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
  command.footer("Example:\n  memwhy holders 4242");
  command.callback([pid, json] { print_holders(*pid, json->count() > 0); });
}

}  // namespace

void add_job_commands(CLI::App& app, CommandLine& line) {
  add_run(app, line);
  add_exec(app, line);
  add_watch(app);
  add_holders(app);
  app.add_subcommand("heap-path", "Print the path of the heap's library, for LD_PRELOAD")
      ->footer("Example:\n  LD_PRELOAD=$(memwhy heap-path) python train.py")
      ->callback([] { print(heap_path() + '\n'); });
  app.add_subcommand("install-kernel", "Add a Jupyter kernel that runs under memwhy, with %%memwhy")
      ->footer(
          "It is for the active Python, which needs ipykernel. Example:\n  memwhy install-kernel")
      ->callback([&line] {
        become(resolve_command({"-m", "memwhy.kernel", "install"}, line.own_name), {});
      });
}

}  // namespace memwhy
