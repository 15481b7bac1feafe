// The evidence, arranged for questions about one process or one stack over time.
#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <span>
#include <vector>

#include "analyze/growth/growth.h"
#include "analyze/sites.h"
#include "model/evidence.h"

namespace memwhy {

inline constexpr Seconds kLongestImport = 120;

// The blocks of one kind that one stack made in one process.
struct Track {
  struct Change {
    size_t period;  // An index into Evidence::periods.
    const Usage* usage;
  };

  ProcessId process;
  StackId stack;
  BlockKind kind;
  DeviceId device;
  std::vector<Change> changes;
  std::vector<Freed> deaths;  // By indices into Evidence::periods.
  // An import made its blocks. If it only reserved them, and the job filled them later, as with a
  // library's pool, they are the job's data, and their stack says nothing of who filled them.
  bool is_import = false;
  bool is_filled_later = false;

  // As of the end of a period. All zeros before the first change.
  [[nodiscard]] Usage after(size_t period) const;
  [[nodiscard]] Bytes high_in(size_t period) const;
};
using Tracks = std::vector<const Track*>;

class History {
 public:
  explicit History(const Evidence& evidence);

  const Evidence& evidence;
  const Sites sites;

  [[nodiscard]] std::span<const Track> tracks() const { return tracks_; }

  // Processes that have at least one reading.
  [[nodiscard]] std::span<const ProcessId> measured() const { return measured_; }

  // Over the life of the process that the tracks belong to.
  [[nodiscard]] Series series_of(const Tracks& tracks) const;
  [[nodiscard]] std::vector<Freed> deaths_of(const Tracks& tracks) const;  // In that series.
  [[nodiscard]] Series series_of(ProcessId process,
                                 const std::function<Bytes(const Account&)>& value) const;
  [[nodiscard]] Series series_after_imports(
      ProcessId process, const std::function<Bytes(const Account&)>& value) const;

  [[nodiscard]] GrowthCriteria criteria_for(ProcessId process) const;
  [[nodiscard]] const Clocks& clocks_of(ProcessId process) const { return clocks_[process]; }

  // Short-lived processes, such as the loader workers of one epoch, take their growth with them.
  [[nodiscard]] bool is_passing(ProcessId process) const;

  [[nodiscard]] size_t period_at(Seconds time) const;
  [[nodiscard]] const Ledger& highest_ledger() const { return highest_; }

  [[nodiscard]] Seconds imports_end(ProcessId process) const;

  // The length of the run, less the time that went on imports.
  [[nodiscard]] Seconds activity() const;

 private:
  struct Reading {
    size_t period;
    const Account* account;
  };

  void classify(Track& track) const;
  void set_clocks(ProcessId process);
  [[nodiscard]] Seconds length_of(size_t period) const;

  std::vector<Track> tracks_;
  std::vector<std::vector<Reading>> readings_;  // By process.
  std::vector<std::set<size_t>> importing_;     // By process, the periods in which it did.
  std::vector<Seconds> time_importing_;
  std::vector<Clocks> clocks_;
  std::vector<ProcessId> measured_;
  Ledger highest_;
  std::optional<Seconds> stall_;
};

}  // namespace memwhy
