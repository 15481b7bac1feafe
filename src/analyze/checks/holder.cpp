// What a finding says of its holder, and of the package that is at fault.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyze/causes/rule.h"
#include "analyze/checks/checks.h"
#include "analyze/known_faults.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

// "list, 60 items after 6 s, one more every 0.2 s"
std::string detail_of(const Holder& holder) {
  if (holder.root().link == Link::kGarbage) return "a cycle";
  if (holder.is_many) return "many of their globals";
  if (const Hop& own = holder.object(); own.link == Link::kVariable)
    return own.label.empty() ? "" : "a variable of " + own.type;
  std::string detail = short_type(holder.object());
  if (const auto length = holder.object().length) {
    detail += fmt::format(", {} {} after {}", count_text(*length), *length == 1 ? "item" : "items",
                          duration_text(holder.paths->search.time));
  }
  if (const double rate = holder.paths->growth_of(holder.hop).value_or(0); rate > 0) {
    detail += rate > 10 ? fmt::format(", {} more a second", count_text(std::llround(rate)))
                        : ", one more every " + duration_text(1 / rate);
  }
  return detail;
}

// Python's references are read by their layout. Native ones are words that look like pointers,
// unless they are between classes that we know.
bool rests_on_guess(const Holder& holder) {
  const Search& search = holder.paths->search;
  const auto is_guessed = [&](uint32_t at) {
    return search.hops[at].link == Link::kNative || is_native_root(search.hops[at]);
  };
  constexpr size_t kEnoughTargets = 8;  // So many are not reached by chance.
  const bool is_thin = !search.is_census && holder.targets.size() < kEnoughTargets;
  return search.outcome != SearchOutcome::kComplete || !search.is_exact ||
         holder.root().link == Link::kStack ||
         (is_thin &&
          std::ranges::any_of(holder.paths->path_to(holder.targets.front()->hop.value_or(0)),
                              is_guessed));
}

}  // namespace

void name_culprit(const Leak& leak, Finding& finding) {
  const KnownFault* known = finding.explanation.known;
  if (known != nullptr) {
    const auto package = find_package(*leak.evidence, leak.process(), known->package);
    finding.culprit = culprit_in(leak, package.value_or(Package{.name = known->package}), known);
  } else if (finding.explanation.blames_package) {
    finding.culprit = leak.culprit;
  }
}

void name_holder(const Leak& leak, Finding& finding) {
  if (!leak.holder) {
    finding.rests_on_guess =
        leak.reach == Reach::kUnreached &&
        (leak.is_partly_reached || (leak.search != nullptr && !leak.search->is_exact));
    return;
  }
  const Holder& holder = *leak.holder;
  finding.rests_on_guess = holder.targets.empty() || rests_on_guess(holder);
  if (!finding.explanation.blames_holder) return;
  finding.holder = holder.text;
  finding.holder_detail = detail_of(holder);
  // Any of an object's private handles can lead to its native memory.
  if (leak.culprit && !leak.culprit->owner.empty() && leak.culprit->owner != holder.text &&
      holder.share_through([](const Hop& hop) { return hop.link == Link::kNative; }) >= kMost &&
      !holder.object().length) {
    finding.holder = leak.culprit->owner;
    finding.holder_detail = "a native part of it";
  }
  // The tensors of the running step lead into the same graph.
  const bool is_one_graph =
      finding.explanation.variant == Variant("one-graph") && leak.process().runs_dotnet();
  if (holder.root().link == Link::kGarbage || holder.is_many || is_one_graph ||
      finding.reasons.holder.at_least("share that dropping it would free", Unit::kShare,
                                      holder.share_retained(), kMost))
    return;
  finding.shared_with = holder.sharer();
  finding.explanation.evidence +=
      fmt::format(" {} the same memory too, so it is freed only when {} let go.",
                  finding.shared_with ? *finding.shared_with + " holds" : "Other objects hold",
                  finding.shared_with ? "both" : "all");
}

}  // namespace memwhy
