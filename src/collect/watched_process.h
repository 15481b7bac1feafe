// Takes the readings of one process image.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "collect/device_accounting.h"
#include "collect/ledger_builder.h"
#include "collect/probe_link.h"
#include "model/evidence.h"

namespace memwhy {

class WatchedProcess {
 public:
  // The resident size at one reading.
  struct Residence {
    Bytes highest = 0;  // So far.
    Bytes files = 0;
    Bytes not_live = 0;  // All that is in no block of the job's, files included.
  };

  // `link` is null for a process that the probe could not enter.
  WatchedProcess(ProcessId id, const Process& process, const proc::Identity& identity,
                 Bytes inherited, std::unique_ptr<ProbeLink> link);

  // Empty once the process is gone. `blocks` gets its live samples.
  std::optional<Account> read(const Process& process, Seconds now, std::vector<LiveBlock>& blocks);

  // `gpus` are given only when they have just been read.
  std::vector<DeviceAccount> read_devices(const std::optional<std::vector<Gpu>>& gpus);
  [[nodiscard]] bool uses_gpu() const { return uses_gpu_; }

  // Without a probe, smaps is all that shows mapped files. It appends a row if they changed.
  void add_data_files(std::vector<Usage>& rows, bool has_ended = false);

  void read_smaps(Seconds now);
  [[nodiscard]] Seconds smaps_due() const { return smaps_due_; }
  [[nodiscard]] Seconds work_on_smaps() const { return work_on_smaps_; }
  [[nodiscard]] Seconds smaps_read_at() const { return smaps_read_at_; }

  // False once the pid is another process's, or the process has replaced its program.
  [[nodiscard]] bool is(const proc::Identity& identity) const;

  [[nodiscard]] Bytes size() const { return size_; }  // At the last reading.
  [[nodiscard]] Bytes kernel_peak() const { return residence_.highest; }
  // At the reading before the last, or at the last once it has ended.
  [[nodiscard]] const Residence& residence_before() const { return residence_before_; }
  void note_end() { residence_before_ = residence_; }
  [[nodiscard]] ProcessId id() const { return id_; }
  [[nodiscard]] ProbeLink* link() const { return link_.get(); }
  LedgerBuilder& ledger_builder() { return ledger_builder_; }

 private:
  [[nodiscard]] bool may_be_stale(bool has_managed_heap) const;
  [[nodiscard]] Bytes doubtful_retention(const Ledger& ledger, bool has_managed_heap) const;
  [[nodiscard]] bool is_worth_smaps(Bytes doubtful) const;
  void read_clocks(Seconds now, bool is_asleep, Account& account);
  void follow_retention(Bytes retained);
  void read_smaps_sooner() { smaps_due_ = std::min(smaps_due_, smaps_allowed_); }

  ProcessId id_;
  int pid_;
  bool forked_;
  Seconds started_;
  Seconds read_at_ = started_;
  Seconds work_ = 0;
  Seconds asleep_ = 0;
  proc::Identity identity_;
  std::unique_ptr<ProbeLink> link_;
  LedgerBuilder ledger_builder_;
  DeviceAccounting device_ledger_;
  bool uses_gpu_ = false;
  std::vector<Bytes> retentions_;  // At the first few readings since smaps was read.
  bool is_smaps_fresh_ = true;     // No reading has been taken since.
  Bytes data_files_ = 0;
  Seconds smaps_due_;
  Seconds smaps_allowed_ = 0;
  Seconds smaps_read_at_ = 0;
  Seconds work_on_smaps_ = 0;
  Bytes size_ = 0;
  Residence residence_;
  Residence residence_before_;
  Bytes libraries_ = 0;
  Bytes libraries_at_smaps_ = 0;  // As of the reading before smaps was read.
  DotnetRuntime::HeapState heap_at_smaps_;
  Ledger certain_;  // At the last reading that needed no guess.
};

using WatchedProcesses = std::map<int, WatchedProcess>;  // By pid.

}  // namespace memwhy
