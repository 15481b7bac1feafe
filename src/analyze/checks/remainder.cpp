// Growth that shows in the ledger and on no line. Without this, a blind spot would read as health.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"
#include "analyze/holder_paths.h"

namespace memwhy {
namespace {

struct Remainder {
  Part part;
  std::string_view subject;
  Explanation explanation;
};

const std::array<Remainder, 3>& remainders() {
  static const std::array<Remainder, 3> all{{
      {Part::kUnexplained,
       "memory that the probe did not see",
       {cause::kUnknown, Variant("unseen"), "in memory that the probe did not see",
        "Anonymous memory keeps growing outside malloc and libc's mmap.",
        "If the program is static or setuid, or was started with a cleared environment, run a "
        "dynamically linked one and keep LD_PRELOAD. Otherwise look for a library that makes its "
        "own system calls."}},
      {Part::kShared,
       "shared memory",
       {cause::kSharedMemory, Variant(), "in shared memory", "Mapped shared memory keeps growing.",
        "Close and unlink each segment after use."}},
      {Part::kPythonArenas,
       "Python's arenas",
       {cause::kUnknown, Variant("arenas"), "in Python's arenas",
        "The arenas for small objects keep growing, and no line's live objects account for it. A "
        "few survivors can keep a whole arena.",
        "Run again with PYTHONMALLOC=malloc, which shows every object's line and any retention."}},
  }};
  return all;
}

Explanation seen_from_outside(const Evidence& evidence) {
  Remark remark{
      "It was not watched for long enough to name a holder.",
      "Watch it for longer: that takes two walks of its objects, a second or more apart."};
  const auto last = std::ranges::find_if(evidence.searches.rbegin(), evidence.searches.rend(),
                                         &Search::is_census);
  if (last != evidence.searches.rend()) {
    constexpr char kRun[] =
        "Start the job with `memwhy run`, which names the line, and tells a leak from freed "
        "memory.";
    const Process& process = evidence.processes[last->process];
    if (const auto blind_spot = runtime_of(process).blind_spot(process)) {
      remark = {fmt::format("memwhy cannot say more, as {}.", *blind_spot),
                "Run the job once on a version that memwhy reads."};
    } else if (const auto reason = why_incomplete(last->outcome)) {
      remark = {fmt::format("Its holder is not known, as {}.", *reason), kRun};
    } else if (std::ranges::count(evidence.searches, last->process, &Search::process) > 1) {
      remark = {
          "No one of Python's objects was seen to grow with it. It may be in native code or a "
          "library's own pool, or be freed memory that malloc keeps.",
          kRun};
    }
  }
  return {cause::kUnknown, Variant("from-outside"), "in the job's own memory",
          "Private memory keeps growing. " + remark.evidence, remark.advice};
}

Bytes rise_during(const Series& series, const Growth& growth) {
  const auto first = std::ranges::lower_bound(series, growth.begin, {}, &Window::end);
  Bytes rise = 0;
  for (auto at = first; at != series.end() && at->end <= growth.end; ++at)
    rise = std::max(rise, at->high - first->low);
  return rise;
}

// A large library can go on importing long after the first pause.
Bytes imported_arenas(const History& history, ProcessId process, const Growth& growth) {
  Bytes bytes = 0;
  for (const Track& track : history.tracks()) {
    const bool is_arena =
        track.kind == BlockKind::kArena || track.kind == BlockKind::kUnsampledArena;
    if (track.process != process || !is_arena || !track.is_import) continue;
    bytes += track.after(history.period_at(growth.end)).last -
             track.after(history.period_at(growth.begin)).last;
  }
  return bytes;
}

}  // namespace

void check_remainder(const History& history, Findings& findings, Dismissals& dismissed) {
  for (const auto& [part, subject, explanation] : remainders()) {
    const bool is_unprobed = part == Part::kUnexplained && history.evidence.run.from_outside;
    Finding finding{.explanation = is_unprobed ? seen_from_outside(history.evidence) : explanation};
    Dismissal dismissal{subject};
    for (const ProcessId process : history.measured()) {
      const int pid = history.evidence.processes[process].pid;
      GrowthCriteria criteria = history.criteria_for(process);
      criteria.smallest = kMaterial;
      const Series series = history.series_after_imports(
          process, [part = part](const Account& account) { return account.ledger[part]; });
      Conditions conditions;
      auto growth = find_lasting_growth(history, process, series, criteria, conditions);
      // Only what lies in this part accounts for it, or a small leak would hide a large one.
      Bytes explained = 0;
      for (const Finding& other : findings) {
        if (other.pids.contains(pid)) explained += other.parts[part];
      }
      if (growth && part == Part::kPythonArenas) {
        explained += imported_arenas(history, process, *growth);
        // What came before the climb may be those imports, and not its hidden start.
        growth->bytes = std::min(growth->bytes, rise_during(series, *growth));
      }
      // The rest must be too much to be the error of sampling.
      if (!growth ||
          !conditions.at_least("what no finding accounts for", Unit::kBytes,
                               growth->bytes - explained, std::max(kMaterial, growth->bytes / 2))) {
        dismissal.consider(pid, conditions);
        continue;
      }
      const Bytes rest = growth->bytes - explained;
      finding.reasons.detection = conditions;
      finding.bytes += rest;
      finding.per_second +=
          growth->per_second * static_cast<double>(rest) / static_cast<double>(growth->bytes);
      finding.may_be_loading |= growth->may_be_loading;
      finding.jumps = growth->jumps;
      finding.pids.insert(pid);
      finding.is_problem = true;
    }
    if (finding.is_problem) {
      findings.push_back(finding);
    } else {
      dismissed.push_back(dismissal);
    }
  }
}

}  // namespace memwhy
