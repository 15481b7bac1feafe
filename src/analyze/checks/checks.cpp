#include "analyze/checks/checks.h"

#include <fmt/format.h>

namespace memwhy {

std::optional<Growth> find_lasting_growth(const History& history, ProcessId process,
                                          const Series& series, const GrowthCriteria& criteria,
                                          Conditions& conditions) {
  if (!history.is_passing(process)) return find_growth(series, criteria, &conditions);
  conditions.holds("its process is not short-lived", false);
  return std::nullopt;
}

void locate(Finding& finding, const History& history, const Track& track) {
  finding.pids.insert(history.evidence.processes[track.process].pid);
  finding.stack.clear();
  if (track.is_filled_later) return;
  for (const Frame* frame : history.evidence.frames_of(history.sites.with_site(track.stack)))
    finding.stack.push_back(*frame);
  const uint32_t site = history.sites.site(track.stack);
  if (site == Sites::kNone) return;
  const Frame& line = history.evidence.frames[site];
  for (const Frame& frame : finding.stack) {
    if (frame.function == line.function && frame.file == line.file && frame.line == line.line)
      finding.site = frame;
  }
}

std::string place_text(const Frame& frame) {
  if (frame.file.empty()) return frame.function;
  if (frame.cell) return fmt::format("In[{}]:{}", *frame.cell, frame.line);
  return fmt::format("{}:{}", frame.file.substr(frame.file.rfind('/') + 1), frame.line);
}

}  // namespace memwhy
