#include "supervise/job/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "common/protocol/heap.h"
#include "common/protocol/preload.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

constexpr char kPreload[] = "LD_PRELOAD";

fs::path library_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/memwhy";
}

// LD_PRELOAD cannot name a path that has a space or a colon, so it gets a link to the folder. Every
// job of this user loads what lies there, so nobody else may be able to change it.
fs::path link_to(const fs::path& folder) {
  const fs::path links = fmt::format("/tmp/memwhy-{}", geteuid());
  fs::path link = links / fmt::format("{:016x}", fs::hash_value(folder));
  mkdir(links.c_str(), 0755);
  struct stat found {};
  const bool is_ours = lstat(links.c_str(), &found) == 0 && S_ISDIR(found.st_mode) &&
                       found.st_uid == geteuid() && (found.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  std::error_code ignored;
  if (is_ours) fs::create_symlink(folder, link, ignored);
  if (is_ours && fs::read_symlink(link, ignored) == folder) return link;
  throw Failure(
      kBadInput,
      fmt::format("LD_PRELOAD cannot name {}, as it has a space or colon, and no link to it "
                  "can be made in {}, which must be a folder that only you can change",
                  folder.string(), links.string()));
}

fs::path library(std::string_view name) {
  const fs::path folder = library_folder();
  if (!has_installed_file(name)) {
    throw Failure(kBadInput,
                  fmt::format("{} is missing; install memwhy again", (folder / name).string()));
  }
  const bool can_be_named = folder.string().find_first_of(" :") == std::string::npos;
  // The analysis knows our own frames by the end of their path.
  return (can_be_named ? folder : link_to(folder.parent_path().parent_path()) / "lib/memwhy") /
         name;
}

void add_heap(Variables& variables, const std::string& policy) {
  std::string preload = heap_path();
  std::string others = inherited(kPreload);
  std::ranges::replace(others, ':', ' ');
  std::istringstream entries(others);
  for (std::string entry; entries >> entry;) {
    if (!entry.ends_with(protocol::kHeapLibrary)) preload += ':' + entry;
  }
  variables[kPreload] = preload;
  variables[protocol::kHeapVariable] = policy;
}

// Our libraries ask for this too, but a program can have defaults of its own. Later settings win.
void admit_sanitizers(Variables& variables) {
  constexpr char kOptions[] = "ASAN_OPTIONS";
  const std::string others = inherited(kOptions);
  variables[kOptions] = "verify_asan_link_order=0" + (others.empty() ? "" : ":" + others);
}

}  // namespace

std::string inherited(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

bool has_installed_file(std::string_view name) {
  std::error_code ignored;
  return fs::is_regular_file(library_folder() / name, ignored);
}

std::string installed_file(std::string_view name) { return library(name); }

std::string heap_path() { return library(protocol::kHeapLibrary); }

Variables variables_for_heap(const std::string& policy) {
  Variables variables;
  add_heap(variables, policy);
  admit_sanitizers(variables);
  return variables;
}

Variables variables_for_probe(const std::string& heap) {
  Variables variables{{kPreload, inherited(kPreload)}};
  if (heap != "system") add_heap(variables, heap);
  const std::string folder = library(protocol::kProbeLibrary).remove_filename();
  std::vector<char> preload(protocol::preload_capacity(folder, variables[kPreload]));
  protocol::compose_preload(folder, variables[kPreload], preload.data());
  variables[kPreload] = preload.data();
  admit_sanitizers(variables);
  return variables;
}

}  // namespace memwhy
