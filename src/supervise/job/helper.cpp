#include "supervise/job/helper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "collect/proc.h"

namespace memwhy {

Helper::Helper(const char* name, std::vector<int> kept,
               const std::function<void(int connection)>& work) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  const int pid = fork();
  if (pid == 0) {
    prctl(PR_SET_NAME, name);
    ours = Descriptor();  // Even without /proc, it must notice when memwhy is gone.
    kept.push_back(theirs.get());
    close_descriptors_except(kept);
    work(theirs.get());
    _exit(0);
  }
  if (pid < 0) return;
  pid_ = pid;
  connection_ = std::move(ours);
}

bool Helper::is_alive() const {
  pollfd hangup{connection_.get(), 0, 0};
  return pid_ > 0 && poll(&hangup, 1, 0) == 0;
}

void Helper::end() {
  // A dead one may have been reaped already, and its pid reused.
  const bool was_killed = is_alive() && kill(pid_, SIGKILL) == 0;
  if (pid_ > 0) waitpid(pid_, nullptr, was_killed ? 0 : WNOHANG);
  *this = {};
}

bool is_stopped(int pid, bool only_by_signal) {
  const std::string text = proc::read_file(proc::path(pid, "stat"));
  const size_t name_end = text.rfind(") ");
  const char state = name_end != std::string::npos ? text[name_end + 2] : 'X';
  return state == 'T' || (state == 't' && !only_by_signal);
}

}  // namespace memwhy
