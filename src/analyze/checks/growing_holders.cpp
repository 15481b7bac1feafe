// What grows in a process that has no probe. It has no lines, but two censuses show under which
// object the bytes were added.

#include <algorithm>
#include <map>

#include "analyze/causes/rule.h"
#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

// Of the process's growth, for a holder to be named.
constexpr double kLeastShare = 0.15;

class Comparison {
 public:
  Comparison(const Search& before, const Search& after)
      : earlier_(before, nullptr), paths_(after, &earlier_), children_(after.hops.size()) {
    // A hop is the same in both if its parent is, and it has the same link, label and type.
    std::map<std::tuple<std::optional<uint32_t>, Link, std::string, std::string>, uint32_t> known;
    for (uint32_t at = 0; const Hop& hop : before.hops)
      known[{hop.parent, hop.link, hop.label, hop.type}] = at++;
    std::vector<std::optional<uint32_t>> same;
    for (uint32_t at = 0; at < after.hops.size(); ++at) {
      const Hop& hop = after.hops[at];
      const auto parent = hop.parent ? same[*hop.parent] : std::nullopt;
      const auto found = known.find({parent, hop.link, hop.label, hop.type});
      const bool is_known = found != known.end() && parent.has_value() == hop.parent.has_value();
      same.push_back(is_known ? std::optional(found->second) : std::nullopt);
      gains_.push_back(paths_.weight_of(at) - (is_known ? earlier_.weight_of(found->second) : 0));
      // An item that has outgrown its neighbours was counted among them before.
      if (hop.parent)
        gains_[at] = std::min(gains_[at], std::max(gains_[*hop.parent], is_known ? gains_[at] : 0));
      (hop.parent ? children_[*hop.parent] : roots_).push_back(at);
    }
  }

  [[nodiscard]] const Paths& paths() const { return paths_; }
  [[nodiscard]] Bytes gain_of(uint32_t hop) const { return gains_[hop]; }

  [[nodiscard]] std::vector<uint32_t> holders(Bytes least) const {
    std::vector<uint32_t> found;
    for (const uint32_t root : roots_) {
      if (gains_[root] >= least) add_holders(root, least, found);
    }
    return found;
  }

 private:
  // A container that gains items is the holder, and otherwise whatever in it has grown.
  void add_holders(uint32_t at, Bytes least, std::vector<uint32_t>& found) const {
    const Hop& hop = paths_.search.hops[at];
    const bool is_namespace = hop.link == Link::kModule || hop.link == Link::kFrame;
    const size_t before = found.size();
    for (const uint32_t child : children_[at]) {
      const Hop& next = paths_.search.hops[child];
      const bool is_named = next.link == Link::kAttribute || next.link == Link::kLocal;
      const bool is_link_of_list = is_named && next.type == hop.type;
      const bool is_new_item =
          !is_named && paths_.growth_of(at).value_or(next.count > 1 ? 1 : 0) > 0;
      if (gains_[child] >= least && next.link != Link::kNative && next.link != Link::kChain &&
          !is_link_of_list && !is_new_item && !any_framework(&Framework::is_value, hop))
        add_holders(child, least, found);
    }
    if (found.size() == before && !is_namespace) found.push_back(at);
  }

  Paths earlier_;
  Paths paths_;
  std::vector<Bytes> gains_;
  std::vector<std::vector<uint32_t>> children_;
  std::vector<uint32_t> roots_;
};

Holder holder_at(const Paths& paths, uint32_t hop) {
  Holder holder{&paths, hop, paths.text_of(hop)};
  for (const Target& target : paths.search.targets) {
    if (target.hop && std::ranges::count(paths.path_to(*target.hop), hop) > 0)
      holder.targets.push_back(&target);
  }
  return holder;
}

// Behind a library's wrapper lies all of its native heap, of which one walk can reach 100 MiB more
// than the last. So such a holder counts only where the others leave most of the growth open.
void drop_guesses(std::vector<uint32_t>& holders, const Comparison& comparison, double grown) {
  const auto is_guess = [&](uint32_t hop) {
    const Holder holder = holder_at(comparison.paths(), hop);
    return holder.root().link == Link::kOutside &&
           holder.share_through([](const Hop& one) { return one.link == Link::kNative; }) >= kMost;
  };
  Bytes shown = 0;
  for (const uint32_t hop : holders) shown += is_guess(hop) ? 0 : comparison.gain_of(hop);
  if (static_cast<double>(shown) > grown / 2) std::erase_if(holders, is_guess);
}

