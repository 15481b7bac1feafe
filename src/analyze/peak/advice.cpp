#include "analyze/peak/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/causes/known.h"
#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

constexpr size_t kMostRemedies = 3;
constexpr Bytes kPartsWorthSaving = 10;

std::optional<Remedy> for_findings(const PeakFacts& facts) {
  Bytes grown = 0;
  Bytes retained = 0;
  for (const Finding& finding : facts.diagnosis.findings) {
    // One large result that is being built has no better advice than its line's.
    if (finding.may_be_loading && finding.explanation.known == nullptr &&
        (!finding.holder || finding.explanation.cause == cause::kPreallocated))
      continue;
    const DeviceId device = facts.peak.device;
    if (device == kHost ? finding.devices.empty() : finding.devices.contains(device))
      (finding.explanation.cause == cause::kRetention ? retained : grown) += finding.bytes;
  }
  if (grown > facts.peak.bytes / 5) {
    return Remedy{Remedy::kGrowth,
                  fmt::format("{} had built up over the run. Fix that growth first.",
                              size_text(std::min(grown, facts.peak.bytes)))};
  }
  // What a leak leaves behind is often what pins the heap.
  if (facts.peak.ran_out && grown > 0 && retained > facts.peak.bytes / 5) {
    return Remedy{
        Remedy::kGrowth,
        fmt::format(
            "{} had built up over the run, and the allocator kept {} more. Fix that growth first.",
            size_text(grown), size_text(retained))};
  }
  if (facts.peak.ran_out && retained > facts.peak.bytes / 5) {
    return Remedy{Remedy::kRetention,
                  fmt::format("Beside this, the allocator kept {} that had been freed. Cure that "
                              "first, as its finding says.",
                              size_text(retained))};
  }
  return std::nullopt;
}

std::optional<Remedy> for_huge_request(const PeakFacts& facts) {
  const Peak& peak = facts.peak;
  if (!peak.ran_out) return std::nullopt;
  Bytes requested = facts.fatal_refusal != nullptr ? facts.fatal_refusal->requested : 0;
  // The kernel grants such a request, and the job dies while it fills the block.
  for (const Piece& piece : facts.pieces) {
    if (piece.bytes > peak.bytes / 2 && piece.size > peak.capacity && peak.capacity > 0 &&
        !facts.history.sites.is_pool(piece.stack, piece.kind))
      requested = std::max(requested, piece.size);
  }
  if (requested <= std::max(peak.bytes, peak.capacity / 2)) return std::nullopt;
  const Bytes room = std::max(peak.capacity, peak.bytes) / 8;
  const Bytes parts = std::max<Bytes>(2, requested / std::max(room, kMiB) + 1);
  return Remedy{"pieces",
                fmt::format("One request for {} is the trouble. Check the shape of what this line "
                            "makes, or compute it in {} pieces of {}.",
                            size_text(requested), count_text(parts), size_text(requested / parts))};
}

std::optional<Remedy> for_garbage(const PeakFacts& facts) {
  for (const Finding& note : facts.diagnosis.notes) {
    if (note.explanation.cause == cause::kAwaitingGc && note.bytes > facts.peak.bytes / 3 &&
        note.devices.empty() == (facts.peak.device == kHost)) {
      return Remedy{"garbage", fmt::format("Up to {} is garbage that awaits the collector. {}",
                                           size_text(std::min(note.bytes, facts.peak.bytes)),
                                           note.explanation.advice)};
    }
  }
  return std::nullopt;
}

// As when a job tries smaller and smaller batches until one fits.
std::optional<Remedy> for_failed_attempt(const PeakFacts& facts) {
  const FailedAllocation* refusal = facts.refusal;
  if (facts.peak.ran_out || facts.peak.device == kHost || refusal == nullptr || !refusal->went_on ||
      facts.peak.time > refusal->time)
    return std::nullopt;
  return Remedy{"attempt",
                "This peak came before a request that was refused, and the job then went on with "
                "less. So it is not what the job needs."};
}

