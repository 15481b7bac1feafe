#include "supervise/recording/recorder_process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "analyze/known_faults.h"
#include "supervise/failure.h"
#include "supervise/recording/loop.h"

namespace memwhy {
namespace {

// Out of the job's process group, it is not stopped by Ctrl-Z, and outlives a kill of the group
// long enough to write the last reading.
void detach(int connection, int listener) {
  setsid();
  prctl(PR_SET_NAME, "memwhy-recorder");
  close_descriptors_except({STDERR_FILENO, connection, listener});
  rlimit files{};  // It keeps one open for each process and each library.
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

RecorderProcess::RecorderProcess(Listener listener, const Run& run, const std::string& recording,
                                 std::set<int> bystanders, const RecordingOptions& options) {
  const int supervisor = getpid();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  connection_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  if (pid_ = fork(); pid_ != 0) return;

  connection_ = Descriptor();
  detach(theirs.get(), listener.descriptor());
  try {
    bystanders.insert(getpid());
    Recorder recorder(run, ProcessTree(supervisor, std::move(bystanders)), advised_variables());
    record(&listener, recorder, recording, theirs.get(), options);
    const Outcome outcome{
        true, std::ranges::any_of(recorder.evidence().processes, &Process::killed_for_memory),
        recorder.searches_killed()};
    _exit(write(theirs.get(), &outcome, sizeof outcome) == sizeof outcome ? 0 : 1);
  } catch (const std::exception& error) {
    say(fmt::format("stopped recording to {}: {}", recording, error.what()));
    _exit(1);
  }
}

void RecorderProcess::take_last_look() {
  constexpr int kPatienceMs = 4000;
  char byte = 0;
  is_looking_ = send(connection_.get(), &byte, 1, MSG_NOSIGNAL) == 1;
  pollfd answer{connection_.get(), POLLIN, 0};
  if (is_looking_) poll(&answer, 1, kPatienceMs);
}

RecorderProcess::Outcome RecorderProcess::finish() {
  constexpr int kPatienceMs = 30'000;
  pollfd answer{connection_.get(), POLLIN, 0};
  if (char byte = 0; is_looking_ && poll(&answer, 1, kPatienceMs) == 1)
    recv(connection_.get(), &byte, 1, MSG_DONTWAIT);
  if (pid_ <= 0 || poll(&answer, 1, 0) != 0) return {};  // It is gone, and its pid may be reused.
  shutdown(connection_.get(), SHUT_WR);
  kill(pid_, SIGCONT);
  if (poll(&answer, 1, kPatienceMs) == 0) kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  Outcome outcome;
  recv(connection_.get(), &outcome, sizeof outcome, MSG_DONTWAIT);
  return outcome;
}

}  // namespace memwhy
