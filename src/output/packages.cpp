#include "output/packages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analyze/checks/checks.h"
#include "analyze/packages.h"
#include "analyze/sites.h"

namespace memwhy {
namespace {

// Innermost first, as far as the job's own code.
std::string library_frames_of(const Finding& finding) {
  constexpr size_t kMostFrames = 6;
  std::vector<std::string> names;
  for (const Frame& frame : finding.stack) {
    const bool is_native = frame.language == Language::kNative;
    if (!is_native && is_users_code(frame)) break;
    const bool is_interpreter = is_native && !is_in_package(frame);
    if (is_interpreter || (is_native && only_allocates(frame))) continue;
    // A stripped library has only offsets, and the innermost is enough.
    if (is_native && !names.empty() && frame.function.find("+0x") != std::string::npos) continue;
    const std::string name =
        !is_native && is_in_package(frame) ? qualified_name(frame) : frame.function;
    names.push_back(frame.file.empty() ? name : fmt::format("{} ({})", name, place_text(frame)));
  }
  if (names.size() > kMostFrames)
    names.erase(names.begin() + kMostFrames - 1, names.end() - 1)->insert(0, "... ");
  return fmt::format("{}", fmt::join(names, ", from "));
}

}  // namespace

std::string culprit_text(const Finding& finding) {
  if (!finding.culprit) return "";
  const Culprit& culprit = *finding.culprit;
  return text_of(culprit.package) + (culprit.function.empty() ? "" : ", in " + culprit.function);
}

std::string bug_report(const Finding& finding) {
  if (!finding.culprit || finding.culprit->package.name == kPythonPackage ||
      finding.explanation.known != nullptr || !finding.is_problem || finding.members.empty())
    return "";
  const Culprit& culprit = *finding.culprit;
  std::string text = fmt::format(
      "With {} on {}, memory grew by {}, to {} {}.", text_of(culprit.package),
      text_of(interpreter_of(finding.members.front().process)), rate_text(finding.per_second),
      size_text(finding.bytes), finding.explanation.title);
  if (const std::string frames = library_frames_of(finding); !frames.empty())
    text += fmt::format(" It was allocated in {}.", frames);
  if (finding.holder && finding.holder->starts_with(culprit.owner)) {
    const std::string part = finding.holder->substr(culprit.owner.size());
    if (!part.empty())
      text +=
          fmt::format(" It is held by {}{}.", culprit.owner.empty() ? "" : "the object's ", part);
  }
  return text;
}

}  // namespace memwhy
