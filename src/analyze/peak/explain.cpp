#include "analyze/peak/explain.h"

#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"
#include "analyze/peak/advice.h"
#include "analyze/peak/ending.h"
#include "analyze/peak/pieces.h"
#include "model/thinning.h"

namespace memwhy {
namespace {

constexpr size_t kMostRows = 50;

// What is in use and in no sampled block.
Bytes unsampled(const Evidence& evidence, const Period& period) {
  Bytes bytes = 0;
  for (const Account& account : period.accounts) {
    bytes += account.ledger[Part::kManagedHeap];
    if (!evidence.processes[account.process].probed) bytes += account.ledger[Part::kUnexplained];
  }
  return bytes;
}

Bytes in_use(const Evidence& evidence, const Period& period) {
  const Ledger ledger = ledger_of(period);
  return ledger[Part::kLive] + ledger[Part::kPythonArenas] + ledger[Part::kOtherMappings] +
         ledger[Part::kShared] + unsampled(evidence, period);
}

size_t highest_period(const Evidence& evidence) {
  const auto level = [&](const Period& period) { return in_use(evidence, period); };
  return std::ranges::max_element(evidence.periods, {}, level) - evidence.periods.begin();
}

// Otherwise its peak is the doing of earlier code, such as another cell of a notebook.
bool has_raised_peak(const Evidence& window) {
  return in_use(window, window.periods[highest_period(window)]) >=
         in_use(window, window.periods.front()) + kMaterial;
}

template <typename Row, typename Key, typename Make>
std::vector<Row> largest_of(const std::map<Key, Bytes>& sums, Make make) {
  std::vector<std::pair<Key, Bytes>> ranked(sums.begin(), sums.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<Row> rows;
  for (const auto& [key, bytes] : ranked) {
    if (rows.size() < kMostRows && bytes > 0) rows.push_back({make(key), bytes});
  }
  return rows;
}

std::vector<NamedBytes> largest_of(const std::map<std::string, Bytes>& sums) {
  return largest_of<NamedBytes>(sums, std::identity());
}

std::optional<Frame> frame_at(const Evidence& evidence, uint32_t site) {
  return site == Sites::kNone ? std::nullopt : std::optional(evidence.frames[site]);
}

// What a pass makes is best known by its module, and anything else by its holder.
std::string owner_of(const History& history, const Piece& piece) {
  if (piece.kind == BlockKind::kUnmappedFile) return "shared memory that nobody maps";
  if (is_outside_program(history.evidence, piece.process))
    return "the program " + history.evidence.processes[piece.process].name;
  const bool is_passing = piece.role == Role::kActivations || piece.role == Role::kTemporaries;
  if (is_passing && piece.module_name != nullptr) return piece.module_name->pattern;
  if (!is_passing && !piece.holder.empty()) return piece.holder;
  if (history.sites.is_import(piece.stack) &&
      history.evidence.processes[piece.process].runs_dotnet())
    return "loading libtorch";
  if (history.sites.is_import(piece.stack))
    return is_from_import(history, piece.process, piece) ? "imports" : "a library's pool";
  const auto site = frame_at(history.evidence, history.sites.site(piece.stack));
  if (piece.kind == BlockKind::kUnsampledArena && (!site || site->language == Language::kNative))
    return "Python objects";
  return site ? place_text(*site) : "unknown code";
}

void add_up(const History& history, std::span<const Piece> pieces, Peak& peak) {
  std::map<uint32_t, Bytes> lines;
  std::map<std::string, Bytes> holders;
  std::map<std::string, Bytes> modules;
  ByRole<std::map<std::string, Bytes>> owners{};
  for (const Piece& piece : pieces) {
    peak.bytes += piece.bytes;
    peak.roles.of(piece.role) += piece.bytes;
    peak.stacks[piece.stack] += piece.bytes;
    lines[history.sites.site(piece.stack)] += piece.bytes;
    if (!piece.holder.empty()) holders[piece.holder] += piece.bytes;
    if (piece.module_name != nullptr) modules[piece.module_name->pattern] += piece.bytes;
    owners.of(piece.role)[owner_of(history, piece)] += piece.bytes;
  }
  peak.lines =
      largest_of<LineBytes>(lines, [&](uint32_t site) { return frame_at(history.evidence, site); });
  peak.holders = largest_of(holders);
  peak.modules = largest_of(modules);
  for (size_t role = 0; role < owners.size(); ++role) peak.owners[role] = largest_of(owners[role]);
}

// A kill comes while the newest large block is being filled, if the job was at its peak then.
std::optional<Frame> line_at_kill(const History& history, std::span<const Piece> pieces) {
  constexpr Seconds kLastLook = 6;
  const Piece* newest = nullptr;
  for (const Piece& piece : pieces) {
    if (piece.size > 0 && (newest == nullptr || piece.last_born > newest->last_born))
      newest = &piece;
  }
  if (newest == nullptr || newest->last_born < history.evidence.duration() - kLastLook)
    return std::nullopt;
  return frame_at(history.evidence, history.sites.site(newest->stack));
}

class Explainer {
 public:
  Explainer(const History& history, const Diagnosis& diagnosis)
      : history_(history), evidence_(history.evidence), diagnosis_(diagnosis) {
    const std::optional<Exit>& exit = evidence_.run.exit;
    was_killed_ = exit && exit->out_of_memory && exit->stop != Stop::kRefusal;
    if (!was_killed_) fatal_ = fatal_refusal(evidence_, exit);
  }

  [[nodiscard]] Peak of_host() const {
    Peak peak{.ran_out = was_killed_, .capacity = evidence_.run.memory_limit};
    if (evidence_.periods.empty()) return peak;
    peak.time = evidence_.periods[highest_period(evidence_)].end;
    return explain(host_snapshots(history_), std::nullopt, peak);
  }

  [[nodiscard]] Peak of_device(const DeviceAccount& account) const {
    std::vector<Snapshot> snapshots;
    for (const Snapshot& snapshot : evidence_.peaks) {
      if (snapshot.process == account.process && snapshot.device == account.device)
        snapshots.push_back(snapshot);
    }
    // An earlier format, or `watch`, has only the total.
    Peak peak{.device = account.device, .capacity = account.capacity};
    if (snapshots.empty() && !is_fatal_in(account.device, account.process))
      peak.bytes = peak.roles.of(Role::kOther) =
          account.reserved() > 0 ? account.live : account.other;
    return explain(std::move(snapshots), account.process, peak);
  }

 private:
  [[nodiscard]] bool is_fatal_in(DeviceId device, std::optional<ProcessId> process) const {
    return fatal_ != nullptr && fatal_->device == device &&
           fatal_->process == process.value_or(fatal_->process);
  }

  [[nodiscard]] const FailedAllocation* refusal_in(DeviceId device,
                                                   std::optional<ProcessId> process) const {
    if (is_fatal_in(device, process)) return fatal_;
    for (const auto& [id, failure] : evidence_.failed_allocations) {
      if (failure.device == device && id == process.value_or(id)) return &failure;
    }
    return nullptr;
  }

  [[nodiscard]] Peak explain(std::vector<Snapshot> snapshots, std::optional<ProcessId> process,
                             Peak peak) const {
    const FailedAllocation* refusal = refusal_in(peak.device, process);
    if (refusal != nullptr)
      peak.refused = {frame_at(evidence_, history_.sites.site(refusal->stack)), refusal->requested};
    const bool is_fatal = is_fatal_in(peak.device, process);
    if (is_fatal) snapshots = {*fatal_};
    if (!snapshots.empty()) {
      const Snapshot& largest = *std::ranges::max_element(snapshots, {}, &Snapshot::total);
      peak.time = largest.time;
      peak.steps = history_.clocks_of(largest.process)
                       .steps(peak.ran_out || is_fatal ? evidence_.duration() : peak.time);
    }
    if (peak.device == kHost)
      peak.bytes = peak.roles.of(Role::kOther) =
          unsampled(evidence_, evidence_.periods[history_.period_at(peak.time)]);

    Pieces pieces(history_, snapshots);
    for (const Framework* framework : frameworks()) framework->assign_roles(history_, pieces.all);
    add_up(history_, pieces.all, peak);
    if (const Bytes unmapped = unmapped_bytes(pieces.all); unmapped > 0)
      peak.footprint =
          ledger_of(evidence_.periods[history_.period_at(peak.time)]).total() + unmapped;
    if (peak.ran_out) peak.last_line = line_at_kill(history_, pieces.all);
    if (is_fatal) {
      peak.ran_out = true;
      peak.last_line = peak.refused.value_or(LineBytes{}).site;
    }
    if (evidence_.is_window && !has_raised_peak(evidence_)) {
      peak.remedies = {{Remedy::kNone, "All of this was live before."}};
      return peak;
    }
    peak.remedies =
        advise({history_, diagnosis_, peak, pieces.all, is_fatal ? fatal_ : nullptr, refusal});
    return peak;
  }

  const History& history_;
  const Evidence& evidence_;
  const Diagnosis& diagnosis_;
  bool was_killed_ = false;
  const FailedAllocation* fatal_ = nullptr;
};

}  // namespace

std::vector<Snapshot> host_snapshots(const History& history) {
  const Evidence& evidence = history.evidence;
  std::vector<Snapshot> snapshots;
  for (const Snapshot& snapshot : evidence.peaks) {
    if (snapshot.device == kHost) snapshots.push_back(snapshot);
  }
  if (evidence.periods.empty()) return snapshots;

  // A single reading's range includes the reading before it. A merged period's peak is inside it.
  const size_t period = highest_period(evidence);
  const Period& highest = evidence.periods[period];
  Bytes marked = 0;
  for (const Snapshot& snapshot : snapshots) marked += snapshot.total();
  // The probe's marks know nothing of a managed heap, or of a process that it could not enter.
  if (!snapshots.empty() && marked >= unsampled(evidence, highest)) return snapshots;
  snapshots.clear();
  for (const Track& track : history.tracks()) {
    const Bytes bytes =
        is_merged(evidence.periods, period) ? track.high_in(period) : track.after(period).last;
    if (bytes == 0 || track.device != kHost || !protocol::counts_as_live(track.kind)) continue;
    auto own = std::ranges::find(snapshots, track.process, &Snapshot::process);
    if (own == snapshots.end()) own = snapshots.insert(own, {track.process, kHost, highest.end});
    own->groups.push_back({.stack = track.stack, .kind = track.kind, .bytes = bytes});
  }
  return snapshots;
}

bool is_from_import(const History& history, ProcessId process, const BlockGroup& group) {
  return history.sites.is_import(group.stack) &&
         (group.kind != BlockKind::kAnonymousMapping ||
          std::ranges::none_of(history.tracks(), [&](const Track& track) {
            return track.is_filled_later && track.process == process && track.stack == group.stack;
          }));
}

void add_peaks(const History& history, Diagnosis& diagnosis) {
  const Explainer explainer(history, diagnosis);
  diagnosis.peak = explainer.of_host();
  for (DeviceUse& use : diagnosis.devices) {
    use.peak = explainer.of_device(use.highest);
    if (use.peak.ran_out) diagnosis.peak = use.peak;
  }
  for (const Process& process : history.evidence.processes)
    diagnosis.kernel_peak = std::max(diagnosis.kernel_peak, process.kernel_peak);
  diagnosis.kernel_peak =
      std::max(diagnosis.kernel_peak, history.evidence.run.exit.value_or(Exit{}).kernel_peak);
}

}  // namespace memwhy
