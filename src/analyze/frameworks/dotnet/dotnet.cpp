// .NET, and TorchSharp on it.
#include "analyze/frameworks/dotnet/dotnet.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class Dotnet final : public Runtime {
 public:
  [[nodiscard]] std::string_view name() const override { return ".NET"; }
  [[nodiscard]] bool runs_in(const Process& process) const override {
    return process.runs_dotnet();
  }
  [[nodiscard]] bool needs_callers() const override { return true; }

  // A constructor is more likely a wrapper's than the place where one was wanted.
  [[nodiscard]] bool is_users_code(const Frame& frame) const override {
    constexpr std::array kOthers = {"System",      "Microsoft.", "TorchSharp",
                                    "TorchVision", "TorchAudio", "Memwhy."};
    const auto is_in = [&](const char* prefix) { return frame.library.starts_with(prefix); };
    return !frame.library.empty() && std::ranges::none_of(kOthers, is_in) &&
           !has_any(frame.function, {"..ctor", "IL_STUB"});
  }

  [[nodiscard]] std::optional<Remark> on_unknown_holder(const Leak& leak) const override {
    if (leak.reach == Reach::kScattered) return std::nullopt;
    return Remark{
        "memwhy could not tell whether .NET objects hold them.",
        "Declare what this method returns with `using`, or call Dispose() on it. If it still "
        "grows, look for a list or a dispose scope that keeps them."};
  }

  [[nodiscard]] std::optional<std::string> blind_spot(const Process& process) const override {
    if (process.runs_dotnet() && (process.flags & protocol::kHasDotnetHook) == 0) {
      return "memwhy's start-up hook did not run in it (memwhy was built without the .NET SDK, or "
             "the program turns hooks off), so undisposed objects cannot be told from others";
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Handles> handles() const override {
    return Handles{
        .noun = "live TorchSharp tensors",
        .cause = kUndisposed,
        .advice =
            "Begin the loop's body with `using var scope = torch.NewDisposeScope();`, or Dispose() "
            "each tensor.",
        .count = [](const Account& account) { return account.tensors.value_or(0); },
        .yields_to_lines = true};
  }

  void check(const History& history, Findings& findings, Dismissals& dismissed) const override {
    check_dotnet(history, findings, dismissed);
  }

  void annotate(const Evidence& evidence, Finding& finding) const override {
    std::map<int, bool> is_dotnet;  // As of each pid's last image.
    for (const Process& process : evidence.processes) {
      if (finding.pids.contains(process.pid)) is_dotnet[process.pid] = runs_in(process);
    }
    for (const auto& [pid, runs] : is_dotnet) {
      const auto tensors = runs ? most_tensors(evidence, pid) : std::nullopt;
      if (tensors) finding.tensors = finding.tensors.value_or(0) + *tensors;
    }
    if (finding.tensors)
      finding.explanation.evidence +=
          fmt::format(" TorchSharp counted up to {} live tensors.", count_text(*finding.tensors));
  }
};

}  // namespace

const Runtime& dotnet_runtime() {
  static const Dotnet instance;
  return instance;
}

std::optional<int64_t> most_tensors(const Evidence& evidence, int pid) {
  std::optional<int64_t> most;
  for (const Period& period : evidence.periods) {
    for (const Account& account : period.accounts) {
      if (account.tensors && evidence.processes[account.process].pid == pid)
        most = std::max(most.value_or(0), *account.tensors);
    }
  }
  return most;
}

}  // namespace memwhy