void add(Finding finding, Findings& findings) {
  const auto same = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.holder == finding.holder &&
           other.explanation.variant == finding.explanation.variant;
  });
  if (same == findings.end()) {
    findings.push_back(std::move(finding));
  } else {
    same->absorb(finding);
  }
}

void check_process(const History& history, ProcessId process, Findings& findings,
                   Dismissal& dismissal) {
  const Evidence& evidence = history.evidence;
  const int pid = evidence.processes[process].pid;
  Conditions conditions;
  const auto growth = find_lasting_growth(
      history, process,
      history.series_of(process, [](const Account& one) { return one.ledger[Part::kUnexplained]; }),
      history.criteria_for(process), conditions);
  std::vector<const Search*> censuses;
  for (const Search& search : evidence.searches) {
    if (growth && search.process == process && search.is_census && search.time >= growth->begin &&
        (search.outcome == SearchOutcome::kComplete ||
         search.outcome == SearchOutcome::kSwappedOut))
      censuses.push_back(&search);
  }
  if (!growth ||
      !conditions.at_least("censuses while it grew", Unit::kCount, std::ssize(censuses), 2))
    return dismissal.consider(pid, conditions);

  const Seconds between = censuses.back()->time - censuses.front()->time;
  const Comparison comparison(*censuses.front(), *censuses.back());
  const Bytes least =
      std::max(kMiB / 2, static_cast<Bytes>(kLeastShare * growth->per_second * between));
  std::vector<uint32_t> holders = comparison.holders(least);
  drop_guesses(holders, comparison, growth->per_second * between);
  conditions.note("time between the first and the last", Unit::kSeconds, between);
  conditions.note("least that a holder must gain in it", Unit::kBytes, least);
  if (!conditions.holds("some object gained that much", between > 0 && !holders.empty()))
    return dismissal.consider(pid, conditions);

  // A census can count pages that a forked worker shares, but no holder outgrows its process.
  Bytes gained = 0;
  for (const uint32_t hop : holders) gained += comparison.gain_of(hop);
  const double share_per_byte =
      1 / std::max(static_cast<double>(gained), growth->per_second * between);
  const Track no_line{process, 0, BlockKind::kMalloc, kHost};
  for (const uint32_t hop : holders) {
    const double share = share_per_byte * static_cast<double>(comparison.gain_of(hop));
    const auto bytes = static_cast<Bytes>(share * static_cast<double>(growth->bytes));
    Leak leak{.evidence = &evidence,
              .suspect = {process, *growth, {{&no_line, bytes}}},
              .reach = Reach::kHeld,
              .holder = holder_at(comparison.paths(), hop)};
    leak.culprit = find_culprit(leak);
    Finding finding{.bytes = bytes,
                    .per_second = share * growth->per_second,
                    .pids = {pid},
                    .is_unbounded = true,
                    .began = growth->begin,
                    .members = {{evidence.run.host, evidence.processes[process], kHost, bytes}},
                    .reasons = {conditions}};
    finding.parts[Part::kUnexplained] = bytes;
    finding.explanation = explain_leak(leak, finding.reasons);
    name_holder(leak, finding);
    name_culprit(leak, finding);
    add(std::move(finding), findings);
  }
}

}  // namespace

void check_growing_holders(const History& history, Findings& findings, Dismissals& dismissed) {
  Findings found;
  Dismissal dismissal{"objects of a process with no probe"};
  for (const ProcessId process : history.measured()) {
    if (!history.evidence.processes[process].probed)
      check_process(history, process, found, dismissal);
  }
  // What the ledger shows to be a problem stays one, however many holders divide it.
  Bytes all = 0;
  for (const Finding& finding : found) all += finding.bytes;
  for (Finding& finding : found) {
    finding.is_problem = finding.reasons.severity.at_least("size, with the other holders",
                                                           Unit::kBytes, all, kMaterial / 3.0);
    findings.push_back(std::move(finding));
  }
  if (found.empty()) dismissed.push_back(dismissal);
}

}  // namespace memwhy
