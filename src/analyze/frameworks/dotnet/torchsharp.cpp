// TorchSharp.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/dotnet/dotnet.h"
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

// "TorchSharp.torch.Tensor.pow" is "Tensor.pow", and "TorchSharp.Modules.Linear.forward" is
// "Linear.forward".
std::string as_in_source(std::string_view method) {
  static const std::map<std::string_view, std::string_view> kOperators{
      {"op_Addition", "operator +"},      {"op_Subtraction", "operator -"},
      {"op_Multiply", "operator *"},      {"op_Division", "operator /"},
      {"op_UnaryNegation", "operator -"}, {"get_Item", "an index"}};
  if (const auto found = kOperators.find(method.substr(method.rfind('.') + 1));
      found != kOperators.end())
    return std::string(found->second);
  for (const std::string_view outer : {"TorchSharp.", "Modules."}) {
    if (method.starts_with(outer)) method.remove_prefix(outer.size());
  }
  if (method.starts_with("torch.Tensor.")) method.remove_prefix(std::string_view("torch.").size());
  if (method.ends_with("..ctor"))
    return fmt::format("new {}", method.substr(0, method.rfind("..")));
  return std::string(method);
}

// The method that the user's code calls, past those that only call a module.
std::string operation_in(const std::vector<const Frame*>& frames) {
  std::string_view outermost;
  for (const Frame* frame : frames) {
    if (frame->language != Language::kDotnet) continue;
    if (is_users_code(*frame)) break;
    if (frame->library == "TorchSharp" && !frame->function.ends_with(".call") &&
        !has_any(frame->function, {"IL_STUB", "NativeMethods", "<"}))
      outermost = frame->function;
  }
  return as_in_source(outermost);
}

// Hot code has lost frames, so each native function is named as in its first stack.
std::vector<std::string> operations_of(const Evidence& evidence, const Finding& finding) {
  constexpr size_t kMostNamed = 4;
  struct Made {
    Bytes bytes = 0;
    std::map<StackId, std::string> names;
  };
  std::map<std::string_view, Made> by_entry;
  Bytes all = 0;
  for (const auto& [stack, bytes] : finding.shares) {
    const std::vector<const Frame*> frames = evidence.frames_of(stack);
    const auto managed = std::ranges::find(frames, Language::kDotnet, &Frame::language);
    if (managed == frames.begin() ||
        std::ranges::none_of(frames, [&](const Frame* frame) { return *frame == finding.site; }))
      continue;
    Made& made = by_entry[managed[-1]->function];
    made.bytes += bytes;
    all += bytes;
    if (std::string name = operation_in(frames); !name.empty()) made.names[stack] = std::move(name);
  }
  std::multimap<Bytes, std::string, std::greater<>> ranked;
  for (const auto& [entry, made] : by_entry) {
    if (!made.names.empty() && made.bytes > all / 10)
      ranked.emplace(made.bytes, made.names.begin()->second);
  }
  std::vector<std::string> names;
  for (const auto& [bytes, name] : ranked) {
    if (names.size() < kMostNamed && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Bytes count_tensors(const Account& account) { return account.tensors.value_or(0); }

class TorchSharp final : public Framework {
 public:
  [[nodiscard]] bool is_value(const Hop& object) const override {
    return is_a(object, "TorchSharp.torch.Tensor");
  }

  [[nodiscard]] bool are_apart(const Leak& one, const Leak& other) const override {
    const auto kind = [](const Leak& leak) {
      return std::pair(is_optimizer_state(leak), leak.share_under(makes_scalar) >= kMost);
    };
    return one.is_rooted_in(Link::kFinalizer) && other.is_rooted_in(Link::kFinalizer) &&
           kind(one) != kind(other);
  }

  [[nodiscard]] std::optional<Remark> on_retention(const History& history,
                                                   ProcessId process) const override {
    constexpr Bytes kManyTensors = 50;
    const Series tensors = history.series_of(process, count_tensors);
    if (tensors.size() > 1 &&
        tensors.back().low > tensors[tensors.size() / 2].high + kManyTensors) {
      return Remark{
          " Each tensor that stays has small blocks, which can pin the heap.",
          " But first cure the growth of tensors, which may end this too. If they are small "
          "results that you need, write them into one tensor that is allocated beforehand."};
    }
    const Series collections = history.series_of(process, &Account::collections);
    const bool has_scalars = std::ranges::any_of(history.tracks(), [&](const Track& track) {
      return track.process == process &&
             std::ranges::any_of(history.evidence.frames_of(track.stack),
                                 [](const Frame* frame) { return makes_scalar(*frame); });
    });
    // With one collection a second, they have no time to pile up.
    if (!most_tensors(history.evidence, history.evidence.processes[process].pid) ||
        collections.empty() ||
        static_cast<Seconds>(collections.back().high) > collections.back().end)
      return std::nullopt;
    return Remark{
        fmt::format(" {} Only a collection frees them, and no dispose scope does. The collector "
                    "ran {} times.",
                    has_scalars
                        ? "TorchSharp's Scalars stay behind, one for each number that is passed to "
                          "an operation."
                        : "The likely pins are TorchSharp's small native objects, such as Scalars.",
                    count_text(collections.back().high)),
        fmt::format(" Or call {}.", kCollectBetweenSteps)};
  }

  [[nodiscard]] std::optional<Handles> handles() const override {
    static const std::string kAdvice = fmt::format("{}, or Dispose() each tensor.", kOpenScope);
    return Handles{.noun = "live TorchSharp tensors",
                   .cause = kUndisposed,
                   .advice = kAdvice,
                   .count = count_tensors,
                   .yields_to_lines = true};
  }

  void annotate(const Evidence& evidence, Finding& finding) const override {
    std::map<int, bool> is_dotnet;  // As of each pid's last image.
    for (const Process& process : evidence.processes) {
      if (finding.pids.contains(process.pid)) is_dotnet[process.pid] = process.runs_dotnet();
    }
    for (const auto& [pid, runs] : is_dotnet) {
      const auto tensors = runs ? most_tensors(evidence, pid) : std::nullopt;
      if (tensors) finding.tensors = finding.tensors.value_or(0) + *tensors;
    }
    if (!finding.tensors) return;
    finding.operations = operations_of(evidence, finding);
    finding.explanation.evidence +=
        fmt::format(" TorchSharp counted up to {} live tensors.", count_text(*finding.tensors));
  }

  [[nodiscard]] std::vector<Remedy> remedies(const PeakFacts& facts) const override {
    return torchsharp_remedies(facts);
  }
};

}  // namespace

const Framework& torchsharp_framework() {
  static const TorchSharp instance;
  return instance;
}

bool makes_scalar(const Frame& frame) {
  return frame.function.starts_with("THSTorch_") && frame.function.ends_with("_to_scalar");
}

bool is_of_optimizer(const Frame& frame) {
  return frame.library == "TorchSharp" &&
         has_any(frame.function, {".optim.", ".OptimizerHelper.", ".Adam", ".NAdam.", ".RAdam.",
                                  ".Adagrad.", ".Adadelta.", "SGD.", ".RMSProp.", ".Rprop."});
}

bool is_optimizer_state(const Leak& leak) {
  Bytes all = 0;
  Bytes state = 0;
  for (const auto& [track, grew] : leak.suspect.shares) {
    all += grew;
    for (const Frame* frame : leak.evidence->frames_of(track->stack)) {
      if (frame->language == Language::kDotnet && is_users_code(*frame)) break;
      if (!is_of_optimizer(*frame)) continue;
      state += grew;
      break;
    }
  }
  return share(state, all) >= kMost;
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
