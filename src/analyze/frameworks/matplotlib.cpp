#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

constexpr Cause kOpenFigures("open-figures", Cause::Use::kWaste);

// pyplot keeps a manager for each open figure, and lets go of it at close().
bool is_manager(const Hop& hop) {
  return hop.link != Link::kNative && mentions(hop, "matplotlib.") &&
         mentions(hop, ".FigureManager");
}

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!is_mostly_through(leak, conditions, "share behind pyplot's figures", is_manager))
    return std::nullopt;
  return Explanation{kOpenFigures, Variant("figures"), "in figures that were never closed",
                     "pyplot keeps every figure, with its pixels, until it is closed.",
                     "Call plt.close(figure) when done with each, and gc.collect() to free it at "
                     "once. If a library opens them, call plt.close(\"all\"). Or draw on one "
                     "figure, and clear it."};
}

const Rule kRule(320, "open-figures", explain);

}  // namespace
}  // namespace memwhy
