#include "output/json.h"

#include <nlohmann/json.hpp>

#include <array>
#include <cmath>

#include "analyze/identity.h"
#include "analyze/known_faults.h"
#include "model/thinning.h"
#include "output/packages.h"
#include "output/processes.h"
#include "output/sentences.h"

namespace memwhy {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json to_json(const Frame& frame) {
  Json json{{"function", frame.function},
            {"file", frame.file.empty() ? Json() : Json(frame.file)},
            {"line", frame.line == 0 ? Json() : Json(frame.line)}};
  if (!frame.library.empty()) json["library"] = frame.library;
  if (frame.cell) {
    json["cell"] = *frame.cell;
    json["source"] = frame.source;
  }
  if (frame.borrowed) json["inferred"] = true;
  return json;
}

Json to_json(const Member& member) {
  return {{"host", member.host},
          {"pid", member.process.pid},
          {"name", name_of(member.process)},
          {"rank", or_null(member.process.rank)},
          {"device", member.device == kHost ? Json() : Json(device_name(member.device))}};
}

Json package_of(const Finding& finding) {
  if (!finding.culprit) return {};
  const auto text = [](const std::string& one) { return one.empty() ? Json() : Json(one); };
  const Culprit& culprit = *finding.culprit;
  const KnownFault* known = finding.explanation.known;
  return {{"name", culprit.package.name},
          {"version", text(culprit.package.version)},
          {"function", text(culprit.function)},
          {"known_fault", known != nullptr ? Json(known->name) : Json()},
          {"source", known != nullptr ? Json(known->source) : Json()},
          {"bug_report", text(bug_report(finding))}};
}

Json to_json(const Finding& finding) {
  Json stack = Json::array();
  for (const Frame& frame : finding.stack) stack.push_back(to_json(frame));
  const std::optional<Jumps>& jumps = finding.jumps;
  Json members = Json::array();
  std::set<int> ranks;
  for (const Member& member : finding.members) {
    members.emplace_back(to_json(member))["bytes"] = member.bytes > 0 ? Json(member.bytes) : Json();
    if (member.process.rank) ranks.insert(*member.process.rank);
  }
  Json devices = Json::array();
  for (const DeviceId device : finding.devices) devices.push_back(device_name(device));
  return {{"id", id_of(finding)},
          {"cause", finding.explanation.cause.name()},
          {"bytes", finding.bytes},
          {"bytes_per_second", std::llround(std::ceil(finding.per_second))},
          {"steps", jumps ? Json{{"bytes", jumps->size}, {"seconds", jumps->period}} : Json()},
          {"per", finding.pace ? Json{{"name", finding.pace->name}, {"bytes", finding.pace->bytes}}
                               : Json()},
          {"pids", finding.pids},
          {"ranks", ranks},
          {"processes", members},
          {"devices", devices},
          {"live_tensors", or_null(finding.tensors)},
          {"site", finding.site ? to_json(*finding.site) : Json()},
          {"operations", finding.operations},
          {"holder", or_null(finding.holder)},
          {"holder_detail", finding.holder ? Json(finding.holder_detail) : Json()},
          {"shared_with", or_null(finding.shared_with)},
          {"package", package_of(finding)},
          {"certainty", finding.is_shown() ? "shown" : "likely"},
          {"evidence", finding.explanation.evidence},
          {"advice", finding.explanation.advice},
          {"stack", stack}};
}

Json to_json(const LineBytes& line) {
  return {{"site", line.site ? to_json(*line.site) : Json()}, {"bytes", line.bytes}};
}

Json to_json(const Peak& peak) {
  const auto rows = [](const char* key, const std::vector<NamedBytes>& named) {
    Json all = Json::array();
    for (const auto& [name, bytes] : named) all.push_back({{key, name}, {"bytes", bytes}});
    return all;
  };
  Json roles;
  for (size_t role = 0; role < kRoleNames.size(); ++role)
    roles[std::string(kRoleNames[role])] = peak.roles[role];
  Json lines = Json::array();
  for (const LineBytes& line : peak.lines) lines.push_back(to_json(line));
  Json remedies = Json::array();
  for (const auto& [kind, text, estimate] : peak.remedies)
    remedies.push_back({{"kind", kind}, {"text", text}, {"estimate", or_null(estimate)}});
  return {{"bytes", peak.bytes},
          {"seconds", peak.time},
          {"device", peak.device == kHost ? Json() : Json(peak.device - 1)},
          {"roles", roles},
          {"lines", lines},
          {"holders", rows("holder", peak.holders)},
          {"modules", rows("module", peak.modules)},
          {"refused", peak.refused ? to_json(*peak.refused) : Json()},
          {"advice", peak.advice()},
          {"remedies", remedies}};
}

Json to_json(const Exit& exit) {
  return {{"code", or_null(exit.code)},
          {"signal", or_null(exit.signal)},
          {"out_of_memory", exit.out_of_memory}};
}

Json to_json(const Run& run) {
  constexpr std::array kStops = {"kernel", "limit", "restart", "refusal", "another"};
  const bool stopped = run.exit && run.exit->out_of_memory;
  return {{"exit", run.exit ? to_json(*run.exit) : Json()},
          {"stopped_by", stopped ? Json(kStops[static_cast<size_t>(run.exit->stop)]) : Json()}};
}

Json killed_in(const Evidence& evidence) {
  Json killed = Json::array();
  for (const Process& process : evidence.processes) {
    if (process.killed_for_memory)
      killed.push_back({{"pid", process.pid}, {"name", name_of(process)}});
  }
  return killed;
}

Json to_json(const Ledger& ledger) {
  Json parts;
  for (size_t part = 0; part < kPartNames.size(); ++part)
    parts[std::string(kPartNames[part])] = ledger.parts[part];
  return {{"total", ledger.total()}, {"parts", parts}};
}

Json to_json(const BlindSpot& spot) {
  return {{"pid", spot.pid}, {"name", spot.name}, {"reason", spot.reason}};
}

Json to_json(const DeviceUse& use) {
  const DeviceAccount& top = use.highest;
  Json json = to_json(use.member);
  json.update({{"total", top.total()},
               {"parts", {{"live", top.live}, {"cached", top.cached}, {"other", top.other}}},
               {"capacity", top.capacity > 0 ? Json(top.capacity) : Json()},
               {"seconds_to_full", or_null(use.time_to_full)},
               {"peak", to_json(use.peak)}});
  return json;
}

Json to_json(const Node& node) {
  return {{"recording", node.recording},
          {"host", node.run.host},
          {"ranks", node.ranks},
          {"verdict", name_of(node.verdict)},
          {"peak", node.peak},
          {"bytes_per_second", std::llround(node.per_second)},
          {"exit", to_json(node.run)["exit"]}};
}

Json ranks_of(const Diagnosis& diagnosis) {
  const std::optional<int> odd = odd_rank(diagnosis);
  Json ranks = Json::array();
  for (const auto& [rank, peak] : diagnosis.rank_peaks)
    ranks.push_back({{"rank", rank}, {"peak", peak}, {"differs", rank == odd}});
  return ranks;
}

template <typename Item>
Json to_json(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(to_json(item));
  return array;
}

Json warnings_of(const Diagnosis& diagnosis) {
  Json all = Json::array();
  for (const auto& [warning, holds, text] : diagnosis.warnings) {
    all.push_back({{"seconds", warning.time},
                   {"cause", warning.cause},
                   {"bytes", warning.bytes},
                   {"site", warning.site == Frame{} ? Json() : to_json(warning.site)},
                   {"holder", or_null(warning.holder)},
                   {"holds", holds},
                   {"outcome", holds ? Json() : Json(text)}});
  }
  return all;
}

}  // namespace

