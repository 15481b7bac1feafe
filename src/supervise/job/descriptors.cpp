#include "supervise/job/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "collect/proc.h"

namespace memwhy {
namespace {

// A launcher took it before it became memwhy. The job did not inherit it, and a close would end it.
bool holds_record_lock(int descriptor) {
  return proc::read_file("/proc/self/fdinfo/" + std::to_string(descriptor)).find(" POSIX ") !=
         std::string::npos;
}

}  // namespace

void fill_closed_streams() {
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

void close_inherited_descriptors() {
  for (const int descriptor : proc::numbered_entries("/proc/self/fd")) {
    const bool is_inherited = fcntl(descriptor, F_GETFD) == 0;  // Ours are all close-on-exec.
    if (is_inherited && descriptor != STDERR_FILENO && !holds_record_lock(descriptor))
      close(descriptor);
  }
  fill_closed_streams();
}

}  // namespace memwhy
