#include "model/recording/writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "model/recording/format.h"
#include "model/recording/sql.h"
#include "trace/assertion.h"
#include "trace/log.h"

namespace memwhy {
namespace {

constexpr int kShortPatienceMs = 50;

// The kernel finishes a killed process's writes, so only a power cut needs fsync, and it would
// stall behind the job's checkpoints. WAL does not work on NFS.
Database open_for_writing(const std::string& path) {
  Database database(path);
  database.execute("PRAGMA synchronous = OFF");
  return database;
}

[[noreturn]] void fail(const std::string& path, std::string_view reason, bool is_full) {
  const std::string message = fmt::format("cannot write {}: {}", path, reason);
  if (is_full) throw DiskFull(message);
  throw RecordingError(message);
}

void create_file(const std::string& path, bool overwrite) {
  struct stat existing {};
  if (stat(path.c_str(), &existing) == 0) {
    if (!S_ISREG(existing.st_mode))
      throw RecordingError(fmt::format("cannot write {}: it is not a regular file", path));
    if (!overwrite)
      throw RecordingError(fmt::format("{} already exists; add --force to replace it", path));
    unlink(path.c_str());
  }
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) fail(path, std::strerror(errno), errno == ENOSPC || errno == EDQUOT);
  close(file);
}

void insert_attempt(const Database& database, const Run& run) {
  Statement insert = database.prepare(sql::replace<tables::Attempts>());
  sql::write<tables::Attempts>(insert, {run});
}

std::string schema() {
  const auto create = [](auto... table) { return (sql::create<decltype(table)>() + ...); };
  return create(tables::Attempts()) + std::apply(create, tables::OfAnAttempt());
}

template <typename Change>
void change_file(const std::string& path, Change change) {
  try {
    Database database = open_for_writing(path);
    change(database);
  } catch (const DatabaseError& error) {
    // SQLite calls a full quota an I/O error.
    fail(path, error.what(), error.code == SQLITE_FULL || error.code == SQLITE_IOERR);
  }
}

template <typename Table>
void clear(const Database& database, int attempt) {
  database.prepare(fmt::format("DELETE FROM {} WHERE attempt = ?", Table::kName)).run(attempt);
}

// A peak that rose just after a reading keeps that reading's time, so the time alone is not enough.
std::vector<std::pair<Seconds, Bytes>> versions_of(const std::vector<Snapshot>& snapshots) {
  std::vector<std::pair<Seconds, Bytes>> versions;
  versions.reserve(snapshots.size());
  for (const Snapshot& snapshot : snapshots) versions.emplace_back(snapshot.time, snapshot.total());
  return versions;
}

template <typename Searches, typename Hops, typename Targets>
void insert_searches(const Database& database, int attempt, const std::vector<Search>& searches,
                     size_t first) {
  sql::Inserter<Searches> insert_search(database, attempt);
  sql::Inserter<Hops> insert_hop(database, attempt);
  sql::Inserter<Targets> insert_target(database, attempt);
  sql::Inserter<tables::Modules> insert_module(database, attempt);
  for (size_t id = first; id < searches.size(); ++id) {
    const Search& search = searches[id];
    insert_search(search, id);
    for (size_t at = 0; at < search.hops.size(); ++at) insert_hop(search.hops[at], id, at);
    for (size_t at = 0; at < search.targets.size(); ++at) insert_target(search.targets[at], id, at);
    for (size_t at = 0; at < search.modules.size(); ++at) insert_module(search.modules[at], id, at);
  }
}

}  // namespace

void create_recording(const std::string& path, const Run& run, bool overwrite) {
  create_file(path, overwrite);
  try {
    change_file(path, [&](Database& database) {
      database.execute(
          fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                      kApplicationId, kFormatVersion, schema()));
      insert_attempt(database, run);
      database.execute("COMMIT");
    });
  } catch (const RecordingError&) {
    unlink(path.c_str());
    throw;
  }
}

