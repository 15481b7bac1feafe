#include "supervisor/environment.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "protocol/heap.h"
#include "protocol/preload.h"
#include "supervisor/failure.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

constexpr char kPreload[] = "LD_PRELOAD";

fs::path library(std::string_view name) {
  fs::path path =
      fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/memwhy" / name;
  if (std::error_code ignored; !fs::is_regular_file(path, ignored))
    throw Failure(kBadInput, fmt::format("{} is missing; install memwhy again", path.string()));
  if (path.string().find_first_of(" :") != std::string::npos) {
    throw Failure(kBadInput, fmt::format("LD_PRELOAD cannot name {}, as it has a space or colon; "
                                         "install memwhy elsewhere",
                                         path.string()));
  }
  return path;
}

std::string inherited_preload() {
  const char* value = std::getenv(kPreload);
  return value != nullptr ? value : "";
}

}  // namespace

std::string installed_file(std::string_view name) { return library(name); }

std::string heap_path() { return library(protocol::kHeapLibrary); }

Variables variables_for_heap(const std::string& policy) {
  std::string preload = heap_path();
  std::string others = inherited_preload();
  std::ranges::replace(others, ':', ' ');
  std::istringstream entries(others);
  for (std::string entry; entries >> entry;) {
    if (!entry.ends_with(protocol::kHeapLibrary)) preload += ':' + entry;
  }
  return {{kPreload, preload}, {protocol::kHeapVariable, policy}};
}

Variables variables_for_probe(const std::string& heap) {
  Variables variables =
      heap == "system" ? Variables{{kPreload, inherited_preload()}} : variables_for_heap(heap);
  const std::string folder = library(protocol::kProbeLibrary).remove_filename();
  std::vector<char> preload(protocol::preload_capacity(folder, variables[kPreload]));
  protocol::compose_preload(folder, variables[kPreload], preload.data());
  variables[kPreload] = preload.data();
  return variables;
}

}  // namespace memwhy
