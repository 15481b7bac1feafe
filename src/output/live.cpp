#include "output/live.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "analyze/diagnose.h"
#include "analyze/recent.h"
#include "model/thinning.h"
#include "model/window.h"
#include "output/processes.h"
#include "output/sentences.h"
#include "output/sparkline.h"
#include "output/text.h"

namespace memwhy {
namespace {

using Style = LiveLine::Style;
using SizeIn = std::function<Bytes(const Period&)>;

constexpr size_t kLabelWidth = 26;
constexpr double kLeastRate = 16 * kKiB;  // Below it, a change is only the noise of sampling.

struct Row {
  RecentSize trend;
  std::string name;
};

struct Table {
  std::string heading;
  std::vector<Row> rows;
  size_t shown = 0;
};

bool is_growing(const Row& row) { return row.trend.per_second >= kLeastRate; }

std::string figures(RecentSize trend) {
  const std::string rate = std::abs(trend.per_second) < kLeastRate
                               ? ""
                               : fmt::format("{}{}", trend.per_second > 0 ? '+' : '-',
                                             rate_text(std::abs(trend.per_second)));
  return fmt::format("{:>9} {:>13}  ", size_text(trend.bytes), rate);
}

// The fastest and the largest take turns, so that both are there however few rows fit.
std::vector<Row> fastest_and_largest(std::vector<Row> rows) {
  constexpr size_t kMostRows = 200;
  std::vector<Row> ordered;
  while (!rows.empty() && ordered.size() < kMostRows) {
    auto next =
        std::ranges::max_element(rows, {}, [](const Row& row) { return row.trend.per_second; });
    if (ordered.size() % 2 == 1 || !is_growing(*next))
      next = std::ranges::max_element(rows, {}, [](const Row& row) { return row.trend.bytes; });
    ordered.push_back(std::move(*next));
    rows.erase(next);
  }
  return ordered;
}

std::string name_of(const Evidence& evidence, Scope scope) {
  if (!scope.process) return evidence.run.command;
  const Process& process = evidence.processes[*scope.process];
  const std::string name = fmt::format("{} (pid {})", name_of(process), process.pid);
  return scope.device == kHost ? name : device_name(scope.device) + " of " + name;
}

DeviceAccount on_device(const Period& period, Scope scope) {
  for (const DeviceAccount& account : period.devices) {
    if (Scope{account.process, account.device} == scope) return account;
  }
  return {};
}

Bytes size_of(const Period& period, Scope scope) {
  if (scope.device != kHost) return on_device(period, scope).total();
  if (!scope.process) return ledger_of(period).total();
  const auto account = std::ranges::find(period.accounts, *scope.process, &Account::process);
  return account != period.accounts.end() ? account->ledger.total() : 0;
}

class View {
 public:
  View(const Evidence& evidence, Scope scope, size_t width)
      : evidence_(evidence),
        history_(evidence),
        diagnosis_(diagnose(evidence)),
        scope_(scope),
        width_(width) {
    if (scope.process) diagnosis_.time_to_limit.reset();  // The limit is the whole job's.
  }

  std::vector<LiveLine> draw(size_t height) && {
    headline();
    if (evidence_.periods.empty()) return std::move(screen_);
    std::vector<Table> tables{ledger(), members(), lines(), holders()};
    std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
    size_t used = screen_.size() + 2 * tables.size();
    for (size_t round = 0; round < height; ++round) {
      for (Table& table : tables) {
        if (table.shown < table.rows.size() && used++ < height) ++table.shown;
      }
    }
    for (const auto& [heading, rows, shown] : tables) {
      screen_.emplace_back();
      screen_.push_back(
          {fmt::format("{:>9} {:>13}  {}", "SIZE", "GROWTH", heading), Style::kHeading});
      for (const Row& row : std::span(rows).first(shown))
        screen_.push_back({figures(row.trend) + printable(row.name)});
    }
    return std::move(screen_);
  }

 private:
  [[nodiscard]] RecentSize trend_of(const SizeIn& size) const {
    return recent_size(history_, [&](size_t at) { return size(evidence_.periods[at]); });
  }

  [[nodiscard]] bool is_in_scope(bool is_on_that_device) const {
    return scope_.device == kHost || is_on_that_device;
  }

  void headline() {
    const Run& run = evidence_.run;
    const std::string state = run.exit ? exit_of(run.exit) + " after" : "recorded for";
    screen_.push_back(
        {printable(fmt::format("{} {}, limit {}: {}", state, duration_text(evidence_.duration()),
                               size_text(run.memory_limit), name_of(evidence_, scope_))),
         Style::kHeading});
    const auto [before, word, after] = conclusion_of(evidence_, diagnosis_);
    const bool is_early = diagnosis_.verdict == Verdict::kTooShort && !run.exit;
    const bool is_bad = !diagnosis_.findings.empty() || diagnosis_.peak.ran_out;
    std::istringstream text(
        wrap(is_early ? "it is too early to judge." : printable(before + word + after), 0, width_));
    for (std::string line; std::getline(text, line);)
      screen_.push_back({line, is_bad ? Style::kAlarm : Style::kPlain});
  }

