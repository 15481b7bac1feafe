// Readers for /proc. A process can vanish at any moment, so each may come back empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/kernel_files.h"
#include "model/units.h"

namespace memwhy::proc {

std::string read_file(const std::string& path);

using common::field;

// As under gVisor, whose /proc tells which pages are resident only in smaps, and never which are
// shared.
bool is_emulated();

// The value with which the process started.
std::optional<std::string> variable(int pid, std::string_view name);

struct Identity {
  int parent = 0;
  std::string name;
  uint64_t start_ticks = 0;  // With the pid, it tells one process from a later one.
  bool has_execed = false;
  bool is_dead = false;
};
std::optional<Identity> identity(int pid);

// Cheap: the kernel keeps these counts. Where it is emulated, only their sum is that recent.
struct Status {
  Bytes anonymous = 0;  // With what is swapped out.
  Bytes files = 0;
  Bytes shared = 0;
  Bytes highest = 0;    // Of the resident size, ever.
  Bytes libraries = 0;  // The size of their code. It changes when one is loaded.
  int threads = 0;
  bool is_asleep = false;  // Its first thread is.
};
std::optional<Status> status(int pid);

// The three kinds of page, from smaps.
Status count_pages(int pid);

// The processor time of all its threads so far.
std::optional<Seconds> work_of(int pid);

struct AddressRange {
  uint64_t begin = 0;
  uint64_t size = 0;

  [[nodiscard]] bool contains(uint64_t address) const { return address - begin < size; }
};

struct Mapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  uint64_t inode = 0;
  std::string permissions;
  std::string path;

  // From smaps only.
  Bytes resident = 0;
  Bytes proportional = 0;
  Bytes exclusive = 0;
  Bytes anonymous = 0;
  Bytes swapped = 0;
  bool is_unreserved = false;  // MAP_NORESERVE

  [[nodiscard]] bool is_shared_memory() const;
};
std::vector<Mapping> parse_mappings(std::string_view maps_or_smaps);

inline std::string path(int pid, std::string_view file) {
  return "/proc/" + std::to_string(pid) + "/" + std::string(file);
}

// The entries of a folder whose names are numbers.
std::vector<int> numbered_entries(const std::string& folder);

int descriptor_count(int pid);

// Of its executable. For a script, that is the interpreter.
std::string program_name(int pid);

}  // namespace memwhy::proc
