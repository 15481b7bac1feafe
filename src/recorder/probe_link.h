// Everything that passes between the recorder and one process image's probe.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "evidence/evidence.h"
#include "recorder/clock.h"
#include "recorder/live_blocks.h"
#include "recorder/shared_tables.h"
#include "recorder/stack_store.h"

namespace memwhy {

struct SearchBudget {
  Seconds work = 0;   // Of processor time.
  Seconds pause = 0;  // By the clock.
  Bytes memory = 0;
};

struct SearchOrder {
  std::set<StackId> stacks;
  std::set<StackId> pools;  // Those of them whose blocks a library divides.
  std::string package;      // Part of the path of the library that allocated them, or empty.
  SearchBudget budget;
};

class ProbeLink {
 public:
  ProbeLink(ProcessId id, int pid, SharedTables tables, LiveBlocks blocks, StackStore& store);

  std::vector<LiveBlock> read_blocks() { return blocks_.read(); }
  std::vector<LiveBlock> peek_blocks() { return blocks_.peek(); }
  [[nodiscard]] bool is_current() const { return blocks_.is_current(); }
  [[nodiscard]] bool is_off() const { return tables_->header.is_off(); }
  void read_header(Process& process, const RunClock& clock) const;

  // Names the blocks' stacks. It opens libraries, so do it while the process lives.
  void learn_stacks(std::span<const LiveBlock> blocks);

  // Appends a row for each stack whose blocks changed since the last call.
  void add_usage(std::span<const LiveBlock> blocks, std::vector<Usage>& rows);

  void add_marks(std::vector<MarkReading>& rows, const RunClock& clock) const;
  void add_dotnet_counts(Account& account) const;
  [[nodiscard]] std::span<const protocol::Reservation> reservations() const {
    return tables_->dotnet.reservations;
  }

  // PyTorch's counters, with their extremes since the last call.
  std::vector<DeviceAccount> read_devices();
  std::optional<Shortage> take_shortage(const RunClock& clock);

  [[nodiscard]] Bytes heap_cache() const;
  [[nodiscard]] Bytes segment_bytes() const;
  StackId segment_stack() { return stacks_.translate(tables_->header.segment_stack); }

  void sample_small_objects() { tables_->control.sample_small_objects = 1; }
  void sample_finely();  // For a while, and only the first time.
  void request_search(const SearchOrder& order);
  [[nodiscard]] bool is_searching() const { return awaited_serial_.has_value(); }
  [[nodiscard]] Bytes held_by_search() const;
  std::optional<Search> take_search();

 private:
  struct Tally {
    Usage before;
    Usage now;
  };

  ProcessId id_;
  SharedTables tables_;
  LiveBlocks blocks_;
  StackTranslator stacks_;
  std::map<std::tuple<StackId, BlockKind, DeviceId>, Tally> tallies_;
  uint32_t shortage_version_ = 0;
  bool sampled_finely_ = false;
  uint32_t searches_requested_ = 0;
  std::optional<uint32_t> awaited_serial_;
};

}  // namespace memwhy
