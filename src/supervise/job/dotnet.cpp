#include "supervise/job/dotnet.h"

#include <sys/random.h>

#include "common/protocol/dotnet.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

bool has_dotnet_hook() { return has_installed_file(protocol::kDotnetHook); }

void add_profiler(std::string_view its_class, Variables& variables) {
  constexpr char kEnabled[] = "CORECLR_ENABLE_NOTIFICATION_PROFILERS";
  constexpr char kProfilers[] = "CORECLR_NOTIFICATION_PROFILERS";
  // The user's own profilers stay off if they were off.
  const std::string others = variables.contains(kProfilers) ? variables[kProfilers]
                             : inherited(kEnabled) == "1"   ? inherited(kProfilers)
                                                            : "";
  if (others.find(its_class) != std::string::npos) return;
  variables[kEnabled] = "1";
  variables[kProfilers] =
      fmt::format("{}={};{}", installed_file(protocol::kDotnetProfiler), its_class, others);
}

}  // namespace

void add_dotnet_hook(Variables& variables) {
  const std::string others = inherited(protocol::kDotnetHooksVariable);
  if (!has_dotnet_hook() || others.find(protocol::kDotnetHook) != std::string::npos) return;
  variables[protocol::kDotnetHooksVariable] =
      others + (others.empty() ? "" : ":") + installed_file(protocol::kDotnetHook);
}

void add_dotnet_profiler(Variables& variables) {
  if (has_installed_file(protocol::kDotnetProfiler))
    add_profiler("{6d656d77-6879-4c6f-6164-6564436f6465}", variables);
}

void force_dotnet_collections(Variables& variables) {
  if (!has_dotnet_hook())
    throw Failure(kBadInput,
                  fmt::format("--force-gc cannot work, as {} is missing from memwhy's installation",
                              protocol::kDotnetHook));
  for (const char* variable : {"DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler",
                               "COMPlus_EnableDiagnostics"}) {
    if (inherited(variable) != "0") continue;
    throw Failure(kBadInput, fmt::format("--force-gc cannot work, as {}=0 hides the job's native "
                                         "calls from memwhy",
                                         variable));
  }
  add_dotnet_hook(variables);
  add_profiler("{6d656d77-6879-4e61-7469-766543616c6c}", variables);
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
