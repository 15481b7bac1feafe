// The recording's tables. docs/recording.md explains them.
#pragma once

#include <stdexcept>

namespace memwhy {

// Its message is complete, and meant for the user.
struct RecordingError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct DiskFull : RecordingError {
  using RecordingError::RecordingError;
};

inline constexpr int kApplicationId = 0x6d776879;  // "mwhy"
inline constexpr int kFormatVersion = 1;

inline constexpr char kSchema[] = R"sql(
CREATE TABLE attempts (
  id INTEGER PRIMARY KEY, command TEXT, host TEXT, started_unix INT, memory_limit INT,
  taken_by_others INT, enforced_limit INT, finished INT, exit_code INT, exit_signal INT,
  out_of_memory INT, stop INT, from_outside INT);
CREATE TABLE processes (
  attempt INT, id INT, pid INT, parent INT, rank INT, name TEXT, forked INT, probed INT, limits INT,
  python_version INT, sampling_interval INT, samples_taken INT, started REAL, teardown REAL,
  ended REAL, killed_for_memory INT, PRIMARY KEY (attempt, id)) WITHOUT ROWID;
CREATE TABLE frames (
  attempt INT, id INT, language INT, function TEXT, file TEXT, line INT, library TEXT, borrowed INT,
  PRIMARY KEY (attempt, id)) WITHOUT ROWID;
CREATE TABLE stacks (
  attempt INT, id INT, caller INT, frame INT, PRIMARY KEY (attempt, id)) WITHOUT ROWID;
CREATE TABLE moments (attempt INT, id INT, end REAL, PRIMARY KEY (attempt, id)) WITHOUT ROWID;
CREATE TABLE accounts (
  attempt INT, moment INT, process INT, threads INT, descriptors INT, collections INT, tensors INT,
  live INT, retained INT, heap_cache INT, python_arenas INT, managed_heap INT, copy_on_write INT,
  shared INT, files INT, stacks INT, other_mappings INT, memwhy INT, unexplained INT,
  low_live INT, low_retained INT, low_heap_cache INT, low_python_arenas INT, low_managed_heap INT,
  low_copy_on_write INT, low_shared INT, low_files INT, low_stacks INT, low_other_mappings INT,
  low_memwhy INT, low_unexplained INT,
  PRIMARY KEY (attempt, moment, process)) WITHOUT ROWID;
CREATE TABLE device_accounts (
  attempt INT, moment INT, process INT, device INT, live INT, cached INT, other INT, low_live INT,
  capacity INT, free INT, PRIMARY KEY (attempt, moment, process, device)) WITHOUT ROWID;
CREATE TABLE usage (
  attempt INT, moment INT, process INT, device INT, stack INT, kind INT,
  low INT, high INT, last INT, reserved INT, blocks INT, fresh INT,
  PRIMARY KEY (attempt, moment, process, device, stack, kind)) WITHOUT ROWID;
CREATE TABLE marks (
  attempt INT, moment INT, process INT, name TEXT, count INT, seconds REAL,
  PRIMARY KEY (attempt, moment, process, name)) WITHOUT ROWID;
CREATE TABLE searches (
  attempt INT, id INT, process INT, time REAL, pause REAL, outcome INT, collector_enabled INT,
  objects_visited INT, PRIMARY KEY (attempt, id)) WITHOUT ROWID;
CREATE TABLE steps (
  attempt INT, search INT, id INT, parent INT, link INT, label TEXT, type TEXT, length INT,
  PRIMARY KEY (attempt, search, id)) WITHOUT ROWID;
CREATE TABLE targets (
  attempt INT, search INT, id INT, stack INT, step INT, size INT, weight INT, viewed INT,
  PRIMARY KEY (attempt, search, id)) WITHOUT ROWID;
CREATE TABLE shortages (
  attempt INT, process INT, device INT, time REAL, stack INT, requested INT, live INT, cached INT,
  PRIMARY KEY (attempt, process)) WITHOUT ROWID;
CREATE TABLE shortage_shares (
  attempt INT, process INT, stack INT, bytes INT,
  PRIMARY KEY (attempt, process, stack)) WITHOUT ROWID;
)sql";

}  // namespace memwhy
