#include "output/sentences.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "analyze/checks/checks.h"
#include "output/peaks.h"
#include "output/processes.h"

namespace memwhy {
namespace {

std::string forecast_of(const Evidence& evidence, const Diagnosis& diagnosis) {
  if (!diagnosis.time_to_limit || !wants_countdown(evidence.run)) return "";
  return fmt::format(" At this rate the {} limit{} is reached in about {}.",
                     size_text(evidence.run.memory_limit),
                     diagnosis.nodes.empty() ? "" : " of " + evidence.run.host,
                     duration_text(*diagnosis.time_to_limit));
}

std::string kill_of(const Evidence& evidence) {
  std::vector<std::string> victims;
  for (const Process& process : evidence.processes) {
    if (process.killed_for_memory)
      victims.push_back(fmt::format("{} (pid {})", name_of(process), process.pid));
  }
  constexpr size_t kMostNamed = 3;
  if (victims.size() > kMostNamed) {
    victims[kMostNamed] = fmt::format("{} more", victims.size() - kMostNamed);
    victims.resize(kMostNamed + 1);
  }
  if (victims.empty()) victims = {"the job"};
  return fmt::format("The kernel's OOM killer killed {}, under the {} limit.",
                     fmt::join(victims, ", "), size_text(evidence.run.memory_limit));
}

std::string climb_of(const Evidence& evidence, const Diagnosis& diagnosis) {
  const std::string host = rate_text(diagnosis.per_second);
  if (diagnosis.device_per_second <= 0) return host + '.' + forecast_of(evidence, diagnosis);
  std::string text = rate_text(diagnosis.device_per_second) + " on the GPU";
  text += diagnosis.per_second > 0 ? fmt::format(", and by {} on the host.", host) : ".";
  if (const DeviceUse* first = diagnosis.first_to_fill();
      first != nullptr && wants_countdown(evidence.run)) {
    text += fmt::format(" At this rate {} is full in about {}.", device_name(first->member.device),
                        duration_text(first->time_to_full.value_or(0)));
  }
  return text + forecast_of(evidence, diagnosis);
}

Conclusion verdict_of(const Evidence& evidence, const Diagnosis& diagnosis) {
  const std::string climb = climb_of(evidence, diagnosis);
  const std::string duration = duration_text(evidence.duration());
  switch (diagnosis.verdict) {
    case Verdict::kGrowing: return {"memory is ", "GROWING", " by " + climb};
    case Verdict::kRetained:
      return {diagnosis.had_grown() ? "the job no longer grows, but freed memory is "
                                    : "no leak was seen, but freed memory is ",
              "RETAINED", diagnosis.per_second > 0 ? ", and climbs by " + climb : "."};
    case Verdict::kSteady: return {"memory is ", "STEADY", fmt::format(" over {}.", duration)};
    default:
      return {"the run was ", "TOO SHORT",
              evidence.run.from_outside
                  ? fmt::format(" to judge. It took {}, and about 3 s are needed.", duration)
                  : fmt::format(
                        " to judge. It had {} of work after its imports, and about 3 s are needed.",
                        duration_text(diagnosis.activity))};
  }
}

}  // namespace

bool wants_countdown(const Run& run) {
  return run.from_outside || !run.exit || (run.exit->code != 0 && !run.exit->out_of_memory);
}

std::string exit_of(const std::optional<Exit>& exit) {
  if (!exit) return "is still running, or was killed together with memwhy";
  if (exit->signal)
    return fmt::format("was ended by signal {} ({})", *exit->signal, strsignal(*exit->signal));
  return exit->code == 0 ? "finished"
                         : fmt::format("exited with status {}", exit->code.value_or(0));
}

Conclusion conclusion_of(const Evidence& evidence, const Diagnosis& diagnosis) {
  Conclusion verdict = verdict_of(evidence, diagnosis);
  if (!diagnosis.peak.ran_out) return verdict;
  // A leak ends the job at any line.
  const bool grows = diagnosis.verdict == Verdict::kGrowing;
  std::string rest = where_it_ran_out(diagnosis.peak, !grows || diagnosis.peak.refused) + ". ";
  if (diagnosis.findings.empty()) {
    rest += "No leak was seen.";
  } else {
    verdict.before.front() = static_cast<char>(std::toupper(verdict.before.front()));
    rest += verdict.before + verdict.word + verdict.after;
  }
  return {"", "OUT OF MEMORY", rest};
}

std::vector<std::string> ending_of(const Evidence& evidence, const Diagnosis& diagnosis) {
  const Run& run = evidence.run;
  const Exit exit = run.exit.value_or(Exit{});
  const std::string limit = size_text(run.memory_limit);
  std::vector<std::string> lines;
  if (exit.stop == Stop::kAtLimit) {
    lines.push_back(fmt::format("memwhy ended the job, as it passed the --limit of {}.", limit));
  } else if (exit.stop == Stop::kForRestart) {
    lines.push_back(fmt::format("memwhy stopped the job shortly before the {} limit.", limit));
  } else if (exit.stop == Stop::kByAnother) {
    lines.push_back(
        fmt::format("A process of the job was killed near the {} limit, and not by the "
                    "kernel. Ray, systemd-oomd and earlyoom do that.",
                    limit));
  } else if (diagnosis.peak.ran_out && diagnosis.peak.refused &&
             (exit.stop == Stop::kRefusal || !exit.out_of_memory)) {
    lines.push_back(refusal_of(diagnosis.peak));
    lines.push_back(fmt::format("The job {}.", exit_of(run.exit)));
  } else if (exit.out_of_memory ||
             std::ranges::any_of(evidence.processes, &Process::killed_for_memory)) {
    lines.push_back(kill_of(evidence));
  } else if (exit.code != 0 && !run.from_outside) {
    lines.push_back(fmt::format("The job {}.", exit_of(run.exit)));
  }
  if (const size_t attempts = evidence.attempts().size(); attempts > 1) {
    lines.push_back(fmt::format("This is attempt {} of {}. The last {}.", run.attempt + 1, attempts,
                                exit_of(evidence.attempts().back().exit)));
  }
  return lines;
}

std::vector<std::string> caveats_of(const Evidence& evidence, const Diagnosis& diagnosis) {
  std::vector<std::string> lines;
  if (evidence.run.from_outside) {
    lines.emplace_back(
        "This is from outside the job. Only `memwhy run` can tell the line, and a leak from freed "
        "memory that malloc keeps.");
  } else if (const std::vector<BlindSpot>& spots = diagnosis.blind_spots; !spots.empty()) {
    lines.push_back(fmt::format(
        "Not fully seen: {} (pid {}): {}.{}", spots[0].name, spots[0].pid, spots[0].reason,
        spots.size() > 1 ? fmt::format(" `memwhy report --json` lists {} more.", spots.size() - 1)
                         : ""));
  }
  for (const auto& [warning, holds, text] : diagnosis.warnings) {
    if (holds) continue;
    lines.push_back(
        fmt::format("The warning after {}, of {} {}{}, no longer holds. {}",
                    duration_text(warning.time), size_text(warning.bytes), warning.title,
                    warning.site.function.empty() ? "" : " from " + place_of(warning.site), text));
  }
  if (const Bytes interval = evidence.sampling_interval();
      interval > Bytes{protocol::kFirstInterval}) {
    lines.push_back(
        fmt::format("A table filled up, so sampling was lowered to once in {}. Sizes are unbiased, "
                    "but coarser.",
                    size_text(interval)));
  }
  return lines;
}

std::string heading_of(const Finding& finding) {
  if (finding.bytes == 0) return finding.explanation.evidence;
  std::string text = fmt::format("{} {}{}", size_text(finding.bytes), finding.explanation.title,
                                 devices_of(finding));
  if (finding.pace) {
    return text + fmt::format(" (+{} per {}, {})", size_text(finding.pace->bytes),
                              finding.pace->name, rate_text(finding.per_second));
  }
  if (finding.jumps) {
    return text + fmt::format(", about {} at a time, every {}", size_text(finding.jumps->size),
                              duration_text(finding.jumps->period));
  }
  return finding.per_second > 0 ? fmt::format("{} (+{})", text, rate_text(finding.per_second))
                                : text;
}

std::string summary_of(const Finding& finding) {
  std::string text = heading_of(finding);
  if (finding.site) text += ", at " + place_of(*finding.site);
  if (finding.holder) text += ", held by " + *finding.holder;
  return text;
}

std::string place_of(const Frame& frame) {
  const std::string place = place_text(frame);
  return frame.file.empty() || frame.function == "<module>"
             ? place
             : fmt::format("{} in {}", place, frame.function);
}

std::string name_of(Verdict verdict) {
  constexpr std::array kNames = {"growing", "retained", "steady", "too-short"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string_view label_of(Part part) {
  constexpr std::array<std::string_view, kPartNames.size()> kLabels = {
      "live",      "freed but kept by malloc", "heap's cache", "Python objects",
      ".NET heap", "copied by workers",        "shared",       "files",
      "stacks",    "other mappings",           "memwhy",       "unexplained"};
  return kLabels[static_cast<size_t>(part)];
}

std::string warning_of(const Finding& finding, const Evidence& evidence,
                       const Diagnosis& diagnosis) {
  std::string text = "warning: ";
  if (const DeviceUse* first = diagnosis.first_to_fill();
      first != nullptr && !finding.devices.empty()) {
    text += fmt::format("{} full in about {}; ", device_name(first->member.device),
                        duration_text(first->time_to_full.value_or(0)));
  } else if (diagnosis.time_to_limit) {
    text += fmt::format("{} limit in about {}; ", size_text(evidence.run.memory_limit),
                        duration_text(*diagnosis.time_to_limit));
  }
  if (finding.per_second <= 0) return text + heading_of(finding);
  text += fmt::format("{} {}{}", rate_text(finding.per_second), finding.explanation.title,
                      devices_of(finding));
  if (finding.holder) text += ", held by " + *finding.holder;
  if (finding.site) text += ", from " + place_of(*finding.site);
  if (finding.members.size() == 1 && finding.members.front().process.rank)
    text += ", in " + name_of(finding.members.front().process);
  return text;
}

std::string_view verb_for_site(const Finding& finding) {
  const bool is_pin =
      finding.explanation.cause == cause::kRetention && finding.reasons.rules.empty();
  return is_pin ? "pinned by" : "allocated at";
}

}  // namespace memwhy
