#include "analyze/cluster.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "analyze/diagnose.h"
#include "analyze/identity.h"

namespace memwhy {
namespace {

// Lower is worse.
auto health_of(const Node& node, const Diagnosis& diagnosis) {
  const Exit exit = node.run.exit.value_or(Exit{.code = 0});
  return std::tuple(!exit.out_of_memory,
                    diagnosis.time_to_limit.value_or(std::numeric_limits<Seconds>::max()),
                    node.verdict, exit.code == 0, -node.peak);
}

void absorb(Finding& kept, const Finding& other) {
  if (kept.explanation.cause == cause::kUnknown && other.explanation.cause != cause::kUnknown) {
    kept.explanation = other.explanation;
    kept.reasons = other.reasons;
    kept.holder = other.holder;
    kept.holder_detail = other.holder_detail;
  }
  kept.absorb(other);
}

void add_entries(const Diagnosis& diagnosis, bool is_worst, std::vector<Finding>& all) {
  const auto earlier = std::ssize(all);  // Two of one node's stay two.
  for (const auto* entries : {&diagnosis.findings, &diagnosis.notes}) {
    for (Finding entry : *entries) {
      if (!is_worst && entry.explanation.cause == cause::kPeak) continue;
      if (!is_worst) entry.shares.clear();
      const auto same = std::find_if(all.begin(), all.begin() + earlier, [&](const Finding& kept) {
        return is_same(kept, entry, Across::kNodes);
      });
      if (same != all.begin() + earlier) {
        absorb(*same, entry);
      } else {
        all.push_back(std::move(entry));
      }
    }
  }
}

}  // namespace

void Cluster::add(const std::string& recording, Evidence evidence) {
  const Diagnosis& diagnosis = diagnoses_.emplace_back(diagnose(evidence));
  Node& node = nodes_.emplace_back(Node{recording, evidence.run, diagnosis.verdict,
                                        diagnosis.ledger.total(), diagnosis.total_rate()});
  for (const auto& [rank, peak] : diagnosis.rank_peaks) node.ranks.insert(rank);
  if (nodes_.size() == 1 ||
      health_of(node, diagnosis) < health_of(nodes_[worst_], diagnoses_[worst_])) {
    worst_ = nodes_.size() - 1;
    worst_evidence_ = std::move(evidence);
  }
}

Diagnosis Cluster::diagnosis() const {
  if (nodes_.size() == 1) return diagnoses_.front();
  Diagnosis whole{.peak = diagnoses_[worst_].peak,
                  .time_to_limit = diagnoses_[worst_].time_to_limit,
                  .nodes = nodes_};
  std::vector<Finding> all;
  add_entries(diagnoses_[worst_], true, all);
  for (const Diagnosis& part : diagnoses_) {
    if (&part != &diagnoses_[worst_]) add_entries(part, false, all);
    whole.verdict = std::min(whole.verdict, part.verdict);
    whole.ledger += part.ledger;
    whole.kernel_peak += part.kernel_peak;
    whole.per_second += part.per_second;
    whole.device_per_second += part.device_per_second;
    whole.processes += part.processes;
    std::ranges::copy(part.blind_spots, std::back_inserter(whole.blind_spots));
    std::ranges::copy(part.warnings, std::back_inserter(whole.warnings));
    std::ranges::copy(part.devices, std::back_inserter(whole.devices));
    for (const auto& [rank, peak] : part.rank_peaks)
      whole.rank_peaks[rank] = std::max(whole.rank_peaks[rank], peak);
  }
  const Diagnosis& deciding = *std::ranges::find(diagnoses_, whole.verdict, &Diagnosis::verdict);
  whole.verdict_conditions = deciding.verdict_conditions;
  whole.activity = deciding.activity;
  whole.dismissed = deciding.dismissed;
  std::ranges::stable_sort(all, std::greater(), &Finding::bytes);
  for (Finding& entry : all)
    (entry.is_problem ? whole.findings : whole.notes).push_back(std::move(entry));
  rank(whole.findings);
  return whole;
}

}  // namespace memwhy