  [[nodiscard]] Table ledger() const {
    std::vector<std::pair<std::string_view, SizeIn>> parts{
        {"total", [this](const Period& period) { return size_of(period, scope_); }}};
    if (scope_.device == kHost) {
      for (size_t part = 0; part < kPartNames.size(); ++part) {
        parts.emplace_back(label_of(static_cast<Part>(part)),
                           [part](const Period& period) { return ledger_of(period).parts[part]; });
      }
    } else {
      for (const auto& [label, part] : {std::pair("live", &DeviceAccount::live),
                                        std::pair("cached by PyTorch", &DeviceAccount::cached),
                                        std::pair("other", &DeviceAccount::other)}) {
        parts.emplace_back(label, [this, part = part](const Period& period) {
          return on_device(period, scope_).*part;
        });
      }
    }
    Bytes highest = 0;
    for (const Period& period : evidence_.periods)
      highest = std::max(highest, size_of(period, scope_));
    const size_t taken = figures({}).size() + kLabelWidth;
    const size_t bars = std::max(width_, taken + 8) - taken - 1;
    Table table{fmt::format("{:<{}}OVER THE WHOLE RUN", "PART", kLabelWidth)};
    for (const auto& [label, size] : parts) {
      const RecentSize trend = trend_of(size);
      if (!table.rows.empty() && trend.bytes < std::max(kMiB, highest / 100)) continue;
      table.rows.push_back({trend, fmt::format("{:<{}}{}", label, kLabelWidth,
                                               sparkline(evidence_, bars, highest, size))});
    }
    std::ranges::stable_sort(table.rows, std::greater(),
                             [](const Row& row) { return row.trend.bytes; });
    return table;
  }

  [[nodiscard]] Table members() const {
    if (scope_.process) return {};
    std::vector<Row> rows;
    for (const Scope scope : scopes_of(evidence_)) {
      if (!scope.process) continue;
      rows.push_back({trend_of([scope](const Period& period) { return size_of(period, scope); }),
                      name_of(evidence_, scope)});
    }
    return {diagnosis_.devices.empty() ? "PROCESS" : "PROCESS OR GPU", fastest_and_largest(rows)};
  }

  [[nodiscard]] Table lines() const {
    std::vector<Row> rows;
    for (const RecentLine& line : recent_lines(history_)) {
      if (!is_in_scope(line.device == scope_.device) || line.bytes < kMiB) continue;
      const char* note = line.is_import ? " (an import)" : "";
      rows.push_back({line, place_of(*line.site) + note +
                                (line.device == kHost ? "" : " on " + device_name(line.device))});
    }
    return {"LINE", fastest_and_largest(rows)};
  }

  // Only a search knows holders, and it looks at what grows and at the peak.
  [[nodiscard]] Table holders() const {
    std::vector<Row> rows;
    std::set<std::string> named;
    for (const Findings* findings : {&diagnosis_.findings, &diagnosis_.notes}) {
      for (const Finding& one : *findings) {
        if (one.holder && is_in_scope(one.devices.contains(scope_.device)) &&
            named.insert(*one.holder).second) {
          rows.push_back({{one.bytes, one.per_second},
                          fmt::format("{}{} (cause: {})", *one.holder, devices_of(one),
                                      one.explanation.cause.name())});
        }
      }
    }
    std::vector<const Peak*> peaks{&diagnosis_.peak};
    for (const DeviceUse& use : diagnosis_.devices) peaks.push_back(&use.peak);
    for (const Peak* peak : peaks) {
      for (const auto& [holder, bytes] : peak->holders) {
        if (is_in_scope(peak->device == scope_.device) && bytes >= kMiB &&
            named.insert(holder).second)
          rows.push_back({{bytes}, holder + " (at the peak)"});
      }
    }
    return {"HOLDER", fastest_and_largest(rows)};
  }

  const Evidence& evidence_;
  const History history_;
  Diagnosis diagnosis_;
  Scope scope_;
  size_t width_;
  std::vector<LiveLine> screen_;
};

}  // namespace

std::vector<Scope> scopes_of(const Evidence& evidence) {
  std::vector<Scope> scopes(1);
  if (evidence.periods.empty()) return scopes;
  const Period& latest = evidence.periods[latest_period(evidence)];
  for (const Account& account : latest.accounts) scopes.push_back({account.process});
  for (const DeviceAccount& account : latest.devices)
    scopes.push_back({account.process, account.device});
  return scopes;
}

std::vector<LiveLine> live_view(const Evidence& evidence, Scope scope, size_t width,
                                size_t height) {
  if (!scope.process) return View(evidence, scope, width).draw(height);
  const Evidence own = only_of(evidence, *scope.process);
  return View(own, scope, width).draw(height);
}

}  // namespace memwhy
