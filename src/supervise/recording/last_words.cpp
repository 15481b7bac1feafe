#include "supervise/recording/last_words.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "analyze/diagnose.h"
#include "analyze/identity.h"
#include "collect/clock.h"
#include "collect/memory_limit.h"
#include "collect/proc.h"
#include "model/thinning.h"
#include "output/terminal.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

constexpr size_t kLongestMessage = 4096;  // Kubernetes keeps only the end of a longer one.
constexpr size_t kMostReports = 3;
constexpr Seconds kNotice = 3;

bool is_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

Bytes used_in(const Period& period) {
  const Ledger ledger = ledger_of(period);
  return ledger.without_files() - ledger[Part::kHeapCache];
}

// memwhy outlives a job that it ends itself.
bool is_near_real_limit(const Evidence& evidence) {
  const Run& run = evidence.run;
  if (run.memory_limit == 0 || run.enforced_limit == run.memory_limit) return false;
  const Bytes used = used_in(evidence.periods.back());
  const Period& earlier =
      *std::ranges::lower_bound(evidence.periods, evidence.duration() - kNotice, {}, &Period::end);
  const Bytes room = std::max<Bytes>(run.room(), 0);
  return room - used < std::clamp(used - used_in(earlier), room / 10, room / 4);
}

}  // namespace

void write_termination_message(const std::string& path, const std::string& report) {
  if (!is_file(path)) return;
  const std::string present = proc::read_file(path);
  if (present == report || (!present.empty() && !present.starts_with("memwhy: "))) return;
  const size_t whole_lines = report.rfind('\n', kLongestMessage - 1) + 1;
  // The kill can come at any moment, so the file is never empty in between.
  std::ofstream(path, std::ios::in) << report.substr(0, whole_lines);
  std::error_code ignored;
  std::filesystem::resize_file(path, whole_lines, ignored);
}

LastWords::LastWords(std::string termination_message, bool is_quiet)
    : path_(std::move(termination_message)),
      is_quiet_(is_quiet),
      has_file_(is_file(path_)),
      shares_fate_(has_file_ || std::getenv("KUBERNETES_SERVICE_HOST") != nullptr ||
                   MemoryGroup().is_killed_as_one()) {}

void LastWords::after_reading(const Evidence& evidence) {
  const bool is_near = is_near_real_limit(evidence);
  const bool may_tell = is_near && !is_quiet_ && told_.size() < kMostReports;
  // A job can stay near its limit for days, so even then this is kept cheap.
  const bool is_first = is_near && !std::exchange(was_near_, true);
  const Seconds rest = is_near ? std::max(0.3, cost_ * 100) : std::max(2.0, cost_ * 800);
  if (!(has_file_ || may_tell) || (!is_first && evidence.duration() < spoke_at_ + rest)) return;

  const Seconds before = work_done();
  const Diagnosis diagnosis = diagnose(evidence);
  const std::string report = fmt::format(
      "memwhy: after {} the job uses {} of its {} limit, not counting files. A kill may take "
      "memwhy too, so this is the diagnosis so far.\n{}",
      duration_text(evidence.duration()),
      share_text(used_in(evidence.periods.back()), evidence.run.memory_limit),
      size_text(evidence.run.memory_limit),
      terminal_report(evidence, diagnosis, {.tells_ending = false}));
  const bool has_findings = !diagnosis.findings.empty();
  write_termination_message(path_, is_near || has_findings ? report : "");
  if (may_tell && (shares_fate_ || has_findings) &&
      told_.insert(has_findings ? id_of(diagnosis.findings.front()) : "").second)
    std::fputs(report.c_str(), stderr);
  spoke_at_ = evidence.duration();
  cost_ = work_done() - before;
}

}  // namespace memwhy
