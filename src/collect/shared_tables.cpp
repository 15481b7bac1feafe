#include "collect/shared_tables.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "collect/proc.h"

namespace memwhy {
namespace {

// The probe sends no word, and only the probe sends a second file.
std::array<Descriptor, 2> receive(int connection, std::string& word) {
  // The probe sends right after it connects, unless it loses the processor in between.
  pollfd ready{connection, POLLIN, 0};
  poll(&ready, 1, 500);
  char text[16] = {};
  iovec payload{text, sizeof text - 1};
  alignas(cmsghdr) char control[CMSG_LEN(2 * sizeof(int))] = {};
  msghdr message{nullptr, 0, &payload, 1, control, sizeof control, 0};
  if (recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return {};
  word = text;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return {};
  std::array numbers{-1, -1};
  std::memcpy(numbers.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
  return {Descriptor(numbers[0]), Descriptor(numbers[1])};
}

}  // namespace

SharedTables::SharedTables(protocol::Tables* tables)
    : tables_(tables, [](protocol::Tables* mapped) { munmap(mapped, sizeof *mapped); }) {}

std::optional<SharedTables> SharedTables::map(Descriptor file) {
  // If it could shrink, a read of ours could fault.
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat info {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &info) != 0 ||
      info.st_size != sizeof(protocol::Tables)) {
    return std::nullopt;
  }
  void* address =
      mmap(nullptr, sizeof(protocol::Tables), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return std::nullopt;
  SharedTables tables(static_cast<protocol::Tables*>(address));
  if (tables->header.magic != protocol::kMagic || tables->header.version != protocol::kVersion) {
    return std::nullopt;
  }
  return tables;
}

Listener::Listener() : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  uint64_t random = 0;
  const bool is_random = getrandom(&random, sizeof random, 0) == sizeof random;
  name_ = fmt::format("memwhy-{:016x}", is_random ? random : getpid());
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name_.copy(address.sun_path + 1, name_.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  // Descriptors that wait here count against the user's limit, which the job's loader needs too.
  constexpr int kMostWaiting = 256;
  if (bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(socket_.get(), kMostWaiting) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open a socket for the probe");
  }
}

Listener::Callers Listener::accept_all() {
  constexpr int kMostAtOnce = 256;
  Callers callers;
  for (int count = 0; count < kMostAtOnce; ++count) {
    Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) break;
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) continue;
    std::string word;
    auto [file, memory] = receive(connection.get(), word);
    // gVisor names the wrong peer, so there each says who it is.
    if (!word.empty()) {
      const size_t space = std::min(word.find(' '), word.size());
      if (proc::is_emulated()) peer.pid = common::number<int>(word.substr(space));
      word.resize(space);
      // Only a file in memory has seals, and writing to one cannot block.
      if (fcntl(file.get(), F_GET_SEALS) >= 0)
        callers.questions.push_back({peer.pid, word, std::move(file), std::move(connection)});
    } else if (auto tables = SharedTables::map(std::move(file))) {
      if (proc::is_emulated()) peer.pid = (*tables)->header.pid;
      // A read of any other kind of file might never return.
      if (struct statfs kind{};
          fstatfs(memory.get(), &kind) != 0 || kind.f_type != PROC_SUPER_MAGIC)
        memory = Descriptor();
      if (proc::is_emulated())
        memory = Descriptor(open(proc::path(peer.pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
      callers.arrivals.push_back(
          {peer.pid, std::move(*tables), peer.uid == geteuid(), std::move(memory)});
    }
  }
  return callers;
}

}  // namespace memwhy
