#include "analyze/peak/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"
#include "analyze/libraries.h"

namespace memwhy {
namespace {

constexpr size_t kMostRemedies = 3;
constexpr Bytes kPartsWorthSaving = 10;

std::optional<Remedy> for_findings(const PeakFacts& facts) {
  Bytes grown = 0;
  Bytes retained = 0;
  for (const Finding& finding : facts.diagnosis.findings) {
    const DeviceId device = facts.peak.device;
    if (device == kHost ? finding.devices.empty() : finding.devices.contains(device))
      (finding.explanation.cause == cause::kRetention ? retained : grown) += finding.bytes;
  }
  if (grown > facts.peak.bytes / 5) {
    return Remedy{"growth", fmt::format("{} had built up over the run. Fix that growth first.",
                                        size_text(std::min(grown, facts.peak.bytes)))};
  }
  if (facts.peak.ran_out && retained > facts.peak.bytes / 5) {
    return Remedy{"retention",
                  fmt::format("Beside this, the allocator kept {} that had been freed. Cure that "
                              "first, as its finding says.",
                              size_text(retained))};
  }
  return std::nullopt;
}

std::optional<Remedy> for_huge_request(const PeakFacts& facts) {
  if (facts.fatal_refusal == nullptr) return std::nullopt;
  const Bytes requested = facts.fatal_refusal->requested;
  if (requested <= std::max(facts.peak.bytes, facts.peak.capacity / 2)) return std::nullopt;
  const Bytes room = std::max(facts.peak.capacity, facts.peak.bytes) / 8;
  const Bytes parts = std::max<Bytes>(2, requested / std::max(room, kMiB) + 1);
  return Remedy{"pieces",
                fmt::format("One request for {} is the trouble. Check the shape of what this line "
                            "makes, or compute it in pieces: {} would take {} each.",
                            size_text(requested), count_text(parts), size_text(requested / parts))};
}

std::optional<Remedy> for_largest_line(const PeakFacts& facts) {
  std::map<uint32_t, std::pair<Bytes, const Piece*>> by_site;
  for (const Piece& piece : facts.pieces) {
    if (facts.history.sites.is_import(piece.stack)) continue;
    auto& [bytes, largest] = by_site[facts.history.sites.site(piece.stack)];
    bytes += piece.bytes;
    if (largest == nullptr || piece.bytes > largest->bytes) largest = &piece;
  }
  by_site.erase(Sites::kNone);
  const auto top =
      std::ranges::max_element(by_site, {}, [](const auto& entry) { return entry.second.first; });
  if (top == by_site.end() || top->second.first < kMaterial) return std::nullopt;
  const auto [bytes, largest] = top->second;
  const Evidence& evidence = facts.history.evidence;
  Remedy remedy{"line", fmt::format("{} is from {}. Make that line work on less at a time{}.",
                                    size_text(bytes), place_text(evidence.frames[top->first]),
                                    largest->holder.empty() || largest->role != Role::kOther
                                        ? ""
                                        : fmt::format(", or let go of {} sooner",
                                                      without_function(largest->holder)))};
  for (const Library* library : known_libraries()) {
    const auto is_its = [&](const Frame* frame) { return library->has(*frame); };
    if (library->is_pool && std::ranges::any_of(evidence.frames_of(largest->stack), is_its))
      remedy.text += ' ' + library->explanation.advice;
  }
  return remedy;
}

}  // namespace

std::vector<Remedy> advise(const PeakFacts& facts) {
  if (const auto first = for_findings(facts)) return {*first};
  if (const auto first = for_huge_request(facts)) return {*first};
  std::vector<Remedy> remedies;
  // One that is built on another comes after it, and speaks for both.
  for (const Framework* framework : frameworks()) {
    if (auto own = framework->remedies(facts); !own.empty()) remedies = std::move(own);
  }
  const Bytes bytes = facts.peak.bytes;
  std::erase_if(remedies, [&](const Remedy& remedy) {
    return remedy.estimate > bytes - std::max(kMaterial, bytes / kPartsWorthSaving);
  });
  std::ranges::stable_sort(remedies, {}, &Remedy::estimate);
  remedies.resize(std::min(remedies.size(), kMostRemedies));
  if (!remedies.empty()) return remedies;
  return {for_largest_line(facts).value_or(
      Remedy{"none", facts.pieces.empty() ? "No line is known. `memwhy run` finds them."
                                          : "No line of the job's takes much."})};
}

}  // namespace memwhy
