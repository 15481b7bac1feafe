#include "recorder/symbols/stack_store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <string_view>

namespace memwhy {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

// map_files reaches a deleted file, but needs privilege. The path is as the process sees it.
Descriptor open_mapped_file(int pid, const proc::Mapping& mapping) {
  for (const std::string& file :
       {fmt::format("map_files/{:x}-{:x}", mapping.begin, mapping.end), "root" + mapping.path}) {
    Descriptor opened(open(proc::path(pid, file).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat info {};
    if (opened && fstat(opened.get(), &info) == 0 && S_ISREG(info.st_mode)) return opened;
  }
  return {};
}

}  // namespace

uint32_t StackStore::frame(const Frame& frame) {
  const auto [entry, added] = frames_.try_emplace(frame, evidence_.frames.size());
  if (added) evidence_.frames.push_back(frame);
  return entry->second;
}

uint32_t StackStore::native_frame(int pid, const proc::Mapping& mapping, uint64_t address) {
  std::string path = mapping.path;
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  Library& library = libraries_[{mapping.inode, path}];
  if (!library.file) library.file = std::make_unique<ElfFile>(open_mapped_file(pid, mapping), path);
  const uint64_t offset = address - mapping.begin + mapping.offset;
  const auto [entry, added] = library.frames.try_emplace(offset);
  if (added) entry->second = frame(library.file->describe(offset));
  return entry->second;
}

StackId StackStore::stack(StackId caller, uint32_t frame) {
  const auto [entry, added] =
      stacks_.try_emplace(uint64_t{caller} << 32 | frame, evidence_.stacks.size());
  if (added) evidence_.stacks.push_back({caller, frame});
  return entry->second;
}

}  // namespace memwhy
