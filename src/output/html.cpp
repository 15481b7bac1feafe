#include "output/html.h"

#include <nlohmann/json.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyze/holder_tree.h"
#include "analyze/sites.h"
#include "output/flame.h"
#include "output/gist.h"
#include "output/packages.h"
#include "output/peaks.h"
#include "output/processes.h"
#include "output/sentences.h"
#include "output/text.h"
#include "page_template.h"

namespace memwhy {
namespace {

using Json = nlohmann::json;

// They bound the page's size, whatever the job.
constexpr size_t kMostEntries = 30;
constexpr size_t kMostProcesses = 300;
constexpr size_t kLongestName = 120;
constexpr size_t kLongestText = 2000;

std::string shown(std::string_view text, size_t longest = kLongestName) {
  return printable(text.substr(0, longest)) + (text.size() > longest ? "…" : "");
}

Json source_around(const Frame& site, const Run& run) {
  Json lines = Json::array();
  if (site.cell) {
    lines.push_back({{"number", site.line}, {"text", shown(site.source, 200)}, {"blamed", true}});
    return lines;
  }
  for (int line = std::max(1, site.line - 2); line <= std::min(site.line, 1 << 24) + 2; ++line) {
    if (const auto text = indented_source_line(site.file, line, run.started_unix))
      lines.push_back(
          {{"number", line}, {"text", shown(*text, 200)}, {"blamed", line == site.line}});
  }
  return lines;
}

Json entries_of(const std::vector<Finding>& findings, const Diagnosis& diagnosis, const Run& run) {
  Json entries = Json::array();
  for (const Finding& finding :
       std::span(findings).first(std::min(findings.size(), kMostEntries))) {
    Json stack = Json::array();
    for (const Frame& frame :
         std::span(finding.stack).first(std::min<size_t>(finding.stack.size(), 60)))
      stack.push_back(shown(place_of(frame)));
    entries.push_back(
        {{"heading", shown(heading_of(finding), kLongestText)},
         {"cause", finding.explanation.cause.name()},
         {"verb", verb_for_site(finding)},
         {"place", finding.site ? shown(place_of(*finding.site)) : ""},
         {"source", finding.site ? source_around(*finding.site, run) : Json::array()},
         {"holder", shown(finding.holder.value_or(""), kLongestText)},
         {"detail", shown(finding.holder_detail, kLongestText)},
         {"members",
          diagnosis.processes > 1 ? shown(members_of(finding, diagnosis), kLongestText) : ""},
         {"package", shown(culprit_text(finding), kLongestText)},
         {"see", finding.explanation.known != nullptr ? finding.explanation.known->source : ""},
         {"bugReport", shown(bug_report(finding), kLongestText)},
         {"why", shown(finding.explanation.evidence, kLongestText)},
         {"fix", shown(finding.explanation.advice, kLongestText)},
         {"stack", stack}});
  }
  return entries;
}

Json peaks_of(const Diagnosis& diagnosis, const Run& run) {
  Json peaks = Json::array();
  for (const Peak* peak : peaks_to_show(diagnosis)) {
    Json rows = Json::array();
    for (const auto& [role, bytes, owners] : rows_of(*peak))
      rows.push_back({{"role", role}, {"bytes", bytes}, {"owners", shown(owners, kLongestText)}});
    Json remedies = Json::array();
    for (const Remedy& remedy : peak->remedies)
      remedies.push_back(shown(remedy.text, kLongestText));
    peaks.push_back(
        {{"heading", heading_of(*peak)},
         {"bytes", peak->bytes},
         {"ranOut", peak->ran_out},
         {"source", peak->last_line ? source_around(*peak->last_line, run) : Json::array()},
         {"rows", rows},
         {"remedies", remedies}});
  }
  return peaks;
}

Seconds rounded(Seconds time) { return std::round(time * 100) / 100; }

// What differs from the host's timeline. Null if the job used no GPU.
Json gpu_timeline_of(const Timeline& timeline, const Diagnosis& diagnosis) {
  if (diagnosis.devices.empty()) return {};
  Json points = Json::array();
  Bytes capacity = 0;
  for (const auto& [time, ledger, gpu] : timeline.points) {
    points.push_back({rounded(time), gpu.live, gpu.cached, gpu.other});
    capacity = std::max(capacity, gpu.capacity);
  }
  const bool has_trouble =
      diagnosis.peak.device != kHost ||
      (!diagnosis.findings.empty() && !diagnosis.findings.front().devices.empty());
  return {{"parts", {"live", "cached by PyTorch", "other"}},
          {"points", points},
          {"limit", capacity},
          {"forecast", nullptr},
          {"comesFirst", has_trouble}};
}

Json timeline_of(const Timeline& timeline, const Evidence& evidence, const Diagnosis& diagnosis) {
  Json points = Json::array();
  for (const auto& [time, ledger, gpu] : timeline.points) {
    Json& point = points.emplace_back(Json::array({rounded(time)}));
    for (const Bytes part : ledger.parts) point.push_back(part);
  }
  Json parts = Json::array();
  for (size_t part = 0; part < kPartNames.size(); ++part)
    parts.push_back(label_of(static_cast<Part>(part)));
  Json phases = Json::array();
  for (const auto& [name, spans] : timeline.phases) {
    Json& phase = phases.emplace_back(Json{{"name", shown(name)}, {"spans", Json::array()}});
    for (const auto& [begin, end] : spans) phase["spans"].push_back({rounded(begin), rounded(end)});
  }
  const bool goes_on = diagnosis.time_to_limit && diagnosis.nodes.empty() &&
                       evidence.later_attempts.empty() && wants_countdown(evidence.run);
  return {{"parts", parts},
          {"points", points},
          {"phases", phases},
          {"starts", timeline.starts},
          {"limit", evidence.run.memory_limit},
          {"forecast", goes_on ? Json{{"from", diagnosis.ledger.without_files()},
                                      {"rate", diagnosis.per_second},
                                      {"seconds", *diagnosis.time_to_limit}}
                               : Json()}};
}

Json processes_of(const Evidence& evidence) {
  std::map<ProcessId, Bytes> peaks;
  for (const Period& period : evidence.periods) {
    for (const Account& account : period.accounts)
      peaks[account.process] = std::max(peaks[account.process], account.ledger.total());
  }
  std::vector<std::pair<ProcessId, Bytes>> largest(peaks.begin(), peaks.end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& entry) { return entry.second; });
  largest.resize(std::min(largest.size(), kMostProcesses));
  std::ranges::sort(largest);
  Json rows = Json::array();
  for (const auto& [id, peak] : largest) {
    const Process& process = evidence.processes[id];
    rows.push_back({{"id", id},
                    {"parent", process.parent ? Json(*process.parent) : Json()},
                    {"name", shown(name_of(process))},
                    {"pid", process.pid},
                    {"peak", peak},
                    {"began", process.started},
                    {"ended", process.ended.value_or(evidence.duration())},
                    {"remark", process.killed_for_memory ? "killed by the OOM killer"
                               : process.probed || evidence.run.from_outside ? ""
                                                                             : "not fully seen"}});
  }
  return {{"rows", rows}, {"omitted", peaks.size() - largest.size()}};
}

Json flame_of(const Evidence& evidence, const StackSizes& sizes) {
  // Under Python, a native library outside site-packages is likelier conda's than the user's.
  const bool is_managed = std::ranges::any_of(
      evidence.frames, [](const Frame& frame) { return frame.language != Language::kNative; });
  const auto is_own = [&](const Frame& frame) {
    const bool is_runtime = is_managed && frame.language == Language::kNative && frame.file.empty();
    return is_users_code(frame) && !is_runtime;
  };
  Json nodes = Json::array();
  for (const auto& [caller, frame, bytes] : flame_graph(evidence, sizes)) {
    nodes.push_back({caller, bytes, frame != nullptr ? shown(place_of(*frame)) : "all",
                     frame == nullptr || is_own(*frame)});
  }
  return nodes;
}

// In the same form as a flame graph of stacks.
Json flame_of_holders(const Evidence& evidence) {
  Json nodes = Json::array();
  const Search* census = largest_census(evidence);
  if (census == nullptr) return nodes;
  for (const HolderNode& node : holder_tree(*census)) {
    std::string name =
        node.name + (node.shared_with.empty() ? "" : ", shared with " + node.shared_with);
    if (nodes.empty()) {
      name = fmt::format("pid {} after {}", evidence.processes[census->process].pid,
                         duration_text(census->time));
    }
    nodes.push_back({node.parent, node.bytes, shown(name), true});
  }
  return nodes;
}

// Inside a script element, only "<" could end the data early.
std::string embedded(const Json& data) {
  std::string text;
  for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    text += letter == '<' ? "\\u003c" : std::string(1, letter);
  }
  return text;
}

}  // namespace

