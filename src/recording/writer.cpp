#include "recording/writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "recording/format.h"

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
  database.prepare("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, 0, NULL, NULL, 0, 0, ?)")
      .run(run.attempt, run.command, run.host, run.started_unix, run.memory_limit,
           run.taken_by_others, run.enforced_limit, run.from_outside);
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

}  // namespace

void create_recording(const std::string& path, const Run& run, bool overwrite) {
  create_file(path, overwrite);
  try {
    change_file(path, [&](Database& database) {
      database.execute(
          fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                      kApplicationId, kFormatVersion, kSchema));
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
            "out_of_memory = ?, stop = ? WHERE id = ?")
        .run(exit.code, exit.signal, exit.out_of_memory, exit.stop, attempt);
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
  try {
    database_.execute("BEGIN IMMEDIATE");
    database_.prepare("UPDATE attempts SET memory_limit = ?, taken_by_others = ? WHERE id = ?")
        .run(evidence.run.memory_limit, evidence.run.taken_by_others, attempt_);
    write_processes(evidence);
    write_stacks(evidence);
    write_moments(evidence);
    write_searches(evidence);
    write_shortages(evidence);
    database_.execute("COMMIT");
  } catch (const DatabaseError&) {
    database_.roll_back();
    throw;
  }
  written_ = {evidence.processes, evidence.frames.size(), evidence.stacks.size(),
              evidence.searches.size()};
  for (const Moment& moment : evidence.moments)
    written_.moments[moment.id] = {moment.end, moment.usage.size()};
}

// `columns` are those after the attempt.
Statement RecordingWriter::inserter(std::string_view table, size_t columns) const {
  const std::vector<char> marks(columns + 1, '?');
  return database_.prepare(fmt::format("REPLACE INTO {} VALUES ({})", table, fmt::join(marks, ",")))
      .within(attempt_);
}

void RecordingWriter::write_processes(const Evidence& evidence) {
  Statement insert = inserter("processes", 15);
  for (size_t id = 0; id < evidence.processes.size(); ++id) {
    const Process& process = evidence.processes[id];
    if (id < written_.processes.size() && process == written_.processes[id]) continue;
    insert.run(id, process.pid, process.parent, process.rank, process.name, process.forked,
               process.probed, process.limits, process.python_version, process.sampling_interval,
               process.samples_taken, process.started, process.teardown, process.ended,
               process.killed_for_memory);
  }
}

void RecordingWriter::write_stacks(const Evidence& evidence) {
  Statement insert_frame = inserter("frames", 7);
  for (size_t id = written_.frames; id < evidence.frames.size(); ++id) {
    const Frame& frame = evidence.frames[id];
    insert_frame.run(id, frame.language, frame.function, frame.file, frame.line, frame.library,
                     frame.borrowed);
  }
  Statement insert_stack = inserter("stacks", 3);
  for (size_t id = written_.stacks; id < evidence.stacks.size(); ++id) {
    insert_stack.run(id, evidence.stacks[id].caller, evidence.stacks[id].frame);
  }
}

// Thinning removes a moment and moves its neighbour's end, or else drops rows.
void RecordingWriter::write_moments(const Evidence& evidence) {
  auto stale = written_.moments;
  std::vector<const Moment*> unwritten;
  for (const Moment& moment : evidence.moments) {
    const auto written = stale.find(moment.id);
    if (written != stale.end() && written->second == std::pair(moment.end, moment.usage.size())) {
      stale.erase(written);
    } else {
      unwritten.push_back(&moment);
    }
  }
  for (const std::string_view table :
       {"moments", "accounts", "device_accounts", "usage", "marks"}) {
    Statement remove = database_
                           .prepare(fmt::format("DELETE FROM {} WHERE attempt = ? AND {} = ?",
                                                table, table == "moments" ? "id" : "moment"))
                           .within(attempt_);
    for (const auto& [id, end] : stale) remove.run(id);
  }

  Statement insert_moment = inserter("moments", 2);
  Statement insert_account = inserter("accounts", 6 + 2 * kPartNames.size());
  Statement insert_device = inserter("device_accounts", 9);
  Statement insert_usage = inserter("usage", 11);
  Statement insert_mark = inserter("marks", 5);
  for (const Moment* moment : unwritten) {
    for (const MarkReading& mark : moment->marks)
      insert_mark.run(moment->id, mark.process, mark.name, mark.count, mark.seconds);
    insert_moment.run(moment->id, moment->end);
    for (const Account& account : moment->accounts) {
      insert_account.with(moment->id, account.process, account.threads, account.descriptors,
                          account.collections, account.tensors);
      for (const Bytes part : account.ledger.parts) insert_account.with(part);
      for (const Bytes part : account.lowest.parts) insert_account.with(part);
      insert_account.run();
    }
    for (const DeviceAccount& account : moment->devices) {
      insert_device.run(moment->id, account.process, account.device, account.live, account.cached,
                        account.other, account.lowest_live, account.capacity, account.free);
    }
    for (const Usage& usage : moment->usage) {
      insert_usage.run(moment->id, usage.process, usage.device, usage.stack, usage.kind, usage.low,
                       usage.high, usage.last, usage.reserved, usage.blocks, usage.fresh);
    }
  }
}

void RecordingWriter::write_shortages(const Evidence& evidence) {
  if (evidence.shortages.empty()) return;
  database_.prepare("DELETE FROM shortage_shares WHERE attempt = ?").run(attempt_);
  Statement insert_shortage = inserter("shortages", 7);
  Statement insert_share = inserter("shortage_shares", 3);
  for (const auto& [process, shortage] : evidence.shortages) {
    insert_shortage.run(process, shortage.device, shortage.time, shortage.stack, shortage.requested,
                        shortage.live, shortage.cached);
    for (const auto& [stack, bytes] : shortage.shares) insert_share.run(process, stack, bytes);
  }
}

void RecordingWriter::write_searches(const Evidence& evidence) {
  Statement insert_search = inserter("searches", 7);
  Statement insert_step = inserter("steps", 7);
  Statement insert_target = inserter("targets", 7);
  for (size_t id = written_.searches; id < evidence.searches.size(); ++id) {
    const Search& search = evidence.searches[id];
    insert_search.run(id, search.process, search.time, search.pause, search.outcome,
                      search.collector_enabled, search.objects_visited);
    for (size_t at = 0; at < search.steps.size(); ++at) {
      const Step& step = search.steps[at];
      insert_step.run(id, at, step.parent, step.link, step.label, step.type, step.length);
    }
    for (size_t at = 0; at < search.targets.size(); ++at) {
      const Target& target = search.targets[at];
      insert_target.run(id, at, target.stack, target.step, target.size, target.weight,
                        target.viewed);
    }
  }
}

}  // namespace memwhy
