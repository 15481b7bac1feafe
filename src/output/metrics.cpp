#include "output/metrics.h"

#include <fmt/format.h>

#include <map>

#include "analyze/checks/checks.h"
#include "analyze/identity.h"
#include "analyze/recent.h"
#include "model/thinning.h"
#include "output/sentences.h"
#include "output/text.h"

namespace memwhy {
namespace {

constexpr size_t kMostFindings = 10;
constexpr size_t kMostDevices = 16;
constexpr size_t kLongestLabel = 200;

using Series = std::map<std::string, double>;  // By their labels.

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : printable(value.substr(0, kLongestLabel))) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + '"';
}

std::string gauge(std::string_view name, std::string_view help, const Series& series) {
  if (series.empty()) return "";
  std::string text = fmt::format("# HELP memwhy_{0} {1}\n# TYPE memwhy_{0} gauge\n", name, help);
  for (const auto& [labels, value] : series)
    text += fmt::format("memwhy_{}{} {}\n", name,
                        labels.empty() ? "" : fmt::format("{{{}}}", labels), value);
  return text;
}

Series single(std::optional<double> value) { return value ? Series{{"", *value}} : Series{}; }

std::string host_metrics(const Evidence& evidence, const Diagnosis& diagnosis, const Period& now) {
  Series parts;
  for (size_t part = 0; part < kPartNames.size(); ++part)
    parts[label("part", kPartNames[part])] = static_cast<double>(ledger_of(now).parts[part]);
  Series verdicts;
  for (const Verdict one :
       {Verdict::kGrowing, Verdict::kRetained, Verdict::kSteady, Verdict::kTooShort})
    verdicts[label("verdict", name_of(one))] = one == diagnosis.verdict ? 1 : 0;
  const Run& run = evidence.run;
  return gauge("memory_bytes", "The job's resident memory, by part of the ledger.", parts) +
         gauge("limit_bytes", "The lowest limit on the job's memory.", single(run.memory_limit)) +
         gauge("time_to_limit_seconds", "Until the limit is reached. Absent unless memory grows.",
               single(diagnosis.time_to_limit)) +
         gauge("verdict", "1 for the diagnosis so far, and 0 for the others.", verdicts) +
         gauge("last_reading_timestamp_seconds", "When these figures were measured.",
               single(static_cast<double>(run.started_unix) + evidence.duration()));
}

std::string finding_metrics(const Diagnosis& diagnosis) {
  Series sizes;
  Series rates;
  for (const Finding& finding : diagnosis.findings) {
    if (sizes.size() == kMostFindings) break;
    const std::string labels =
        fmt::format("{},{},{},{}", label("id", id_of(finding)),
                    label("cause", finding.explanation.cause.name()),
                    label("site", finding.site ? place_text(*finding.site) : ""),
                    label("holder", finding.holder.value_or("")));
    sizes[labels] += static_cast<double>(finding.bytes);
    rates[labels] += finding.per_second;
  }
  return gauge("finding_bytes", "The size of a finding.", sizes) +
         gauge("finding_growth_bytes_per_second", "How fast a finding grows.", rates);
}

std::string device_metrics(const Diagnosis& diagnosis, const Period& now) {
  Series parts;
  for (const DeviceAccount& account : now.devices) {
    if (account.device > kMostDevices) continue;
    const std::string device = label("device", device_name(account.device)) + ',';
    parts[device + label("part", "live")] += static_cast<double>(account.live);
    parts[device + label("part", "cached")] += static_cast<double>(account.cached);
    parts[device + label("part", "other")] += static_cast<double>(account.other);
  }
  Series times;
  for (const DeviceUse& use : diagnosis.devices) {
    if (!use.time_to_full || use.member.device > kMostDevices) continue;
    double& time = times.emplace(label("device", device_name(use.member.device)), *use.time_to_full)
                       .first->second;
    time = std::min(time, *use.time_to_full);
  }
  return gauge("device_memory_bytes", "The job's memory on a GPU, by part.", parts) +
         gauge("device_time_to_full_seconds", "Until a GPU is full. Absent unless it fills.",
               times);
}

}  // namespace

std::string metrics_report(const Evidence& evidence, const Diagnosis& diagnosis) {
  const Period now =
      evidence.periods.empty() ? Period{} : evidence.periods[latest_period(evidence)];
  return host_metrics(evidence, diagnosis, now) + finding_metrics(diagnosis) +
         device_metrics(diagnosis, now);
}

}  // namespace memwhy
