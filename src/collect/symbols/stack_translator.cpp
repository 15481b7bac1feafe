#include "collect/symbols/stack_translator.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace memwhy {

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
    const auto [next, frame] = unknown.back();
    stack = stacks_[next] = push(stack, next, frame);
  }
  return stack;
}

StackId StackTranslator::push(StackId caller, uint32_t node, uint64_t frame) {
  if ((frame & protocol::kPythonFrame) != 0) {
    const auto [entry, added] = python_frames_.try_emplace(frame);
    if (added) entry->second = python_frame(frame);
    return store_.push(caller, entry->second);
  }
  const uint64_t call = frame - 1;  // A return address may be on the next line, or function.
  const proc::Mapping* mapping = code_at(call, node);
  const std::string_view path = mapping != nullptr ? std::string_view(mapping->path) : "";
  if (const auto method = dotnet_.frame_at(call, path))
    return store_.push(as_caller_of(*method, caller, node), *method);
  return mapping != nullptr ? store_.push_native(caller, pid_, *mapping, call)
                            : store_.push(caller, Frame{.function = "(unknown code)"});
}

// In .NET, only the method that is called may tell which line the call is on.
StackId StackTranslator::as_caller_of(const Frame& method, StackId caller, uint32_t node) {
  const uint32_t above = tables_.stacks[node].caller;
  if (caller == 0 || above >= node) return caller;
  const Frame& known = store_.innermost_of(caller);
  if (known.language != Language::kDotnet || known.line == 0) return caller;
  const auto exact = dotnet_.frame_at(tables_.stacks[above].frame - 1, "", &method);
  return exact ? store_.push(store_.caller_of(caller), *exact) : caller;
}

uint32_t StackTranslator::python_frame(uint64_t frame) {
  const auto text = [this](uint32_t offset) {
    offset = std::min(offset, protocol::kMaxTextBytes);
    const size_t most = std::min<size_t>(protocol::kMaxTextBytes - offset, 1024);
    return std::string(tables_.text + offset, strnlen(tables_.text + offset, most));
  };
  const protocol::PythonLine line = tables_.lines[frame % protocol::kMaxPythonLines];
  return store_.frame_index({.language = Language::kPython,
                             .function = text(line.function),
                             .file = text(line.file),
                             .line = std::max(0, static_cast<int>(line.line)),
                             .borrowed = (frame & protocol::kBorrowedFrame) != 0});
}

// A node that is newer than the map may be in a library that is newer too.
const proc::Mapping* StackTranslator::code_at(uint64_t address, uint32_t node) {
  const auto found = std::ranges::upper_bound(code_, address, {}, &proc::Mapping::end);
  if (found != code_.end() && found->begin <= address) return &*found;
  if (node < nodes_before_code_) return nullptr;
  nodes_before_code_ = std::max(node + 1, tables_.header.stack_nodes_used.load());
  auto mappings = proc::parse_mappings(proc::read_file(proc::path(pid_, "maps")));
  std::erase_if(mappings, [](const proc::Mapping& mapping) {
    return mapping.inode == 0 || mapping.permissions.find('x') == std::string::npos;
  });
  if (!mappings.empty()) code_ = std::move(mappings);
  return code_at(address, node);
}

}  // namespace memwhy
