#include "recording/writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "recording/format.h"

namespace memwhy {
namespace {

constexpr int kShortPatienceMs = 50;
constexpr int kHostMemory = 0;  // The `device` column.
constexpr int kFirstAttempt = 0;

Statement inserter(const Database& database, std::string_view table, size_t columns) {
  const std::vector<char> marks(columns, '?');
  return database.prepare(fmt::format("REPLACE INTO {} VALUES ({})", table, fmt::join(marks, ",")));
}

// The kernel finishes a killed process's writes, so only a power cut needs fsync, and it would
// stall behind the job's checkpoints. WAL does not work on NFS.
Database open_for_writing(const std::string& path) {
  Database database(path);
  database.execute("PRAGMA synchronous = OFF");
  return database;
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
  if (file < 0)
    throw RecordingError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  close(file);
}

}  // namespace

void create_recording(const std::string& path, const Run& run, bool overwrite) {
  create_file(path, overwrite);
  try {
    Database database = open_for_writing(path);
    database.execute(fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                 kApplicationId, kFormatVersion, kSchema));
    database.prepare("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, 0, NULL, NULL, 0)")
        .run(kFirstAttempt, run.command, run.host, run.started_unix, run.memory_limit);
    database.execute("COMMIT");
  } catch (const DatabaseError& error) {
    unlink(path.c_str());
    throw RecordingError(fmt::format("cannot write {}: {}", path, error.what()));
  }
}

void record_exit(const std::string& path, const Exit& exit) {
  open_for_writing(path)
      .prepare(
          "UPDATE attempts SET finished = 1, exit_code = ?, exit_signal = ?, out_of_memory = ?")
      .run(exit.code, exit.signal, exit.out_of_memory);
}

RecordingWriter::RecordingWriter(const std::string& path) : database_(open_for_writing(path)) {
  database_.set_patience(kShortPatienceMs);
}

void RecordingWriter::be_patient() { database_.set_patience(Database::kPatienceMs); }

void RecordingWriter::write(const Evidence& evidence) {
  try {
    database_.execute("BEGIN IMMEDIATE");
    write_processes(evidence);
    write_stacks(evidence);
    write_moments(evidence);
    write_searches(evidence);
    database_.execute("COMMIT");
  } catch (const DatabaseError&) {
    database_.roll_back();
    throw;
  }
  written_ = {evidence.processes, evidence.frames.size(), evidence.stacks.size(),
              evidence.searches.size()};
  for (const Moment& moment : evidence.moments) written_.moment_ends[moment.id] = moment.end;
}

void RecordingWriter::write_processes(const Evidence& evidence) {
  Statement insert = inserter(database_, "processes", 15);
  for (size_t id = 0; id < evidence.processes.size(); ++id) {
    const Process& process = evidence.processes[id];
    if (id < written_.processes.size() && process == written_.processes[id]) continue;
    insert.run(id, kFirstAttempt, process.pid, process.parent, process.rank, process.name,
               process.forked, process.probed, process.limits, process.python_version,
               process.sampling_interval, process.samples_taken, process.started, process.teardown,
               process.ended);
  }
}

void RecordingWriter::write_stacks(const Evidence& evidence) {
  Statement insert_frame = inserter(database_, "frames", 7);
  for (size_t id = written_.frames; id < evidence.frames.size(); ++id) {
    const Frame& frame = evidence.frames[id];
    insert_frame.run(id, frame.language, frame.function, frame.file, frame.line, frame.library,
                     frame.borrowed);
  }
  Statement insert_stack = inserter(database_, "stacks", 3);
  for (size_t id = written_.stacks; id < evidence.stacks.size(); ++id) {
    insert_stack.run(id, evidence.stacks[id].caller, evidence.stacks[id].frame);
  }
}

// Thinning removes a moment and moves its neighbour's end, so an unchanged end means no change.
void RecordingWriter::write_moments(const Evidence& evidence) {
  std::map<int64_t, Seconds> stale = written_.moment_ends;
  std::vector<const Moment*> unwritten;
  for (const Moment& moment : evidence.moments) {
    const auto written = stale.find(moment.id);
    if (written != stale.end() && written->second == moment.end) {
      stale.erase(written);
    } else {
      unwritten.push_back(&moment);
    }
  }
  for (const char* rows : {"moments WHERE id", "accounts WHERE moment", "usage WHERE moment"}) {
    Statement remove = database_.prepare(fmt::format("DELETE FROM {} = ?", rows));
    for (const auto& [id, end] : stale) remove.run(id);
  }

  Statement insert_moment = inserter(database_, "moments", 2);
  Statement insert_account = inserter(database_, "accounts", 5 + 2 * kPartNames.size());
  Statement insert_usage = inserter(database_, "usage", 11);
  for (const Moment* moment : unwritten) {
    insert_moment.run(moment->id, moment->end);
    for (const Account& account : moment->accounts) {
      insert_account.with(moment->id, account.process, kHostMemory, account.threads,
                          account.descriptors);
      for (const Bytes part : account.ledger.parts) insert_account.with(part);
      for (const Bytes part : account.lowest.parts) insert_account.with(part);
      insert_account.run();
    }
    for (const Usage& usage : moment->usage) {
      insert_usage.run(moment->id, usage.process, kHostMemory, usage.stack, usage.kind, usage.low,
                       usage.high, usage.last, usage.reserved, usage.blocks, usage.fresh);
    }
  }
}

void RecordingWriter::write_searches(const Evidence& evidence) {
  Statement insert_search = inserter(database_, "searches", 7);
  Statement insert_step = inserter(database_, "steps", 7);
  Statement insert_target = inserter(database_, "targets", 6);
  for (size_t id = written_.searches; id < evidence.searches.size(); ++id) {
    const Search& search = evidence.searches[id];
    insert_search.run(id, search.process, search.time, search.pause, search.outcome,
                      search.collector_enabled, search.objects_visited);
    for (size_t at = 0; at < search.steps.size(); ++at) {
      const Step& step = search.steps[at];
      insert_step.run(id, at, step.parent, step.link, step.label, step.type, step.length);
    }
    for (const Target& target : search.targets) {
      insert_target.run(id, target.stack, target.step, target.size, target.weight, target.viewed);
    }
  }
}

}  // namespace memwhy
