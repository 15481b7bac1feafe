#include "collect/shm_folder.h"

#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>

#include "collect/clock.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

constexpr char kFolder[] = "/dev/shm";

uint64_t free_blocks() {
  struct statfs system {};
  return statfs(kFolder, &system) == 0 ? system.f_bfree : 0;
}

}  // namespace

ShmFolder::ShmFolder(int64_t started_unix)
    : started_unix_(started_unix), free_blocks_(free_blocks()) {}

Bytes ShmFolder::new_files(Seconds now) {
  if (now < next_listing_ || free_blocks() == free_blocks_) return new_files_;
  const Seconds work_before = work_done();
  free_blocks_ = free_blocks();
  new_files_ = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(kFolder,
                                              fs::directory_options::skip_permission_denied, error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    struct stat file {};
    if (lstat(entry->path().c_str(), &file) == 0 && file.st_uid == getuid() &&
        file.st_mtime >= started_unix_) {
      new_files_ += file.st_blocks * 512;
    }
  }
  next_listing_ = now + (work_done() - work_before) * 200;
  return new_files_;
}

}  // namespace memwhy