std::string json_report(const Evidence& evidence, const Diagnosis& diagnosis) {
  const Run& run = evidence.run;
  const Json report{
      {"format", kFormat},
      {"verdict", name_of(diagnosis.verdict)},
      {"exit", to_json(evidence.attempts().back())["exit"]},
      {"attempt", run.attempt + 1},
      {"attempts", to_json(evidence.attempts())},
      {"command", run.command},
      {"host", run.host},
      {"from_outside", run.from_outside},
      {"seconds", evidence.duration()},
      {"limit", run.memory_limit == 0 ? Json() : Json(run.memory_limit)},
      {"seconds_to_limit", or_null(diagnosis.time_to_limit)},
      {"processes",
       {{"count", diagnosis.processes},
        {"not_fully_seen", to_json(diagnosis.blind_spots)},
        {"killed_for_memory", killed_in(evidence)}}},
      {"sampling_interval", evidence.sampling_interval()},
      {"ledger", to_json(diagnosis.ledger)},
      {"peak", to_json(diagnosis.peak)},
      {"kernel_peak", diagnosis.kernel_peak == 0 ? Json() : Json(diagnosis.kernel_peak)},
      {"latest_ledger",
       to_json(evidence.periods.empty() ? Ledger() : ledger_of(evidence.periods.back()))},
      {"devices", to_json(diagnosis.devices)},
      {"ranks", ranks_of(diagnosis)},
      {"nodes", to_json(diagnosis.nodes)},
      {"findings", to_json(diagnosis.findings)},
      {"notes", to_json(diagnosis.notes)},
      {"warnings", warnings_of(diagnosis)}};
  // A file's name need not be valid UTF-8.
  return report.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace memwhy