std::string html_report(const Evidence& evidence, const Diagnosis& diagnosis,
                        const Timeline& timeline) {
  const auto [before, word, after] = conclusion_of(evidence, diagnosis);
  Json remarks = Json::array();
  for (const auto& sentences :
       {gist_of(evidence, diagnosis), ending_of(evidence, diagnosis), node_lines(diagnosis),
        device_lines(diagnosis), rank_remarks(diagnosis), caveats_of(evidence, diagnosis)}) {
    for (const std::string& sentence : sentences) remarks.push_back(shown(sentence, kLongestText));
  }
  if (!diagnosis.nodes.empty())
    remarks.push_back(
        shown("The charts and the processes are of the worst node, " + evidence.run.host + '.',
              kLongestText));
  const Json data{{"verdict", name_of(diagnosis.verdict)},
                  {"conclusion", Json::array({before, word, after})},
                  {"remarks", remarks},
                  {"command", shown(evidence.run.command, kLongestText)},
                  {"host", shown(evidence.run.host)},
                  {"started", evidence.run.started_unix},
                  {"findings", entries_of(diagnosis.findings, diagnosis, evidence.run)},
                  {"notes", entries_of(diagnosis.notes, diagnosis, evidence.run)},
                  {"peaks", peaks_of(diagnosis, evidence.run)},
                  {"ranOut", diagnosis.peak.ran_out},
                  {"timeline", timeline_of(timeline, evidence, diagnosis)},
                  {"gpuTimeline", gpu_timeline_of(timeline, diagnosis)},
                  {"processes", processes_of(evidence)},
                  {"growth", flame_of(evidence, growth_by_stack(diagnosis))},
                  {"peak", flame_of(evidence, sizes_at_peak(evidence))},
                  {"holders", flame_of_holders(evidence)}};
  constexpr std::string_view kSlot = "{{data}}";
  std::string page = kPageTemplate;
  return page.replace(page.find(kSlot), kSlot.size(), embedded(data));
}

}  // namespace memwhy
