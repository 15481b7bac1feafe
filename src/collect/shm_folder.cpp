#include "collect/shm_folder.h"

#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "collect/clock.h"
#include "collect/proc.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

constexpr char kFolder[] = "/dev/shm";

uint64_t count_free_blocks() {
  struct statfs system {};
  return statfs(kFolder, &system) == 0 ? system.f_bfree : 0;
}

}  // namespace

ShmFolder::ShmFolder(int64_t started_unix)
    : started_unix_(started_unix), new_files_{count_free_blocks()}, unlinked_files_(new_files_) {}

Bytes ShmFolder::Count::update(Seconds now, const std::function<Bytes()>& count) {
  if (now < next || count_free_blocks() == free_blocks) return bytes;
  const Seconds work_before = work_done();
  free_blocks = count_free_blocks();
  bytes = count();
  next = now + (work_done() - work_before) * 200;
  return bytes;
}

Bytes ShmFolder::new_files(Seconds now) {
  return new_files_.update(now, [&] {
    Bytes bytes = 0;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(
             kFolder, fs::directory_options::skip_permission_denied, error);
         !error && entry != fs::end(entry); entry.increment(error)) {
      struct stat file {};
      if (lstat(entry->path().c_str(), &file) == 0 && file.st_uid == getuid() &&
          file.st_mtime >= started_unix_)
        bytes += file.st_blocks * 512;
    }
    return bytes;
  });
}

// The link is read first, as stat() of a file on a network can hang.
Bytes ShmFolder::unlinked_files(std::span<const int> pids, Seconds now) {
  return unlinked_files_.update(now, [&] {
    Bytes bytes = 0;
    std::set<ino_t> counted;
    for (const int pid : pids) {
      std::error_code error;
      for (fs::directory_iterator entry(proc::path(pid, "fd"), error);
           !error && entry != fs::end(entry); entry.increment(error)) {
        std::error_code was_closed;
        struct stat file {};
        if (fs::read_symlink(entry->path(), was_closed).parent_path() == kFolder &&
            stat(entry->path().c_str(), &file) == 0 && file.st_nlink == 0 &&
            counted.insert(file.st_ino).second)
          bytes += file.st_blocks * 512;
      }
    }
    return bytes;
  });
}

}  // namespace memwhy
