#include "diagnosis/sites.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <map>
#include <string_view>
#include <tuple>

namespace memwhy {
namespace {

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool is_installed(std::string_view path) {
  return has_any(path, {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3",
                        "/lib/memwhy/", "/python/memwhy/"});
}

bool is_users_python(std::string_view file) {
  if (file.starts_with("<ipython-input") || file == "<stdin>") return true;
  const bool generated = file.empty() || file.starts_with('<') ||
                         has_any(file, {"/__autograph_generated_file", "/torchinductor_"});
  const bool launcher = has_any(file, {"/bin/"}) && !file.ends_with(".py");
  return !generated && !launcher && !is_installed(file);
}

bool is_users_native(const Frame& frame) {
  const std::string_view library = frame.library;
  const bool system = library.empty() || library.starts_with("/lib") ||
                      library.starts_with("/usr/lib") ||
                      has_any(library, {"/libstdc++", "/libpython", "/bin/python", "/libmemwhy_"});
  const bool from_header = frame.file.starts_with("/usr/") || frame.function.starts_with("std::") ||
                           frame.function.starts_with("__gnu_cxx::");
  return !system && !from_header && !is_installed(library) && frame.function != "_start";
}

// A constructor is more likely a wrapper's than the place where one was wanted.
bool is_users_dotnet(const Frame& frame) {
  constexpr std::array kOthers = {"System",      "Microsoft.", "TorchSharp",
                                  "TorchVision", "TorchAudio", "Memwhy."};
  const auto is_in = [&](const char* prefix) { return frame.library.starts_with(prefix); };
  return !frame.library.empty() && std::ranges::none_of(kOthers, is_in) &&
         !has_any(frame.function, {"..ctor", "IL_STUB"});
}

bool only_passes_on(const Frame& frame) {
  return has_any(frame.function, {"operator new", "alloc", "std::"});
}

}  // namespace

bool is_users_code(const Frame& frame) {
  if (frame.language == Language::kDotnet) return is_users_dotnet(frame);
  return frame.language == Language::kPython ? is_users_python(frame.file) : is_users_native(frame);
}

Sites::Sites(const Evidence& evidence) : summaries_(evidence.stacks.size()) {
  std::map<std::tuple<std::string_view, std::string_view, int>, uint32_t> lines;
  std::vector<Summary> alone(evidence.frames.size());
  for (uint32_t id = 0; id < alone.size(); ++id) {
    const Frame& frame = evidence.frames[id];
    const uint32_t line =
        lines.try_emplace({frame.function, frame.file, frame.line}, id).first->second;
    const uint32_t if_users = is_users_code(frame) ? line : kNone;
    if (frame.language != Language::kNative) {
      alone[id] = {.users_managed = if_users,
                   .managed = line,
                   .importing = frame.file.starts_with("<frozen importlib")};
    } else {
      alone[id] = {.users_native = if_users,
                   .native = only_passes_on(frame) ? kNone : line,
                   .pool = pool_under(frame)};
    }
  }
  for (StackId id = 1; id < summaries_.size(); ++id) {
    const Summary& own = alone[evidence.stacks[id].frame];
    Summary& summary = summaries_[id] = summaries_[evidence.stacks[id].caller];
    for (const auto field :
         {&Summary::users_managed, &Summary::managed, &Summary::users_native, &Summary::native}) {
      if (own.*field != kNone) summary.*field = own.*field;
    }
    summary.importing = own.importing || (summary.importing && own.users_managed == kNone);
    summary.pool = std::max(summary.pool, own.pool);
  }
}

bool Sites::is_pool(StackId stack, BlockKind kind) const {
  const Pool pool = summaries_[stack].pool;
  return pool == Pool::kYes || (pool == Pool::kIfMapped && kind == BlockKind::kAnonymousMapping);
}

uint32_t Sites::site(StackId stack) const {
  const Summary& summary = summaries_[stack];
  for (const uint32_t frame : {summary.users_managed, summary.managed, summary.users_native}) {
    if (frame != kNone) return frame;
  }
  return summary.native;
}

}  // namespace memwhy
