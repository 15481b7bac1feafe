// Reads the small text files of /proc and /sys. It allocates nothing and throws nothing, so it can
// run inside the job.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace memwhy::common {

// The number that `text` begins with, after any blanks, or 0.
template <typename Number = int64_t>
Number number(std::string_view text, int base = 10) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  Number value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

// The number after `name` in lines such as "RssAnon:  12 kB", or 0.
inline int64_t field(std::string_view text, std::string_view name) {
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if (at != 0 && text[at - 1] != '\n') continue;
    text.remove_prefix(at + name.size());
    return number(text);
  }
  return 0;
}

// Holds the text of one file at a time.
class FileBuffer {
 public:
  // The file at `folder` + `file`, or nothing if it cannot be read. The text is followed by a NUL,
  // and is valid until the next call.
  //
  // It avoids libc's open and read, which tracers in the job replace and which are cancellation
  // points. It may set errno.
  std::string_view load(const char* folder, const char* file) {
    std::snprintf(text_, PATH_MAX, "%s%s", folder, file);
    const long descriptor = syscall(SYS_openat, AT_FDCWD, text_, O_RDONLY | O_CLOEXEC);
    long size = 0;
    if (descriptor >= 0) {
      size = std::max(0L, syscall(SYS_read, descriptor, text_, sizeof text_ - 1));
      syscall(SYS_close, descriptor);
    }
    text_[size] = '\0';
    return {text_, static_cast<size_t>(size)};
  }

 private:
  char text_[2 * PATH_MAX];
};

}  // namespace memwhy::common
