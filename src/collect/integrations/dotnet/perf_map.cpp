#include "collect/integrations/dotnet/perf_map.h"

#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "collect/proc.h"

namespace memwhy {
namespace {

// By the runtime's own descriptor, which holds whatever folder, root or pid the process has.
Descriptor open_map(int pid) {
  for (const int number : proc::numbered_entries(proc::path(pid, "fd"))) {
    const std::string link = proc::path(pid, "fd/" + std::to_string(number));
    std::error_code ignored;
    const std::string name = std::filesystem::read_symlink(link, ignored).filename();
    if (name.starts_with("perf-") && name.ends_with(".map") &&
        std::filesystem::is_regular_file(link, ignored))
      return Descriptor(open(link.c_str(), O_RDONLY | O_CLOEXEC));
  }
  return {};
}

}  // namespace

Frame frame_of_method(std::string_view signature) {
  const size_t colons = signature.find("::");
  if (colons == std::string_view::npos)
    return {.language = Language::kDotnet, .function = "(stub)"};
  // Backwards to the space before the type, leaving out its generic arguments.
  std::string type;
  size_t at = colons;
  for (int depth = 0; at > 0 && (depth > 0 || signature[at - 1] != ' '); --at) {
    const char letter = signature[at - 1];
    if (depth == 0 && letter != ']') type.insert(type.begin(), letter == '+' ? '.' : letter);
    depth += letter == ']' ? 1 : letter == '[' && depth > 0 ? -1 : 0;
  }
  const std::string_view before = signature.substr(0, at);
  const size_t bracket = before.ends_with("] ") ? before.rfind('[') : std::string_view::npos;
  const std::string_view method =
      signature.substr(colons + 2, signature.find('(', colons) - colons - 2);
  return {.language = Language::kDotnet,
          .function = type + '.' + std::string(method),
          .library = bracket != std::string_view::npos
                         ? std::string(before.substr(bracket + 1, at - bracket - 3))
                         : ""};
}

const PerfMap::Method* PerfMap::method_at(uint64_t address) {
  read_new_lines();
  const auto method = methods_.upper_bound(address);
  return method != methods_.end() && method->second.begin <= address ? &method->second : nullptr;
}

std::map<uint64_t, CompiledMethod> PerfMap::code_of(const std::set<std::string>& functions) const {
  std::map<uint64_t, CompiledMethod> code;
  for (const auto& [end, method] : methods_) {
    if (Frame frame = frame_of_method(method.signature); functions.contains(frame.function))
      code[end] = {method.begin, std::move(frame.function)};
  }
  return code;
}

void PerfMap::read_new_lines() {
  constexpr int kMostTries = 200;
  constexpr size_t kLongestLine = 4096;
  if (!file_ && tries_++ < kMostTries) file_ = open_map(pid_);
  std::array<char, 16384> buffer;
  for (ssize_t got = 0; file_ && (got = read(file_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char letter : std::string_view(buffer.data(), got)) {
      if (letter != '\n') {
        if (unfinished_.size() < kLongestLine) unfinished_ += letter;
        continue;
      }
      char* rest = nullptr;
      const uint64_t begin = std::strtoull(unfinished_.c_str(), &rest, 16);
      const uint64_t size = std::strtoull(rest, &rest, 16);
      if (size != 0) methods_[begin + size] = {begin, rest};
      unfinished_.clear();
    }
  }
}

}  // namespace memwhy
