#include "supervisor/recorder_process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "recorder/recorder.h"
#include "recording/writer.h"
#include "supervisor/failure.h"
#include "supervisor/steering.h"

namespace memwhy {
namespace {

// Runs a task again once it has rested for a multiple of the work that it took.
class Paced {
 public:
  explicit Paced(Seconds shortest_rest) : shortest_rest_(shortest_rest) {}

  template <typename Task>
  void if_due(Seconds now, Task task) {
    if (now < due_) return;
    const Seconds before = work_done();
    task();
    due_ = now + std::clamp((work_done() - before) * 200, shortest_rest_,
                            10 * shortest_rest_ + now / 1000);
  }

 private:
  Seconds shortest_rest_;
  Seconds due_ = 0;
};

void act_on_evidence(Recorder& recorder) {
  const Requests requests = steer(recorder.evidence());
  for (const ProcessId process : requests.sample_small_objects) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_small_objects();
  }
  for (const ProcessId process : requests.sample_finely) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_finely();
  }
  for (const auto& [process, order] : requests.searches) {
    ProbeLink* link = recorder.link_to(process);
    if (link != nullptr && !link->is_searching()) link->request_search(order.stacks, order.budget);
  }
}

// Records until the supervisor says that the job has ended, or itself dies.
void record(Listener& listener, Recorder& recorder, const RunClock& clock, const std::string& path,
            int supervisor) {
  RecordingWriter writer(path);
  Paced writing(0.3);
  Paced steering(0.2);
  for (Seconds reading_due = 0.02;;) {
    std::array<pollfd, 2> sources{{{supervisor, POLLIN, 0}, {listener.descriptor(), POLLIN, 0}}};
    poll(sources.data(), sources.size(),
         static_cast<int>(std::max(0.0, reading_due - clock.now()) * 1000) + 1);
    if (sources[0].revents != 0) break;
    for (Listener::Arrival& arrival : listener.accept_all()) recorder.welcome(std::move(arrival));
    if (clock.now() < reading_due) continue;
    reading_due = recorder.take_reading();
    steering.if_due(clock.now(), [&] { act_on_evidence(recorder); });
    writing.if_due(clock.now(), [&] {
      try {
        writer.write(recorder.evidence());
      } catch (const DatabaseError&) {
        return;  // A reader holds the file, or the disk is full. The next write catches up.
      }
    });
  }
  recorder.take_reading();
  writer.be_patient();
  writer.write(recorder.evidence());
}

// Out of the job's process group, it is not stopped by Ctrl-Z, and outlives a kill of the group
// long enough to write the last reading.
void detach(int connection) {
  setsid();
  prctl(PR_SET_NAME, "memwhy-recorder");
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO}) {
    if (standard != connection) close(standard);
  }
  rlimit files{};  // It keeps one open for each process and each library.
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

RecorderProcess::RecorderProcess(Listener listener, const Run& run, const std::string& recording,
                                 int helper) {
  const int supervisor = getpid();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  connection_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  if (pid_ = fork(); pid_ != 0) return;

  connection_ = Descriptor();
  detach(theirs.get());
  try {
    const RunClock clock;
    Recorder recorder(run, ProcessTree(supervisor, {getpid(), helper}), clock);
    record(listener, recorder, clock, recording, theirs.get());
    _exit(write(theirs.get(), "", 1) == 1 ? 0 : 1);
  } catch (const std::exception& error) {
    say(fmt::format("stopped recording to {}: {}", recording, error.what()));
    _exit(1);
  }
}

bool RecorderProcess::finish() {
  pollfd answer{connection_.get(), POLLIN, 0};
  if (pid_ <= 0 || poll(&answer, 1, 0) != 0)
    return false;  // It is gone, and its pid may be reused.
  shutdown(connection_.get(), SHUT_WR);
  kill(pid_, SIGCONT);
  constexpr int kPatienceMs = 30'000;
  if (poll(&answer, 1, kPatienceMs) == 0) kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  char done = 0;
  return recv(connection_.get(), &done, 1, MSG_DONTWAIT) == 1;
}

}  // namespace memwhy
