#include "collect/expendable.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>
#include <system_error>

namespace memwhy {
namespace {

[[noreturn]] void run(const std::function<std::string()>& work, int output) noexcept {
  const std::string bytes = work();
  for (std::string_view left = bytes; !left.empty();) {
    const ssize_t written = write(output, left.data(), left.size());
    if (written < 0) _exit(1);
    left.remove_prefix(written);
  }
  _exit(0);
}

}  // namespace

void become_expendable() { std::ofstream("/proc/self/oom_score_adj") << 1000; }

ExpendableProcess::ExpendableProcess(const char* name, int kept,
                                     const std::function<std::string()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  output_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const int parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category());
  if (pid_ > 0) return;

  become_expendable();
  prctl(PR_SET_NAME, name);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // The job waits for some of the others to be closed.
  close_descriptors_except({kept, theirs.get()});
  run(work, theirs.get());
}

bool ExpendableProcess::is_done(Seconds patience) const {
  pollfd news{output_.get(), POLLIN, 0};
  return poll(&news, 1, static_cast<int>(patience * 1000)) > 0;
}

ExpendableProcess::Ending ExpendableProcess::finish() {
  if (pid_ == 0) return {};
  const bool is_late = !is_done();
  if (is_late) kill(pid_, SIGKILL);
  std::string output;
  std::array<char, 16 << 10> chunk{};
  for (ssize_t size = 0; (size = read(output_.get(), chunk.data(), chunk.size())) > 0;)
    output.append(chunk.data(), size);
  int status = -1;
  waitpid(std::exchange(pid_, 0), &status, 0);
  if (status == 0) return {std::move(output)};
  return {.was_killed = !is_late && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL};
}

}  // namespace memwhy