void record_attempt(const std::string& path, const Run& run) {
  change_file(path, [&](const Database& database) { insert_attempt(database, run); });
}

void record_exit(const std::string& path, int attempt, const Exit& exit) {
  change_file(path, [&](const Database& database) {
    database
        .prepare(
            "UPDATE attempts SET finished = 1, exit_code = ?, exit_signal = ?, "
            "out_of_memory = ?, stop = ?, kernel_peak = ? WHERE id = ?")
        .run(exit.code, exit.signal, exit.out_of_memory, exit.stop, exit.kernel_peak, attempt);
  });
}

void record_lost_recorder(const std::string& path, int attempt) {
  change_file(path, [&](const Database& database) {
    database.prepare("UPDATE processes SET limits = limits | ? WHERE attempt = ? AND ended IS NULL")
        .run(uint32_t{protocol::kRecorderGone}, attempt);
  });
}

RecordingWriter::RecordingWriter(const std::string& path) : database_(open_for_writing(path)) {
  database_.set_patience(kShortPatienceMs);
}

void RecordingWriter::be_patient() { database_.set_patience(Database::kPatienceMs); }

void RecordingWriter::write(const Evidence& evidence) {
  attempt_ = evidence.run.attempt;
  MEMWHY_ASSERT(attempt_ >= 0);  // The reader would refuse the file.
  // Only their new entries are written, so these lists must never shrink.
  MEMWHY_ASSERT(evidence.frames.size() >= written_.frames);
  MEMWHY_ASSERT(evidence.stacks.size() >= written_.stacks);
  MEMWHY_ASSERT(evidence.searches.size() >= written_.searches);
  try {
    database_.execute("BEGIN IMMEDIATE");
    database_.prepare("UPDATE attempts SET memory_limit = ?, taken_by_others = ? WHERE id = ?")
        .run(evidence.run.memory_limit, evidence.run.taken_by_others, attempt_);
    write_processes(evidence);
    write_stacks(evidence);
    write_periods(evidence);
    write_searches(evidence);
    write_peaks(evidence);
    write_failed_allocations(evidence);
    write_warnings(evidence);
    database_.execute("COMMIT");
  } catch (const DatabaseError&) {
    database_.roll_back();
    throw;
  }
  written_ = {evidence.processes,       evidence.frames.size(),        evidence.stacks.size(),
              evidence.searches.size(), evidence.peak_searches.size(), evidence.warnings.size(),
              evidence.packages.size(), versions_of(evidence.peaks)};
  for (const Period& period : evidence.periods)
    written_.periods[period.id] = {period.end, period.usage.size()};
}

void RecordingWriter::try_write(const Evidence& evidence) {
  try {
    write(evidence);
  } catch (const DatabaseError& error) {
    trace::log("put off writing the recording: {}", error.what());
  }
}

void RecordingWriter::write_processes(const Evidence& evidence) {
  sql::Inserter<tables::Processes> insert(database_, attempt_);
  for (size_t id = 0; id < evidence.processes.size(); ++id) {
    const Process& process = evidence.processes[id];
    if (id >= written_.processes.size() || process != written_.processes[id]) insert(process, id);
  }
}

void RecordingWriter::write_stacks(const Evidence& evidence) {
  sql::Inserter<tables::Frames> insert_frame(database_, attempt_);
  sql::Inserter<tables::Stacks> insert_stack(database_, attempt_);
  for (size_t id = 0; id < evidence.frames.size(); ++id) {
    // A cell gets a new number each time that it is run.
    if (id >= written_.frames || evidence.frames[id].cell) insert_frame(evidence.frames[id], id);
  }
  for (size_t id = written_.stacks; id < evidence.stacks.size(); ++id)
    insert_stack(evidence.stacks[id], id);
  sql::Inserter<tables::Packages> insert_package(database_, attempt_);
  for (size_t id = written_.packages; id < evidence.packages.size(); ++id)
    insert_package(evidence.packages[id], id);
}