// What a library keeps once, as a notebook does its last traceback, raises a peak and never grows.
std::optional<Remedy> for_known_holder(const PeakFacts& facts) {
  const Evidence& evidence = facts.history.evidence;
  for (const KnownFault& fault : known_faults()) {
    if (fault.title.empty()) continue;
    Bytes bytes = 0;
    const Process* process = nullptr;
    for (const Piece& piece : facts.pieces) {
      if (!fault.is_held_by(piece.holder, piece.path) ||
          !fault.matches(evidence.frames_of(piece.stack)))
        continue;
      bytes += piece.bytes;
      process = &evidence.processes[piece.process];
    }
    if (process != nullptr && bytes >= std::max(kMaterial, facts.peak.bytes / 5) &&
        fault.is_installed(evidence, *process)) {
      return Remedy{fault.name, fmt::format("{} is {}. {} {}", size_text(bytes), fault.title,
                                            fault.mechanism, fault.advice_for(*process))};
    }
  }
  return std::nullopt;
}

std::optional<Remedy> for_outside_program(const PeakFacts& facts) {
  const Evidence& evidence = facts.history.evidence;
  std::map<ProcessId, Bytes> by_process;
  for (const Piece& piece : facts.pieces) by_process[piece.process] += piece.bytes;
  std::map<std::string, Bytes> by_name;
  for (const auto& [process, bytes] : by_process) {
    if (is_outside_program(evidence, process)) by_name[evidence.processes[process].name] += bytes;
  }
  for (const auto& [name, bytes] : by_name) {
    if (bytes > facts.peak.bytes / 2 && bytes >= kMaterial) {
      return Remedy{"program", fmt::format("{} is in {}, a program that the job ran. Give it less "
                                           "to do, or run fewer of it at once.",
                                           size_text(bytes), name)};
    }
  }
  return std::nullopt;
}

// Empty unless it is a variable of the user's own code, and no private part of one.
std::string variable_to_drop(const Evidence& evidence, const Piece& piece) {
  if (piece.holder.empty() || piece.holder.find("._") != std::string::npos ||
      piece.role != Role::kOther)
    return "";
  const Hop& root = *piece.path.front();
  if (root.link == Link::kModule) return root.label == "__main__" ? piece.holder : "";
  const bool is_users =
      root.link == Link::kFrame && std::ranges::any_of(evidence.frames, [&](const Frame& frame) {
        return frame.function == root.label && is_users_code(frame);
      });
  return is_users ? fmt::format("{} in {}()", without_function(piece.holder), root.label) : "";
}

Remedy for_no_line(const PeakFacts& facts) {
  if (facts.pieces.empty()) return {Remedy::kNone, "No line is known. `memwhy run` finds them."};
  Bytes imports = 0;
  for (const Piece& piece : facts.pieces)
    imports += facts.history.sites.is_import(piece.stack) ? piece.bytes : 0;
  return {Remedy::kNone, facts.peak.ran_out && imports > facts.peak.bytes / 2
                             ? "Imports take most of it, so the job needs more memory."
                             : "No line of the job's takes much."};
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
  const std::string variable = variable_to_drop(evidence, *largest);
  Remedy remedy{"line",
                fmt::format("{} is from {}. Make that line work on less at a time{}.",
                            size_text(bytes), place_text(evidence.frames[top->first]),
                            variable.empty() ? "" : ", or let go of " + variable + " sooner")};
  if (const KnownFault* pool = pool_of(facts.history, largest->process, largest->stack)) {
    remedy.text += fmt::format(
        " That is {}, which counts whole, in use or not. If the job needs far less at once: {}",
        pool->title, pool->advice_for(evidence.processes[largest->process]));
  }
  return remedy;
}

}  // namespace

std::vector<Remedy> advise(const PeakFacts& facts) {
  for (const auto comes_first : {for_findings, for_huge_request, for_failed_attempt, for_garbage,
                                 for_known_holder, for_outside_program}) {
    if (const auto remedy = comes_first(facts)) return {*remedy};
  }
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
  return {for_largest_line(facts).value_or(for_no_line(facts))};
}

}  // namespace memwhy
