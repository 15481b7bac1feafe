#include "recorder/stack_store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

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

StackId StackTranslator::translate(uint32_t node) {
  std::vector<std::pair<uint32_t, uint64_t>> unknown;
  StackId stack = 0;
  while (node != 0 && node < protocol::kMaxStackNodes) {
    if (const auto known = stacks_.find(node); known != stacks_.end()) {
      stack = known->second;
      break;
    }
    const protocol::StackNode entry = tables_.stacks[node];
    unknown.emplace_back(node, entry.frame);
    node = entry.caller < node ? entry.caller : 0;
  }
  for (; !unknown.empty(); unknown.pop_back()) {
    stack = stacks_[unknown.back().first] = store_.stack(stack, frame_for(unknown.back().second));
  }
  return stack;
}

std::vector<uint32_t> StackTranslator::nodes_of(const std::set<StackId>& stacks) const {
  std::vector<uint32_t> nodes;
  for (const auto& [node, stack] : stacks_) {
    if (stacks.contains(stack)) nodes.push_back(node);
  }
  std::ranges::sort(nodes);
  return nodes;
}

uint32_t StackTranslator::frame_for(uint64_t frame) {
  if ((frame & protocol::kPythonFrame) != 0) {
    const auto [entry, added] = python_frames_.try_emplace(frame);
    if (added) entry->second = python_frame(frame);
    return entry->second;
  }
  const uint64_t call = frame - 1;  // A return address may be on the next line, or function.
  const proc::Mapping* mapping = code_at(call);
  if (const auto method = dotnet_frame(call, mapping)) return store_.frame(*method);
  return mapping != nullptr ? store_.native_frame(pid_, *mapping, call)
                            : store_.frame({.function = "(unknown code)"});
}

// Compiled methods are in memory of the runtime's own. Precompiled ones are in their assembly, and
// the runtime does not list them.
std::optional<Frame> StackTranslator::dotnet_frame(uint64_t address, const proc::Mapping* mapping) {
  if ((tables_.header.limits & protocol::kRunsDotnet) == 0) return std::nullopt;
  const std::string_view path = mapping != nullptr ? std::string_view(mapping->path) : "";
  if (path.empty() || path.starts_with("/memfd:"))
    return methods_.describe(address).value_or(frame_of_method(""));
  if (!path.ends_with(".dll")) return std::nullopt;
  const std::string assembly = std::filesystem::path(path).stem();
  return Frame{.language = Language::kDotnet,
               .function = fmt::format("(precompiled, in {})", assembly),
               .library = assembly};
}

uint32_t StackTranslator::python_frame(uint64_t frame) {
  const auto text = [this](uint32_t offset) {
    offset = std::min(offset, protocol::kMaxTextBytes);
    const size_t most = std::min<size_t>(protocol::kMaxTextBytes - offset, 1024);
    return std::string(tables_.text + offset, strnlen(tables_.text + offset, most));
  };
  const protocol::PythonLine line = tables_.lines[frame % protocol::kMaxPythonLines];
  return store_.frame({.language = Language::kPython,
                       .function = text(line.function),
                       .file = text(line.file),
                       .line = std::max(0, static_cast<int>(line.line)),
                       .borrowed = (frame & protocol::kBorrowedFrame) != 0});
}

const proc::Mapping* StackTranslator::code_at(uint64_t address) {
  const auto found = std::ranges::upper_bound(code_, address, {}, &proc::Mapping::end);
  if (found != code_.end() && found->begin <= address) return &*found;
  if (std::exchange(mappings_are_fresh_, true)) return nullptr;
  auto mappings = proc::parse_mappings(proc::read_file(proc::path(pid_, "maps")));
  std::erase_if(mappings, [](const proc::Mapping& mapping) {
    return mapping.inode == 0 || mapping.permissions.find('x') == std::string::npos;
  });
  if (!mappings.empty()) code_ = std::move(mappings);
  return code_at(address);
}

}  // namespace memwhy
