// Takes the readings of one process image.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "evidence/evidence.h"
#include "recorder/bookkeeping.h"
#include "recorder/device_books.h"
#include "recorder/probe_link.h"

namespace memwhy {

class WatchedProcess {
 public:
  // `link` is null for a process that the probe could not enter.
  WatchedProcess(ProcessId id, const Process& process, const proc::Identity& identity,
                 Bytes inherited, std::unique_ptr<ProbeLink> link);

  // Empty once the process is gone. `blocks` gets its live samples.
  std::optional<Account> read(const Process& process, std::vector<LiveBlock>& blocks);

  // `gpus` are given only when they have just been read.
  std::vector<DeviceAccount> read_devices(const std::optional<std::vector<Gpu>>& gpus);
  [[nodiscard]] bool uses_gpu() const { return uses_gpu_; }

  // Without a probe, a survey is all that shows mapped files. It appends a row if they changed.
  void add_data_files(std::vector<Usage>& rows, bool has_ended = false);

  void take_survey(Seconds now);
  [[nodiscard]] Seconds survey_due() const { return survey_due_; }
  [[nodiscard]] Seconds surveyed() const { return surveyed_; }

  // False once the pid is another process's, or the process has replaced its program.
  [[nodiscard]] bool is(const proc::Identity& identity) const;

  [[nodiscard]] Bytes size() const { return size_; }  // At the last reading.
  [[nodiscard]] ProcessId id() const { return id_; }
  [[nodiscard]] ProbeLink* link() const { return link_.get(); }
  Bookkeeper& books() { return books_; }

 private:
  void follow_retention(Bytes retained);
  void hurry_survey() { survey_due_ = std::min(survey_due_, survey_allowed_); }

  ProcessId id_;
  int pid_;
  bool forked_;
  Seconds started_;
  proc::Identity identity_;
  std::unique_ptr<ProbeLink> link_;
  Bookkeeper books_;
  DeviceBooks device_books_;
  bool uses_gpu_ = false;
  std::vector<Bytes> retentions_;  // At the first few readings since the last survey.
  bool is_survey_fresh_ = true;    // No reading has been taken since.
  Bytes data_files_ = 0;
  Seconds survey_due_;
  Seconds survey_allowed_ = 0;
  Seconds surveyed_ = 0;
  Bytes size_ = 0;
  Bytes libraries_ = 0;
  Bytes libraries_surveyed_ = 0;  // As of the reading before the last survey.
  Bytes retained_ = 0;            // When it was last sure.
};

}  // namespace memwhy
