#include "supervise/attach.h"

#include <fcntl.h>

#include <cerrno>
#include <cstring>
#include <sstream>

#include "collect/graph/memory/page_source.h"
#include "collect/proc.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

constexpr char kInContainers[] =
    "In Docker, use `docker exec --privileged`, or start the container with `--cap-add "
    "SYS_PTRACE`. "
    "In Kubernetes, use `kubectl debug -it POD --target CONTAINER --profile general --image "
    "IMAGE`, "
    "or add SYS_PTRACE to the container's securityContext.capabilities.";

}  // namespace

void require_watchable(int pid) {
  const auto identity = proc::identity(pid);
  if (!identity || identity->is_dead || pid == getpid())
    throw Failure(kBadInput, fmt::format("there is no running process {}", pid));
  if (const int64_t owner = proc::field(proc::read_file(proc::path(pid, "status")), "Tgid:");
      owner != pid)
    throw Failure(kBadInput, fmt::format("{} is a thread; its process is {}", pid, owner));
  if (!proc::status(pid)) throw Failure(kBadInput, fmt::format("{} has no memory of its own", pid));
  if (!Descriptor(open(proc::path(pid, "smaps").c_str(), O_RDONLY | O_CLOEXEC))) {
    throw Failure(kBadInput, fmt::format("cannot read the memory map of {}; run memwhy as that "
                                         "process's user, or as root with CAP_SYS_PTRACE. {}",
                                         pid, kInContainers));
  }
}

Command command_of(int pid) {
  Command command{proc::program_name(pid)};
  std::istringstream words(proc::read_file(proc::path(pid, "cmdline")));
  for (std::string word; std::getline(words, word, '\0');) {
    if (!word.empty()) command.arguments.push_back(word);
  }
  return command;
}

std::optional<std::string> why_unreadable(int pid) {
  if (graph::open_memory(pid)) return std::nullopt;
  const std::string error = std::strerror(errno);
  const std::string scope = proc::read_file("/proc/sys/kernel/yama/ptrace_scope").substr(0, 1);
  const std::string lacking = fmt::format("cannot open {} ({})", proc::path(pid, "mem"), error);
  if (scope == "3")
    return lacking +
           ", as kernel.yama.ptrace_scope is 3 until a reboot. Start the job with `memwhy run`.";
  return fmt::format(
      "{}. That needs CAP_SYS_PTRACE{}, so use sudo. {}", lacking,
      scope.empty() || scope == "0" ? "" : " while kernel.yama.ptrace_scope is " + scope,
      kInContainers);
}

}  // namespace memwhy
