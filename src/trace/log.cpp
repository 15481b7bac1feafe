#include "trace/log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <tuple>

namespace memwhy::trace {
namespace {

// The file is opened for each line. So there is no descriptor that the job could inherit, or that
// our forked processes would close along with all the others.
std::string log_path;

int open_log(const char* path, int flags = 0) {
  return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | flags, 0600);
}

bool is_standard_stream(const struct stat& file) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat other {};
    if (fstat(stream, &other) == 0 && other.st_dev == file.st_dev && other.st_ino == file.st_ino)
      return true;
  }
  return false;
}

// A write past `ulimit -f` raises a signal, which could reach the job.
bool has_room(int file, size_t bytes) {
  struct stat info {};
  rlimit size{};
  return fstat(file, &info) == 0 && getrlimit(RLIMIT_FSIZE, &size) == 0 &&
         info.st_size + bytes <= size.rlim_cur;
}

// 2025-01-31T09:30:00.123Z
std::string timestamp() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  gmtime_r(&now.tv_sec, &parts);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     now.tv_nsec / 1'000'000);
}

// Names come from the job, and must not break a line or plan_requests a terminal.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const unsigned char byte : text) {
    if (byte >= ' ' && byte <= '~') {
      safe += static_cast<char>(byte);
    } else {
      safe += fmt::format("\\x{:02x}", byte);
    }
  }
  return safe;
}

}  // namespace

std::optional<std::string> start_log(const char* path) {
  log_path.clear();
  if (path == nullptr || *path == '\0') return std::nullopt;
  if (struct stat info{}; stat(path, &info) == 0) {
    if (is_standard_stream(info)) return "it is one of the job's standard streams";
    if (!S_ISREG(info.st_mode)) return "it is not a regular file";
  }
  const int file = open_log(path, O_CREAT);
  if (file < 0) return std::strerror(errno);
  close(file);
  // A name such as /dev/fd/3 would mean another file in another process.
  std::error_code error;
  log_path = std::filesystem::canonical(path, error);
  return error ? std::optional(error.message()) : std::nullopt;
}

bool is_logging() { return !log_path.empty(); }

void write_line(std::string_view message) {
  const std::string line = fmt::format("{} {} {}\n", timestamp(), getpid(), escaped(message));
  const int file = open_log(log_path.c_str());
  if (file < 0) return;
  // One write, so that the lines of several processes do not mix.
  if (has_room(file, line.size())) std::ignore = write(file, line.data(), line.size());
  close(file);
}

}  // namespace memwhy::trace
