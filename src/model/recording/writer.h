// Writes evidence to its file as it accumulates.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "model/evidence.h"
#include "model/recording/database.h"

namespace memwhy {

// Makes a recording with no readings yet, private to the user. Throws RecordingError.
void create_recording(const std::string& path, const Run& run, bool overwrite);

// These throw RecordingError too.
void record_attempt(const std::string& path, const Run& run);
void record_exit(const std::string& path, int attempt, const Exit& exit);
// Marks the processes that were alive at the last reading.
void record_lost_recorder(const std::string& path, int attempt);

class RecordingWriter {
 public:
  // It gives way at once to a reader that holds the file, until `be_patient`.
  explicit RecordingWriter(const std::string& path);
  void be_patient();

  // Writes what changed, in one transaction. If it throws DatabaseError, as when a reader holds
  // the file or the disk is full, the file is as it was, and the next call catches up.
  void write(const Evidence& evidence);

  // The same, but a DatabaseError is only logged.
  void try_write(const Evidence& evidence);

 private:
  struct Written {
    std::vector<Process> processes;
    size_t frames = 0;
    size_t stacks = 1;
    size_t searches = 0;
    size_t peak_searches = 0;
    size_t warnings = 0;
    size_t packages = 0;
    std::vector<std::pair<Seconds, Bytes>> peaks;           // The time and the size of each.
    std::map<int64_t, std::pair<Seconds, size_t>> periods;  // The end, and the rows of usage.
  };

  void write_processes(const Evidence& evidence);
  void write_stacks(const Evidence& evidence);
  void write_periods(const Evidence& evidence);
  void write_warnings(const Evidence& evidence);
  void write_searches(const Evidence& evidence);
  void write_peaks(const Evidence& evidence);
  void write_failed_allocations(const Evidence& evidence);

  Database database_;
  int attempt_ = 0;
  Written written_;
};

}  // namespace memwhy
