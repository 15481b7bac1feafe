#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  const BlockKind kind = fault.suspect.largest().kind;
  if (fault.reach != Reach::kUnreached) return std::nullopt;
  if (kind == BlockKind::kSmallObject) {
    return Explanation{
        "native-leak", "in objects that native code never released",
        "A complete search found nothing that refers to these Python objects.",
        "Look for a missing Py_DECREF in the extension that this line calls, or upgrade it."};
  }
  std::string allocator = "native code";
  for (const Frame* frame : fault.evidence->frames_of(fault.suspect.largest().stack)) {
    if (frame->language != Language::kNative) break;
    if (frame->function.starts_with("operator new")) continue;
    allocator = frame->function + " in " + frame->library.substr(frame->library.rfind('/') + 1);
    break;
  }
  return Explanation{
      "native-leak", "leaked by native code",
      fmt::format(
          "A complete search found no {} object that leads to these blocks. They come from {}.",
          fault.process().runs_dotnet() ? ".NET" : "Python", allocator),
      "Free them on every path there, or call that library's release function. If the code is not "
      "yours, upgrade it, or call it in a worker that is restarted now and then."};
}

const Rule kRule(Rule::Rank::kGeneral, explain);

}  // namespace
}  // namespace memwhy
