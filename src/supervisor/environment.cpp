#include "supervisor/environment.h"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "protocol/dotnet.h"
#include "protocol/heap.h"
#include "protocol/preload.h"
#include "supervisor/failure.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

constexpr char kPreload[] = "LD_PRELOAD";

fs::path library_folder() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/memwhy";
}

fs::path library(std::string_view name) {
  fs::path path = library_folder() / name;
  if (std::error_code ignored; !fs::is_regular_file(path, ignored))
    throw Failure(kBadInput, fmt::format("{} is missing; install memwhy again", path.string()));
  if (path.string().find_first_of(" :") != std::string::npos) {
    throw Failure(kBadInput, fmt::format("LD_PRELOAD cannot name {}, as it has a space or colon; "
                                         "install memwhy elsewhere",
                                         path.string()));
  }
  return path;
}

std::string inherited(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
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

bool has_dotnet_hook() {
  return access((library_folder() / protocol::kDotnetHook).c_str(), R_OK) == 0;
}

// Any job may start .NET at some point, and no other program reads this.
void add_dotnet_hook(Variables& variables) {
  const std::string others = inherited(protocol::kDotnetHooksVariable);
  if (!has_dotnet_hook() || others.find(protocol::kDotnetHook) != std::string::npos) return;
  variables[protocol::kDotnetHooksVariable] =
      others + (others.empty() ? "" : ":") + library(protocol::kDotnetHook).string();
}

void add_dotnet_profiler(Variables& variables) {
  constexpr char kEnabled[] = "CORECLR_ENABLE_NOTIFICATION_PROFILERS";
  constexpr char kProfilers[] = "CORECLR_NOTIFICATION_PROFILERS";
  constexpr char kOurClass[] = "{6d656d77-6879-4e61-7469-766543616c6c}";
  // The user's own profilers stay off if they were off.
  const std::string theirs = inherited(kEnabled) == "1" ? inherited(kProfilers) : "";
  if (theirs.find(kOurClass) != std::string::npos) return;
  variables[kEnabled] = "1";
  variables[kProfilers] =
      fmt::format("{}={};{}", library(protocol::kDotnetProfiler).string(), kOurClass, theirs);
}

// Our libraries ask for this too, but a program can have defaults of its own. Later settings win.
void admit_sanitizers(Variables& variables) {
  constexpr char kOptions[] = "ASAN_OPTIONS";
  const std::string others = inherited(kOptions);
  variables[kOptions] = "verify_asan_link_order=0" + (others.empty() ? "" : ":" + others);
}

}  // namespace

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
  add_dotnet_hook(variables);
  admit_sanitizers(variables);
  return variables;
}

void force_dotnet_collections(Variables& variables) {
  if (!has_dotnet_hook())
    throw Failure(kBadInput,
                  "--force-gc cannot work, as this memwhy was built without the .NET SDK");
  for (const char* variable : {"DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler",
                               "COMPlus_EnableDiagnostics"}) {
    if (inherited(variable) != "0") continue;
    throw Failure(kBadInput, fmt::format("--force-gc cannot work, as {}=0 hides the job's native "
                                         "calls from memwhy",
                                         variable));
  }
  add_dotnet_hook(variables);
  add_dotnet_profiler(variables);
  say("--force-gc can free a tensor that is still in use, so the job may crash or compute wrong "
      "numbers");
}

std::optional<std::string> ask_for_perf_maps(Variables& variables) {
  constexpr char kEnabled[] = "DOTNET_PerfMapEnabled";
  if (!inherited(kEnabled).empty() || !inherited("COMPlus_PerfMapEnabled").empty())
    return std::nullopt;
  const std::string temporary = inherited("TMPDIR");
  uint64_t secret = 0;  // std::random_device would need glibc 2.36.
  if (getrandom(&secret, sizeof secret, 0) < 0) return std::nullopt;
  variables[kEnabled] = "3";
  return variables[protocol::kPerfMapFolderVariable] =
             fmt::format("{}{}{:016x}", temporary.starts_with('/') ? temporary : "/tmp",
                         protocol::kPerfMapFolderPrefix, secret);
}

}  // namespace memwhy
