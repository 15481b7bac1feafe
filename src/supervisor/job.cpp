#include "supervisor/job.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "supervisor/failure.h"

namespace memwhy {
namespace {

// The stop signals are left alone, so Ctrl-Z stops memwhy together with the job.
sigset_t signals_to_hold() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&signals, signal);
  return signals;
}

// Answers, for each signal that it is asked about, whether it got that signal too.
[[noreturn]] void be_witness(int connection) {
  prctl(PR_SET_NAME, "signal-witness");
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (standard != connection) close(standard);
  }
  for (char signal = 0; read(connection, &signal, 1) == 1;) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, signal);
    const timespec patience{0, 50'000'000};  // A scheduler signals processes one by one.
    const char got = TEMP_FAILURE_RETRY(sigtimedwait(&asked, nullptr, &patience)) == signal ? 1 : 0;
    if (write(connection, &got, 1) != 1) break;
  }
  _exit(0);
}

}  // namespace

Job::Job() : held_(signals_to_hold()) {
  sigprocmask(SIG_BLOCK, &held_, &original_mask_);
  const struct sigaction by_default {};  // If SIGCHLD were ignored, the job's status would be lost.
  sigaction(SIGCHLD, &by_default, &original_child_action_);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  start_witness();
}

// The job shares our process group, so Ctrl-C and killpg reach it directly, and passing them on
// would deliver them twice. A signal does not say whom it was sent to. A bystander in the group
// can.
void Job::start_witness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  witness_ = fork();
  if (witness_ == 0) {
    close(ours.get());
    be_witness(theirs.get());
  }
  const timeval patience{5, 0};
  setsockopt(ours.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  to_witness_ = std::move(ours);
}

// Not every container has an init that would reap it.
void Job::finish() const {
  if (witness_ > 0 && kill(witness_, SIGKILL) == 0) waitpid(witness_, nullptr, 0);
}

bool Job::reached_whole_group(int signal) const {
  std::array<char, 64> late_answers{};
  recv(to_witness_.get(), late_answers.data(), late_answers.size(), MSG_DONTWAIT);
  char byte = static_cast<char>(signal);
  // A read with a time limit fails if Ctrl-Z and `fg` come in the middle of it.
  return send(to_witness_.get(), &byte, 1, MSG_NOSIGNAL) == 1 &&
         TEMP_FAILURE_RETRY(read(to_witness_.get(), &byte, 1)) == 1 && byte == 1;
}

void Job::start(const Command& command, const Variables& variables) {
  exit_.reset();
  std::array<int, 2> ends{};  // Carries errno if exec fails.
  pid_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (pid_ < 0) {
    throw Failure(kCannotExecute, fmt::format("cannot start a process: {}", std::strerror(errno)));
  }
  int error = 0;
  if (pid_ == 0) {
    sigaction(SIGCHLD, &original_child_action_, nullptr);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    error = command.replace_this_process(variables);
    _exit(write(ends[1], &error, sizeof error) > 0 ? kCannotExecute : kNotFound);
  }
  close(ends[1]);
  const Descriptor errors(ends[0]);
  if (read(errors.get(), &error, sizeof error) > 0) command.fail_to_start(error);
}

void Job::pause(Seconds time) {
  const timespec limit{static_cast<time_t>(time), static_cast<long>(std::fmod(time, 1) * 1e9)};
  siginfo_t sent{};
  const int signal = sigtimedwait(&held_, &sent, &limit);
  reap();
  // A message of ours to a closed pipe raises SIGPIPE, which is not the job's business.
  if (signal <= 0 || signal == SIGCHLD || (sent.si_code == SI_USER && sent.si_pid == getpid()))
    return;
  was_interrupted_ |=
      signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
  if (!exit_ && (!reached_whole_group(signal) || getpgid(pid_) != getpgrp())) kill(pid_, signal);
}

void Job::reap() {
  int status = 0;
  for (int ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == witness_) witness_ = 0;
    if (ended != pid_ || exit_) continue;
    exit_ =
        WIFEXITED(status) ? Exit{.code = WEXITSTATUS(status)} : Exit{.signal = WTERMSIG(status)};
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
