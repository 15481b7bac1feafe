#include "collect/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "collect/clock.h"
#include "collect/descriptor.h"

namespace memwhy::proc {
namespace {

using common::number;

// Removes and returns what comes before the next separator, after any leading ones.
std::string_view take(std::string_view& text, char separator) {
  text.remove_prefix(std::min(text.find_first_not_of(separator), text.size()));
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(word.size());
  return word;
}

Mapping parse_heading(std::string_view line) {
  Mapping mapping;
  const std::string_view range = take(line, ' ');
  mapping.begin = number<uint64_t>(range, 16);
  mapping.end = number<uint64_t>(range.substr(range.find('-') + 1), 16);
  mapping.permissions = take(line, ' ');
  mapping.offset = number<uint64_t>(take(line, ' '), 16);
  take(line, ' ');
  mapping.inode = number<uint64_t>(take(line, ' '));
  mapping.path = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  return mapping;
}

void parse_detail(std::string_view line, Mapping& mapping) {
  static constexpr std::array<std::pair<std::string_view, Bytes Mapping::*>, 6> kCounts{{
      {"Rss:", &Mapping::resident},
      {"Pss:", &Mapping::proportional},
      {"Private_Clean:", &Mapping::exclusive},
      {"Private_Dirty:", &Mapping::exclusive},
      {"Anonymous:", &Mapping::anonymous},
      {"Swap:", &Mapping::swapped},
  }};
  for (const auto& [name, count] : kCounts) {
    if (line.starts_with(name)) mapping.*count += number(line.substr(name.size())) * kKiB;
  }
  if (line.starts_with("VmFlags:")) mapping.is_unreserved = line.find(" nr") != std::string::npos;
}

// Only smaps divides the resident size, and it is too costly for every reading. In between, a rise
// counts as anonymous only as far as private mappings have grown. gVisor maps in far more of a file
// than is used, and for each process anew, so files' pages are left out.
std::optional<Status> emulated_status(int pid, const std::string& text) {
  struct Counted {
    Status pages;
    Bytes data = 0;
    Seconds at = 0;
    Seconds cost = 0;
  };
  static std::map<int, Counted> counts;
  constexpr size_t kMostProcesses = 4096;
  if (counts.size() > kMostProcesses) counts.clear();
  const Bytes resident = field(text, "VmRSS:") * kKiB;
  if (resident == 0) return std::nullopt;

  const Bytes data = field(text, "VmData:") * kKiB;
  const Bytes mapped = field(text, "VmSize:") * kKiB - data;
  const Seconds now = read_clock(CLOCK_MONOTONIC);
  auto& [pages, data_then, at, cost] = counts[pid];
  if (now - at > cost * 50) {
    pages = count_pages(pid);
    data_then = data;
    at = read_clock(CLOCK_MONOTONIC);
    cost = at - now;
  }
  Status status = pages;
  status.anonymous = std::clamp<Bytes>(resident - pages.files - pages.shared, 0,
                                       pages.anonymous + std::max<Bytes>(0, data - data_then));
  status.files = 0;
  status.libraries = mapped;
  status.threads = static_cast<int>(field(text, "Threads:"));
  status.is_asleep = text.find("\nState:\tS") != std::string::npos;
  return status;
}

}  // namespace

bool Mapping::is_shared_memory() const {
  return path.starts_with("/dev/shm/") || path.starts_with("/dev/zero") ||
         path.starts_with("/memfd:") || path.starts_with("/SYSV");
}

bool is_emulated() {
  static const bool answer = [] {
    const std::string text = read_file("/proc/self/status");
    return !text.empty() && text.find("\nRssAnon:") == std::string::npos;
  }();
  return answer;
}

std::optional<std::string> variable(int pid, std::string_view name) {
  const std::string environment = '\0' + read_file(path(pid, "environ"));
  const size_t at = environment.find('\0' + std::string(name) + '=');
  if (at == std::string::npos) return std::nullopt;
  return environment.c_str() + at + name.size() + 2;
}

Status count_pages(int pid) {
  Status pages;
  for (const Mapping& mapping : parse_mappings(read_file(path(pid, "smaps")))) {
    pages.anonymous += mapping.anonymous + mapping.swapped;
    (mapping.is_shared_memory() ? pages.shared : pages.files) +=
        mapping.resident - mapping.anonymous;
  }
  return pages;
}

std::string read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 16384> buffer;
  for (ssize_t got = 0; file && (got = read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<size_t>(got));
  }
  return text;
}

std::optional<Identity> identity(int pid) {
  const std::string text = read_file(path(pid, "stat"));
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');  // The name may hold any character.
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(text).substr(close + 1);
  std::array<std::string_view, 23> fields;  // Numbered as in proc(5).
  for (size_t at = 3; at < fields.size(); ++at) fields[at] = take(rest, ' ');
  constexpr int64_t kForkedButNotExeced = 0x40;
  return Identity{.parent = number<int>(fields[4]),
                  .name = text.substr(open + 1, close - open - 1),
                  .start_ticks = number<uint64_t>(fields[22]),
                  .has_execed = (number(fields[9]) & kForkedButNotExeced) == 0,
                  .is_dead = fields[3] == "Z" || fields[3] == "X"};
}

std::optional<Status> status(int pid) {
  const std::string text = read_file(path(pid, "status"));
  if (is_emulated()) return emulated_status(pid, text);
  if (text.find("\nRssAnon:") == std::string::npos) return std::nullopt;
  return Status{.anonymous = (field(text, "RssAnon:") + field(text, "VmSwap:")) * kKiB,
                .files = field(text, "RssFile:") * kKiB,
                .shared = field(text, "RssShmem:") * kKiB,
                .highest = field(text, "VmHWM:") * kKiB,
                .libraries = field(text, "VmLib:") * kKiB,
                .threads = static_cast<int>(field(text, "Threads:")),
                .is_asleep = text.find("\nState:\tS") != std::string::npos};
}

std::optional<Seconds> work_of(int pid) {
  clockid_t clock{};
  return clock_getcpuclockid(pid, &clock) == 0 ? std::optional(read_clock(clock)) : std::nullopt;
}

std::vector<Mapping> parse_mappings(std::string_view maps_or_smaps) {
  std::vector<Mapping> mappings;
  for (std::string_view line; !(line = take(maps_or_smaps, '\n')).empty();) {
    if (line[0] < 'A' || line[0] > 'Z') {
      mappings.push_back(parse_heading(line));
    } else if (!mappings.empty()) {
      parse_detail(line, mappings.back());
    }
  }
  return mappings;
}

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  if (DIR* listing = opendir(folder.c_str())) {
    while (const dirent* entry = readdir(listing)) {
      if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
        numbers.push_back(number<int>(entry->d_name));
    }
    closedir(listing);
  }
  return numbers;
}

int descriptor_count(int pid) {
  struct stat folder {};  // From Linux 6.2, its size is the count.
  if (stat(path(pid, "fd").c_str(), &folder) == 0 && folder.st_size > 0) {
    return static_cast<int>(folder.st_size);
  }
  return static_cast<int>(numbered_entries(path(pid, "fd")).size());
}

std::string program_name(int pid) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path(pid, "exe"), ignored).filename();
}

}  // namespace memwhy::proc
