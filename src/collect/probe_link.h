// The recorder's end of one probe: it owns the shared tables and the readers of their parts.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "collect/clock.h"
#include "collect/high_water.h"
#include "collect/integrations/dotnet/runtime.h"
#include "collect/integrations/notebook.h"
#include "collect/integrations/pytorch.h"
#include "collect/live_blocks.h"
#include "collect/sample_source.h"
#include "collect/shared_tables.h"
#include "collect/symbols/stack_store.h"
#include "collect/symbols/stack_translator.h"
#include "collect/usage_tracker.h"
#include "model/evidence.h"
#include "model/search_order.h"

namespace memwhy {

class ProbeLink {
 public:
  ProbeLink(ProcessId id, int pid, SharedTables tables, LiveBlocks blocks, StackStore& store,
            Descriptor memory = {});
  ProbeLink(const ProbeLink&) = delete;  // Its members refer to each other.
  ProbeLink& operator=(const ProbeLink&) = delete;

  std::vector<LiveBlock> read_blocks() { return blocks_.read(); }
  std::vector<LiveBlock> peek_blocks() { return blocks_.peek(); }
  void note_smaps(std::span<const proc::Mapping> mappings) { blocks_.note_smaps(mappings); }
  [[nodiscard]] bool is_current() const { return blocks_.is_current(); }
  [[nodiscard]] bool is_off() const { return tables_->header.is_off(); }
  void read_header(Process& process, const RunClock& clock) const;
  // Those of these variables that are set now, as in Process::settings. /proc/PID/environ would
  // lack what the job has set itself. Empty if the process has gone.
  [[nodiscard]] std::optional<std::string> read_settings(const std::set<std::string>& names) const;

  // It opens libraries through /proc, so call it while the process lives.
  void symbolize(std::span<const LiveBlock> blocks);

  void add_usage(std::span<const LiveBlock> blocks, Period& period) {
    usage_.add_changes(blocks, stacks_, period);
  }
  void add_marks(std::vector<MarkReading>& rows, const RunClock& clock) const;

  // Gives the frames of a notebook their cells.
  void add_cells(Evidence& evidence) { cells_.annotate(evidence.frames); }

  [[nodiscard]] Bytes heap_cache() const;
  [[nodiscard]] Bytes segment_bytes() const;
  StackId segment_stack() { return stacks_.translate(tables_->header.segment_stack); }

  [[nodiscard]] const DotnetRuntime& dotnet() const { return dotnet_; }
  std::vector<DeviceAccount> read_devices() { return read_pytorch_counters(id_, *tables_); }
  HighWaterReader& high_water() { return high_water_; }

  void sample_small_objects() { tables_->control.sample_small_objects = 1; }
  // For a few thousand samples. It does nothing while those last, or once it has done so twice.
  void sample_finely();

  SampleSource samples_for(const SearchOrder& order);
  // A descriptor of its own for the process's memory. Closed if the probe sent none.
  [[nodiscard]] Descriptor memory() const;
  [[nodiscard]] const SharedTables& tables() const { return tables_; }

 private:
  ProcessId id_;
  SharedTables tables_;
  LiveBlocks blocks_;
  DotnetRuntime dotnet_;
  StackTranslator stacks_;
  UsageTracker usage_{id_};
  HighWaterReader high_water_{*tables_, blocks_, stacks_};
  NotebookCells cells_{tables_->cells};
  Descriptor memory_;
  size_t fine_rounds_ = 0;
};

}  // namespace memwhy
