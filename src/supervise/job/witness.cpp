#include "supervise/job/witness.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <array>

namespace memwhy {
namespace {

sigset_t all_signals() {
  sigset_t signals;
  sigfillset(&signals);
  return signals;
}

// A report of signal 0 answers a question, and means that there is no more to tell.
void be_witness(int connection) {
  const Descriptor pending = watch_pending_signals();
  for (;;) {
    std::array<pollfd, 2> sources{{{connection, POLLIN, 0}, {pending.get(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    char question = 0;
    const ssize_t asked = recv(connection, &question, 1, MSG_DONTWAIT);
    if (asked == 0 || (sources[0].revents & POLLHUP) != 0) return;
    while (const auto signal = take_pending_signal())
      send(connection, &*signal, sizeof *signal, MSG_NOSIGNAL);
    if (const siginfo_t none{}; asked > 0) send(connection, &none, sizeof none, MSG_NOSIGNAL);
  }
}

// Returns whether an answer was among them.
bool append_reports(int connection, std::vector<siginfo_t>& reports) {
  bool has_answered = false;
  for (siginfo_t report{}; recv(connection, &report, sizeof report, MSG_DONTWAIT) > 0;) {
    if (report.si_signo == 0) {
      has_answered = true;
    } else {
      reports.push_back(report);
    }
  }
  return has_answered;
}

}  // namespace

Descriptor watch_pending_signals() {
  const sigset_t signals = all_signals();
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

std::optional<siginfo_t> take_pending_signal() {
  const sigset_t signals = all_signals();
  const timespec at_once{};
  siginfo_t signal{};
  return sigtimedwait(&signals, &signal, &at_once) > 0 ? std::optional(signal) : std::nullopt;
}

Helper start_witness() { return {"signal-witness", {}, be_witness}; }

std::vector<siginfo_t> read_reports(int connection) {
  std::vector<siginfo_t> reports;
  append_reports(connection, reports);
  return reports;
}

std::vector<siginfo_t> await_reports(const Helper& witness) {
  std::vector<siginfo_t> reports = read_reports(witness.connection());
  send(witness.connection(), "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  constexpr int kMostWaits = 250;
  for (int waits = 0; waits < kMostWaits && witness.is_alive(); ++waits) {
    pollfd answer{witness.connection(), POLLIN, 0};
    // A SIGSTOP to its group stopped it too.
    if (poll(&answer, 1, 20) == 0 && is_stopped(witness.pid())) kill(witness.pid(), SIGCONT);
    if (append_reports(witness.connection(), reports)) break;
  }
  return reports;
}

}  // namespace memwhy
