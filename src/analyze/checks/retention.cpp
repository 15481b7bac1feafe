// Memory that the job has freed and the allocator keeps resident.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/checks/heap_forecast.h"
#include "analyze/frameworks/framework.h"
#include "analyze/growth/teardown.h"

namespace memwhy {
namespace {

constexpr Bytes kMaterialRetention = 64 * kMiB;
constexpr Bytes kLargestPin = 64 * kKiB;
constexpr double kTeardownShare = 0.03;

Bytes in_use(const Account& account) {
  return account.ledger[Part::kLive] + account.ledger[Part::kPythonArenas];
}

Bytes live_blocks(const Account& account) { return account.ledger[Part::kLive]; }

Bytes whole_heap(const Account& account) {
  return live_blocks(account) + account.ledger[Part::kRetained];
}

// Retention that lasted from one reading to the next, before the process began to shut down, and
// whose pages were still in the heap a little later. Our heap returns idle pages within a second.
// glibc has no timer, so what it keeps through a pause between two epochs does count.
Series lasting_retention(const History& history, ProcessId process) {
  const bool has_timer = (history.evidence.processes[process].flags &
                          (protocol::kOnOurHeap | protocol::kOtherAllocator)) != 0;
  const Series used = history.series_of(process, in_use);
  const Series heap = history.series_of(process, whole_heap);
  Series retained = history.series_of(
      process, [](const Account& account) { return account.ledger[Part::kRetained]; });
  retained.resize(before_teardown(used, history.criteria_for(process), kTeardownShare).size());
  if (history.evidence.is_window && !retained.empty() && retained.front().end == 0) {
    const Bytes before = retained.front().high;
    for (Window& window : retained) window.high = std::max<Bytes>(0, window.high - before);
  }
  for (size_t at = retained.size(); at-- > 0;) {
    const auto is_soon = [&](size_t later) {
      return has_timer ? heap[later - 1].end < heap[at].end + 1
                       : heap[later].end < heap[at].end + 0.5;
    };
    Bytes given_back = 0;
    for (size_t later = at + 1; later < retained.size() && is_soon(later); ++later)
      given_back = std::max(given_back, heap[at].high - heap[later].high);
    retained[at].high =
        at == 0 ? 0 : std::clamp<Bytes>(retained[at].high - given_back, 0, retained[at - 1].high);
  }
  return retained;
}

// Retention swings against live memory, so its trend shows best in what the heap has beyond the
// most that was ever live.
double climb_of(const History& history, ProcessId process) {
  const Series live = history.series_after_imports(process, live_blocks);
  Series excess = history.series_after_imports(process, whole_heap);
  Bytes most_live = 0;
  for (size_t at = 0; at < excess.size(); ++at) {
    most_live = std::max(most_live, live[at].high);
    const auto beyond = [most_live](Bytes heap) { return std::max<Bytes>(0, heap - most_live); };
    excess[at] = {excess[at].end, beyond(excess[at].low), beyond(excess[at].high)};
  }
  GrowthCriteria criteria = history.criteria_for(process);
  criteria.smallest = kMaterial;
  const auto climb = find_growth(excess, criteria);
  return climb && !history.is_passing(process) ? climb->per_second : 0;
}

// When the heap began to outgrow what was live at the `top` of retention.
size_t start_of_build_up(const History& history, ProcessId process, const Window& top) {
  const Series heap = history.series_of(process, whole_heap);
  const Bytes at_top = std::ranges::lower_bound(heap, top.end, {}, &Window::end)->high;
  const auto first = std::ranges::find_if(
      heap, [&](const Window& window) { return window.high >= at_top - top.high / 10 * 9; });
  return history.period_at(first->end);
}

// The line that left most small blocks behind, at several times, while retention built up.
const Track* find_pin(const History& history, ProcessId process, const Window& top) {
  const size_t period = history.period_at(top.end);
  const size_t since = std::max(period / 2, start_of_build_up(history, process, top));
  struct SmallBlocks {
    int additions = 0;
    Bytes bytes = 0;
    const Track* largest = nullptr;
  };
  std::map<uint32_t, SmallBlocks> by_site;
  for (const Track& track : history.tracks()) {
    if (track.process != process || track.kind != BlockKind::kMalloc || track.is_import) continue;
    const Usage kept = track.after(period);
    if (kept.blocks == 0 || kept.reserved / kept.blocks > 2 * kLargestPin) continue;
    SmallBlocks& blocks = by_site[history.sites.site(track.stack)];
    Bytes floor = kept.last;
    for (auto change = track.changes.rbegin(); change != track.changes.rend(); ++change) {
      if (change->period > period || change->usage->low >= floor) continue;
      floor = change->usage->low;
      if (change->period > since && change->period + 2 < period) ++blocks.additions;
    }
    blocks.bytes += kept.last;
    if (blocks.largest == nullptr || kept.last > blocks.largest->after(period).last)
      blocks.largest = &track;
  }
  const SmallBlocks* best = nullptr;
  for (const auto& [site, blocks] : by_site) {
    if (blocks.additions >= 3 && (best == nullptr || blocks.bytes > best->bytes)) best = &blocks;
  }
  return best != nullptr ? best->largest : nullptr;
}

// Less is within the error of a forecast.
bool is_much_lower(Bytes after, Bytes before) { return after < before / 100 * 85; }

// More of what malloc keeps was once live than was lost to fragmentation.
bool is_sized_by_peak(const HeapForecast& forecast) {
  const auto& [now, lean] = forecast;
  return lean.peak - lean.between_steps >= now.peak - lean.peak;
}

std::string which_heap(const HeapForecast& forecast, const std::string& command) {
  const auto& [now, lean] = forecast;
  const bool lowers_peak = is_much_lower(lean.peak, now.peak);
  const std::string peak = lowers_peak ? fmt::format("a peak of about {} in place of {}",
                                                     size_text(lean.peak), size_text(now.peak))
                                       : fmt::format("a peak of about {}, against {} now",
                                                     size_text(lean.peak), size_text(now.peak));
  if (!lowers_peak && !is_much_lower(lean.between_steps, now.between_steps)) {
    return fmt::format(
        "{}Another malloc would not help much: with its libraries, the job would still take {} at "
        "its peak and {} between "
        "steps.",
        is_sized_by_peak(forecast) ? "" : "Nothing, if the job fits. ", size_text(lean.peak),
        size_text(lean.between_steps));
  }
  if (is_sized_by_peak(forecast) || !lowers_peak) {
    return fmt::format(
        "To get the freed memory back between steps, with no code change: `memwhy exec --heap lean "
        "-- {}`. "
        "Expect about {} there, and {}. "
        "The default, `--heap steady`, is faster, but stays at that peak while the job is busy.",
        command, size_text(lean.between_steps), peak);
  }
  return fmt::format(
      "Run it on memwhy's heap, with no code change: `memwhy exec -- {}`. Expect {}.{}", command,
      peak,
      is_much_lower(lean.between_steps, lean.peak)
          ? fmt::format(" RSS stays there while the job is busy. With `--heap lean`, which is "
                        "slower, it falls to about {} between steps.",
                        size_text(lean.between_steps))
          : "");
}

std::string advice_for(const Process& process, const Run& run,
                       const std::optional<HeapForecast>& forecast) {
  std::string command = run.command;
  for (const Framework* framework : frameworks())
    command = framework->launcher_of(run.command).value_or(command);
  const std::string setting =
      (process.flags & protocol::kOtherAllocator) == 0
          ? ""
          : " make the allocator give pages back sooner, which costs some speed: "
            "MALLOC_CONF=dirty_decay_ms:0 for jemalloc, TCMALLOC_AGGRESSIVE_DECOMMIT=true for "
            "tcmalloc.";
  if ((process.flags & protocol::kOnOurHeap) == 0) {
    if (forecast) return which_heap(*forecast, command) + (setting.empty() ? "" : " Or" + setting);
    return fmt::format("Run it on memwhy's heap, with no code change: `memwhy exec -- {}`.{}",
                       command, setting.empty() ? "" : " Or" + setting);
  }
  if (!setting.empty()) return "It lies among small blocks, so" + setting;
  return "It lies among small blocks. memwhy's heap gives back only whole pages there, and only "
         "now and then. Do the work that makes them in a child process, or keep fewer of them.";
}

}  // namespace

void check_retention(const History& history, Findings& findings, Dismissals& dismissed) {
  std::map<Seconds, Bytes> tree;
  std::map<ProcessId, Window> highest;
  for (const ProcessId process : history.measured()) {
    for (const Window& window : lasting_retention(history, process)) {
      tree[window.end] += window.high;
      if (window.high > highest[process].high) highest[process] = window;
    }
  }
  Finding finding;
  for (const auto& [time, bytes] : tree) finding.bytes = std::max(finding.bytes, bytes);
  if (!finding.reasons.detection.at_least("most that was kept for a while", Unit::kBytes,
                                          finding.bytes, 2 * kMaterial)) {
    dismissed.push_back({"freed memory that malloc keeps", finding.reasons.detection});
    return;
  }

  const auto& [worst, worst_window] =
      *std::ranges::max_element(highest, {}, [](const auto& entry) { return entry.second.high; });
  for (const auto& [process, window] : highest) {
    if (window.high < worst_window.high / 10) continue;
    finding.pids.insert(history.evidence.processes[process].pid);
    finding.per_second += climb_of(history, process);
  }
  Conditions& severity = finding.reasons.severity;
  finding.is_problem = severity.at_least("size", Unit::kBytes, finding.bytes, kMaterialRetention) &&
                       (severity.above("its climb", Unit::kBytesPerSecond, finding.per_second, 0) ||
                        severity.at_least("or its size, against a tenth of the peak", Unit::kBytes,
                                          finding.bytes, history.highest_ledger().total() / 10.0));

  std::string evidence = "The job freed this memory, but malloc kept its pages.";
  const std::optional<HeapForecast> forecast = forecast_heap(history, tree.rbegin()->first);
  std::string advice =
      advice_for(history.evidence.processes[worst], history.evidence.run, forecast);
  const auto garbage = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.explanation.cause == cause::kAwaitingGc && other.bytes >= finding.bytes / 2;
  });
  if (garbage != findings.end()) {
    evidence += " Garbage that waits for the collector enlarges the heap, whichever malloc it has.";
    advice = "Cure that garbage first. " + garbage->explanation.advice;
  } else {
    finding.is_sized_by_peak = forecast && is_sized_by_peak(*forecast);
    Remark pins;
    if (const Track* pin = find_pin(history, worst, worst_window)) {
      locate(finding, history, *pin);
      evidence +=
          " Meanwhile this line left small, long-lived blocks, which pin freed ones around them.";
      pins.advice =
          " It also helps to write the small results into one buffer, allocated beforehand.";
    }
    for (const Framework* framework : frameworks())
      pins = framework->on_retention(history, worst).value_or(pins);
    evidence += pins.evidence;
    advice += pins.advice;
  }
  finding.explanation = {cause::kRetention, Variant("malloc"), "freed but kept by malloc", evidence,
                         advice};
  findings.push_back(finding);
}

}  // namespace memwhy
