// .NET.
#include "analyze/frameworks/dotnet/dotnet.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class Dotnet final : public Runtime {
 public:
  [[nodiscard]] std::string_view name() const override { return ".NET"; }
  [[nodiscard]] bool runs_in(const Process& process) const override {
    return process.runs_dotnet();
  }
  [[nodiscard]] bool needs_callers(const Frame& frame) const override { return frame.line == 0; }

  // A constructor is more likely a wrapper's than the place where one was wanted.
  [[nodiscard]] bool is_users_code(const Frame& frame) const override {
    constexpr std::array kOthers = {"System",      "Microsoft.", "TorchSharp",
                                    "TorchVision", "TorchAudio", "Memwhy."};
    const auto is_in = [&](const char* prefix) { return frame.library.starts_with(prefix); };
    return !frame.library.empty() && std::ranges::none_of(kOthers, is_in) &&
           !has_any(frame.function, {"..ctor", "IL_STUB"});
  }

  // The first call of TorchSharp loads libtorch.
  [[nodiscard]] bool is_import(const Frame& frame) const override {
    return frame.library == "TorchSharp" &&
           has_any(frame.function, {".torch..cctor", ".LoadNativeBackend"});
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
      return "memwhy's start-up hook did not run in it (the program turns hooks off, or the hook "
             "is "
             "missing from the installation), so undisposed objects cannot be told from others";
    }
    return std::nullopt;
  }

  [[nodiscard]] std::map<StackId, StackId> lost_lines(const Evidence& evidence) const override {
    return lines_lost_to_optimising(evidence);
  }

  void check(const History& history, Findings& findings, Dismissals& dismissed) const override {
    check_dotnet(history, findings, dismissed);
  }

  void annotate(const Evidence& evidence, Finding& finding) const override {
    const std::optional<Frame>& site = finding.site;
    if (!site || site->language != Language::kDotnet || site->line != 0 || !is_users_code(*site))
      return;
    const bool has_profiler = std::ranges::any_of(evidence.processes, [&](const Process& process) {
      return finding.pids.contains(process.pid) &&
             (process.flags & protocol::kHasDotnetProfiler) != 0;
    });
    finding.explanation.evidence +=
        has_profiler
            ? fmt::format(
                  " No line is known: that takes the portable PDB of the same build, beside "
                  "{}.dll or embedded in it, and code that is not precompiled.",
                  site->library)
            : " No line is known, as .NET did not load memwhy's profiler. "
              "DOTNET_EnableDiagnostics=0 keeps it out.";
  }
};

}  // namespace

const Runtime& dotnet_runtime() {
  static const Dotnet instance;
  return instance;
}

}  // namespace memwhy
