#include <fmt/format.h>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/framework.h"
#include "analyze/sites.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("a complete search did not reach it", leak.reach == Reach::kUnreached))
    return std::nullopt;
  std::string allocator = "native code";
  for (const Frame* frame : leak.evidence->frames_of(leak.suspect.largest().stack)) {
    if (frame->language != Language::kNative) break;
    if (only_allocates(*frame) || frame->library.empty()) continue;
    allocator = frame->function + " in " + frame->library.substr(frame->library.rfind('/') + 1);
    break;
  }
  if (leak.culprit) {
    const Culprit& culprit = *leak.culprit;
    allocator = culprit.function + (culprit.function.empty() ? "" : " in ") + culprit.package.name;
  }
  return for_whoever_owns_it(
      leak,
      {cause::kNativeLeak, Variant(), "leaked by native code",
       fmt::format(
           "A complete search found no {} object that leads to these blocks. They come from {}.{}",
           runtime_of(leak.process()).name(), allocator,
           leak.is_partly_reached ? " Pointers that look stale were not counted." : ""),
       "Free them on every path there, or call that library's release function. If the code is not "
       "yours, upgrade it, or call it in a worker that is restarted now and then."});
}

const Rule kRule(820, "native-leak", explain);

}  // namespace
}  // namespace memwhy
