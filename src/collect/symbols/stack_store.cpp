#include "collect/symbols/stack_store.h"

#include <fmt/format.h>

#include <string_view>

#include "collect/descriptor.h"
#include "collect/symbols/untrusted_file.h"

namespace memwhy {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

}  // namespace

StackId StackStore::push(StackId caller, const Frame& frame) {
  return push(caller, frame_index(frame));
}

StackId StackStore::push_native(StackId caller, int pid, const proc::Mapping& mapping,
                                uint64_t address) {
  std::string path = mapping.path;
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  Library& library = libraries_[{mapping.inode, path}];
  if (!library.file)
    library.file.emplace(open_mapped_file(pid, mapping), path, proc::path(pid, "root"));
  const uint64_t offset = address - mapping.begin + mapping.offset;
  const auto [entry, added] = library.frames.try_emplace(offset);
  if (added) {
    for (const Frame& frame : library.file->describe(offset))
      entry->second.push_back(frame_index(frame));
  }
  for (const uint32_t frame : entry->second) caller = push(caller, frame);
  return caller;
}

uint32_t StackStore::frame_index(const Frame& frame) {
  const auto [entry, added] = frames_.try_emplace(frame, evidence_.frames.size());
  if (added) evidence_.frames.push_back(frame);
  return entry->second;
}

StackId StackStore::push(StackId caller, uint32_t frame) {
  const auto [entry, added] =
      stacks_.try_emplace(uint64_t{caller} << 32 | frame, evidence_.stacks.size());
  if (added) evidence_.stacks.push_back({caller, frame});
  return entry->second;
}

}  // namespace memwhy
