#include "supervise/job/job.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "supervise/failure.h"

namespace memwhy {
namespace {

sigset_t block_all_signals() {
  sigset_t signals;
  sigset_t original;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, &original);
  return original;
}

}  // namespace

Job::Job() : original_mask_(block_all_signals()) {
  const struct sigaction by_default {};  // If SIGCHLD were ignored, the job's status would be lost.
  sigaction(SIGCHLD, &by_default, &original_child_action_);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void Job::start(const Command& command, const Variables& variables) {
  exit_.reset();
  stop_signal_ = 0;
  relay_.job_will_start();
  std::array<int, 2> ends{};  // One byte lets the child go on, and errno comes back if exec fails.
  pid_ = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (pid_ < 0) {
    throw Failure(kCannotExecute, fmt::format("cannot start a process: {}", std::strerror(errno)));
  }
  int error = 0;
  if (pid_ == 0) {
    close(ends[0]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (char go = 0; read(ends[1], &go, 1) != 1) _exit(kCannotExecute);
    sigaction(SIGCHLD, &original_child_action_, nullptr);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    error = command.replace_this_process(variables);
    _exit(write(ends[1], &error, sizeof error) > 0 ? kCannotExecute : kNotFound);
  }
  close(ends[1]);
  const Descriptor child(ends[0]);
  relay_.job_started(pid_);
  send(child.get(), "!", 1, MSG_NOSIGNAL);
  if (read(child.get(), &error, sizeof error) <= 0) return;
  while (!exit_) pause(1);
  command.fail_to_start(error);
}

void Job::pause(Seconds time) {
  relay_.pause(time);
  reap();
  if (stop_signal_ != 0) relay_.mirror_stop(stop_signal_);
}

void Job::reap() {
  int status = 0;
  rusage usage{};
  for (int child = 0; (child = wait4(-1, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage)) > 0;) {
    if (child != pid_ || exit_) continue;
    stop_signal_ = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    if (WIFEXITED(status)) exit_ = {.code = WEXITSTATUS(status)};
    if (WIFSIGNALED(status)) exit_ = {.signal = WTERMSIG(status)};
    if (!exit_) continue;
    exit_->kernel_peak = usage.ru_maxrss * kKiB;
    relay_.job_ended();
  }
}

void exit_like(const Exit& exit) {
  std::fflush(nullptr);
  if (!exit.signal) _exit(exit.code.value_or(0));
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(*exit.signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, *exit.signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(*exit.signal);
  _exit(128 + *exit.signal);  // PID 1 cannot be killed by its own signal.
}

}  // namespace memwhy