// Thinning removes a period and moves its neighbour's end, or else drops rows.
void RecordingWriter::write_periods(const Evidence& evidence) {
  auto stale = written_.periods;
  std::vector<const Period*> unwritten;
  for (const Period& period : evidence.periods) {
    const auto written = stale.find(period.id);
    if (written != stale.end() && written->second == std::pair(period.end, period.usage.size())) {
      stale.erase(written);
    } else {
      unwritten.push_back(&period);
    }
  }
  for (const std::string_view table :
       {tables::Periods::kName, tables::Accounts::kName, tables::DeviceAccounts::kName,
        tables::Usages::kName, tables::Deaths::kName, tables::Marks::kName}) {
    Statement remove =
        database_
            .prepare(fmt::format("DELETE FROM {} WHERE attempt = ? AND {} = ?", table,
                                 table == tables::Periods::kName ? "id" : "moment"))
            .within(attempt_);
    for (const auto& [id, end] : stale) remove.run(id);
  }

  sql::Inserter<tables::Periods> insert_period(database_, attempt_);
  sql::Inserter<tables::Accounts> insert_account(database_, attempt_);
  sql::Inserter<tables::DeviceAccounts> insert_device(database_, attempt_);
  sql::Inserter<tables::Usages> insert_usage(database_, attempt_);
  sql::Inserter<tables::Deaths> insert_death(database_, attempt_);
  sql::Inserter<tables::Marks> insert_mark(database_, attempt_);
  for (const Period* period : unwritten) {
    insert_period(*period);
    for (const Account& account : period->accounts) insert_account(account, period->id);
    for (const DeviceAccount& account : period->devices) insert_device(account, period->id);
    for (const Usage& usage : period->usage) insert_usage(usage, period->id);
    for (const Death& death : period->deaths) insert_death(death, period->id);
    for (const MarkReading& mark : period->marks) insert_mark(mark, period->id);
  }
}

void RecordingWriter::write_peaks(const Evidence& evidence) {
  if (versions_of(evidence.peaks) == written_.peaks) return;
  clear<tables::Peaks>(database_, attempt_);
  clear<tables::PeakGroups>(database_, attempt_);
  sql::Inserter<tables::Peaks> insert_peak(database_, attempt_);
  sql::Inserter<tables::PeakGroups> insert_group(database_, attempt_);
  for (size_t id = 0; id < evidence.peaks.size(); ++id) {
    const Snapshot& peak = evidence.peaks[id];
    insert_peak(peak, id);
    for (size_t at = 0; at < peak.groups.size(); ++at) insert_group(peak.groups[at], id, at);
  }
}

void RecordingWriter::write_failed_allocations(const Evidence& evidence) {
  if (evidence.failed_allocations.empty()) return;
  clear<tables::FailedAllocationGroups>(database_, attempt_);
  sql::Inserter<tables::FailedAllocations> insert_failure(database_, attempt_);
  sql::Inserter<tables::FailedAllocationGroups> insert_group(database_, attempt_);
  for (const auto& [process, failure] : evidence.failed_allocations) {
    insert_failure(failure);
    for (size_t at = 0; at < failure.groups.size(); ++at)
      insert_group(failure.groups[at], process, at);
  }
}

void RecordingWriter::write_warnings(const Evidence& evidence) {
  sql::Inserter<tables::Warnings> insert(database_, attempt_);
  for (size_t id = written_.warnings; id < evidence.warnings.size(); ++id)
    insert(evidence.warnings[id], id);
}

void RecordingWriter::write_searches(const Evidence& evidence) {
  insert_searches<tables::Searches, tables::Hops, tables::Targets>(
      database_, attempt_, evidence.searches, written_.searches);
  insert_searches<tables::PeakSearches, tables::PeakHops, tables::PeakTargets>(
      database_, attempt_, evidence.peak_searches, written_.peak_searches);
}

}  // namespace memwhy
