#include "model/recording/file_copy.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>

#include "model/recording/format.h"

namespace memwhy {
namespace {

// From SQLite's file format. A writer locks the first byte for its whole transaction, and the
// second while it changes the file.
constexpr off_t kReservedByte = 0x4000'0001;
constexpr off_t kSharedByte = 0x4000'0002;
constexpr off_t kChangeCounter = 24;
constexpr off_t kApplication = 68;

constexpr off_t kLargestCopy = 1 << 30;
constexpr int kMostTries = 500;
constexpr useconds_t kPause = 20'000;

class File {
 public:
  explicit File(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  ~File() { close(descriptor_); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] uint32_t word(off_t offset) const {
    uint32_t value = 0;
    return pread(descriptor_, &value, sizeof value, offset) == sizeof value ? ntohl(value) : 0;
  }

  [[nodiscard]] bool is_write_locked(off_t byte) const {
    struct flock lock {
      .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
    };
    return fcntl(descriptor_, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  }

  [[nodiscard]] std::optional<std::string> content() const {
    struct stat file {};
    if (fstat(descriptor_, &file) != 0 || file.st_size > kLargestCopy) return std::nullopt;
    std::string bytes(file.st_size, '\0');
    if (pread(descriptor_, bytes.data(), bytes.size(), 0) != file.st_size) return std::nullopt;
    return bytes;
  }

 private:
  int descriptor_;
};

}  // namespace

bool is_recording(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         File(path).word(kApplication) == kApplicationId;
}

// A write that overlaps the copying either holds its lock at one of the two looks, or has raised
// the counter by the second.
std::optional<std::string> copy_between_writes(const std::string& path) {
  if (!is_recording(path)) return std::nullopt;
  const std::string journal = std::filesystem::canonical(path).string() + "-journal";
  for (int tries = 0; tries < kMostTries; ++tries, usleep(kPause)) {
    const File file(path);  // NFS shows another machine's writes only after an open.
    const uint32_t changes = file.word(kChangeCounter);
    if (file.is_write_locked(kSharedByte)) continue;
    std::optional<std::string> bytes = file.content();
    if (file.is_write_locked(kSharedByte)) continue;
    const bool is_cut_short = access(journal.c_str(), F_OK) == 0 &&
                              !file.is_write_locked(kReservedByte) &&
                              access(journal.c_str(), F_OK) == 0;
    if (file.word(kChangeCounter) == changes) return is_cut_short ? std::nullopt : std::move(bytes);
  }
  return std::nullopt;
}

}  // namespace memwhy
