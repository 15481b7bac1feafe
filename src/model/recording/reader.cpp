#include "model/recording/reader.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "model/recording/database.h"
#include "model/recording/format.h"
#include "model/recording/sql.h"

namespace memwhy {
namespace {

void require(bool condition) {
  if (!condition) throw DatabaseError(SQLITE_CORRUPT, "its tables contradict each other");
}

template <typename... Sizes>
bool are_sizes(Sizes... sizes) {
  return ((0 <= sizes && sizes <= Bytes{1} << 48) && ...);
}

template <typename... Times>
bool are_times(Times... times) {
  return ((-1e9 < times && times < 1e9) && ...);
}

// The rows must be numbered in order, so that an id is an index.
template <typename Row>
Row& append(Statement& query, std::vector<Row>& rows) {
  size_t id = 0;
  query.into(id);
  require(id == rows.size());
  return rows.emplace_back();
}

// What stands in for the columns that format 1 lacks. Its searches ran inside the job, followed one
// path to each block, and could stop early. It has no deaths and no warnings.
std::string_view columns_since_format_1(std::string_view table) {
  if (table == tables::Searches::kName) return ", pause AS work, 0 AS is_census, 0 AS is_exact";
  if (table == tables::Hops::kName) return ", 1 AS count, NULL AS capacity";
  if (table == tables::Frames::kName) return ", NULL AS cell, '' AS source";
  if (table == tables::Accounts::kName) return ", NULL AS work, NULL AS asleep";
  return table == tables::Targets::kName ? ", -1 AS dominators, NULL AS other_step" : "";
}

// The same for format 2, which has no peaks, and failed requests only of GPUs.
std::string_view columns_since_format_2(std::string_view table) {
  static_assert(static_cast<int>(BlockKind::kDeviceTensor) == 10);
  if (table == tables::FailedAllocationGroups::kName)
    return ", stack AS id, 10 AS kind, 0 AS module, 0 AS size, 0 AS first_born, 0 AS last_born";
  if (table == tables::FailedAllocations::kName) return ", 0 AS went_on";
  const bool has_peak = table == tables::Attempts::kName || table == tables::Processes::kName;
  return has_peak ? ", 0 AS kernel_peak" : "";
}

// The same for format 3, which has no packages.
std::string_view columns_since_format_3(std::string_view table) {
  return table == tables::Processes::kName ? ", '' AS settings, '' AS extensions" : "";
}

// The same for format 4, which knows less of .NET.
std::string_view columns_since_format_4(std::string_view table) {
  if (table == tables::Frames::kName) return ", 0 AS is_using";
  const bool is_search = table == tables::Searches::kName || table == tables::PeakSearches::kName;
  return is_search ? ", NULL AS made_outside_scopes, NULL AS detached_from_scopes" : "";
}

int64_t format_of(const Database& database) { return database.number("PRAGMA user_version"); }

template <typename Table>
std::string select_from(const Database& database) {
  const int64_t format = format_of(database);
  if (format == kFormatVersion) return sql::select<Table>();
  return sql::select<Table>(fmt::format("(SELECT *{}{}{}{} FROM {})",
                                        format <= 1 ? columns_since_format_1(Table::kName) : "",
                                        format <= 2 ? columns_since_format_2(Table::kName) : "",
                                        format <= 3 ? columns_since_format_3(Table::kName) : "",
                                        columns_since_format_4(Table::kName), Table::kName));
}

std::vector<Run> read_attempts(const Database& database) {
  std::vector<Run> runs;
  for (Statement query = database.prepare(select_from<tables::Attempts>(database) + " ORDER BY id");
       query.next();) {
    tables::Attempts::Row row;
    sql::read<tables::Attempts>(query, row);
    auto& [run, finished, exit] = row;
    require(are_sizes(run.memory_limit, run.taken_by_others, run.attempt, exit.kernel_peak) &&
            run.attempt < 1 << 30 && exit.stop <= Stop::kByAnother);
    if (finished) run.exit = exit;
    runs.push_back(run);
  }
  require(!runs.empty());
  return runs;
}

void choose_attempt(const std::vector<Run>& runs, std::optional<int> wanted, Evidence& evidence) {
  auto chosen = runs.end() - 1;
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    if (wanted ? run->attempt == *wanted : run->exit && run->exit->out_of_memory) chosen = run;
  }
  if (wanted && chosen->attempt != *wanted) {
    throw RecordingError(fmt::format("there is no attempt {}; the last is {}", *wanted + 1,
                                     runs.back().attempt + 1));
  }
  evidence.run = *chosen;
  evidence.earlier_attempts.assign(runs.begin(), chosen);
  evidence.later_attempts.assign(chosen + 1, runs.end());
}

// In the order of the table's key.
template <typename Table>
Statement rows_of(const Database& database, const Evidence& evidence) {
  return database.prepare(select_from<Table>(database) + " WHERE attempt = ?")
      .within(evidence.run.attempt);
}

void read_processes(const Database& database, Evidence& evidence) {
  std::vector<Process>& processes = evidence.processes;
  for (Statement query = rows_of<tables::Processes>(database, evidence); query.next();) {
    Process& process = append(query, processes);
    sql::read<tables::Processes>(query, process);
    require((!process.parent || *process.parent < processes.size() - 1) &&
            are_sizes(process.sampling_interval, process.kernel_peak) &&
            are_times(process.started, process.teardown.value_or(0), process.ended.value_or(0)));
  }
}

void read_stacks(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::Frames>(database, evidence); query.next();) {
    Frame& frame = append(query, evidence.frames);
    sql::read<tables::Frames>(query, frame);
  }
  for (Statement query = rows_of<tables::Stacks>(database, evidence); query.next();) {
    Stack& stack = append(query, evidence.stacks);
    sql::read<tables::Stacks>(query, stack);
    require(stack.caller < evidence.stacks.size() - 1 && stack.frame < evidence.frames.size());
  }
}

void read_packages(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::Packages>(database, evidence); query.next();)
    sql::read<tables::Packages>(query, append(query, evidence.packages));
}

Period& period_of(Statement& query, std::vector<Period>& periods) {
  int64_t id = 0;
  query.into(id);
  const auto period = std::ranges::lower_bound(periods, id, {}, &Period::id);
  require(period != periods.end() && period->id == id);
  return *period;
}

void read_periods(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::Periods>(database, evidence); query.next();) {
    const Seconds begin = evidence.duration();
    Period& period = evidence.periods.emplace_back();
    sql::read<tables::Periods>(query, period);
    require(are_times(period.end) && period.end >= begin);
  }
  for (Statement query = rows_of<tables::Accounts>(database, evidence); query.next();) {
    Account& account = period_of(query, evidence.periods).accounts.emplace_back();
    sql::read<tables::Accounts>(query, account);
    require(account.process < evidence.processes.size() &&
            are_sizes(account.collections, account.tensors.value_or(0)) &&
            are_times(account.work.value_or(0), account.asleep.value_or(0)));
    for (const Ledger* ledger : {&account.ledger, &account.lowest})
      require(std::ranges::all_of(ledger->parts, are_sizes<Bytes>));
  }
  for (Statement query = rows_of<tables::Marks>(database, evidence); query.next();) {
    MarkReading& mark = period_of(query, evidence.periods).marks.emplace_back();
    sql::read<tables::Marks>(query, mark);
    require(mark.process < evidence.processes.size() && are_sizes(mark.count) &&
            are_times(mark.seconds));
  }
}

void read_usage(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::Usages>(database, evidence); query.next();) {
    Usage& usage = period_of(query, evidence.periods).usage.emplace_back();
    sql::read<tables::Usages>(query, usage);
    require(
        usage.process < evidence.processes.size() && usage.stack < evidence.stacks.size() &&
        are_sizes(usage.low, usage.high, usage.last, usage.reserved, usage.blocks, usage.fresh));
  }
}

void read_deaths(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::Deaths>(database, evidence); query.next();) {
    Death& death = period_of(query, evidence.periods).deaths.emplace_back();
    sql::read<tables::Deaths>(query, death);
    require(death.process < evidence.processes.size() && death.stack < evidence.stacks.size() &&
            are_sizes(death.born, death.bytes));
  }
}

void read_warnings(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::Warnings>(database, evidence); query.next();) {
    Warning& warning = append(query, evidence.warnings);
    sql::read<tables::Warnings>(query, warning);
    require(are_times(warning.time) && are_sizes(warning.bytes));
  }
}

void read_devices(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::DeviceAccounts>(database, evidence); query.next();) {
    DeviceAccount& account = period_of(query, evidence.periods).devices.emplace_back();
    sql::read<tables::DeviceAccounts>(query, account);
    require(account.process < evidence.processes.size() &&
            are_sizes(account.live, account.cached, account.other, account.lowest_live,
                      account.capacity, account.free));
  }
}

bool fits(const Evidence& evidence, const Snapshot& snapshot) {
  return snapshot.process < evidence.processes.size() && are_times(snapshot.time);
}

// `snapshot_at` gives the snapshot that a row's first column names, or null.
template <typename Table, typename Find>
void read_groups(const Database& database, const Evidence& evidence, Find snapshot_at) {
  for (Statement query = rows_of<Table>(database, evidence); query.next();) {
    uint32_t owner = 0;
    uint32_t id = 0;
    query.into(owner, id);
    Snapshot* snapshot = snapshot_at(owner);
    require(snapshot != nullptr);
    BlockGroup& group = snapshot->groups.emplace_back();
    sql::read<Table>(query, group);
    require(group.stack < evidence.stacks.size() && are_sizes(group.size, group.bytes) &&
            are_times(group.first_born, group.last_born));
  }
}

void read_failed_allocations(const Database& database, Evidence& evidence) {
  auto& failures = evidence.failed_allocations;
  for (Statement query = rows_of<tables::FailedAllocations>(database, evidence); query.next();) {
    FailedAllocation failure;
    sql::read<tables::FailedAllocations>(query, failure);
    require(fits(evidence, failure) && failure.stack < evidence.stacks.size() &&
            are_sizes(failure.requested, failure.live, failure.cached));
    failures[failure.process] = failure;
  }
  read_groups<tables::FailedAllocationGroups>(database, evidence, [&](ProcessId process) {
    return failures.contains(process) ? &failures[process] : nullptr;
  });
}

Search& search_of(Statement& query, std::vector<Search>& searches) {
  size_t id = 0;
  query.into(id);
  require(id < searches.size());
  return searches[id];
}

template <typename Searches, typename Hops, typename Targets>
std::vector<Search> read_searches(const Database& database, const Evidence& evidence) {
  std::vector<Search> searches;
  for (Statement query = rows_of<Searches>(database, evidence); query.next();) {
    Search& search = append(query, searches);
    sql::read<Searches>(query, search);
    require(search.process < evidence.processes.size() && are_times(search.time, search.work));
  }
  for (Statement query = rows_of<Hops>(database, evidence); query.next();) {
    std::vector<Hop>& hops = search_of(query, searches).hops;
    Hop& hop = append(query, hops);
    sql::read<Hops>(query, hop);
    require((!hop.parent || *hop.parent < hops.size() - 1) &&
            are_sizes(hop.length.value_or(0), hop.count, hop.capacity.value_or(0)));
  }
  for (Statement query = rows_of<Targets>(database, evidence); query.next();) {
    Search& search = search_of(query, searches);
    Target& target = append(query, search.targets);
    sql::read<Targets>(query, target);
    require(target.stack < evidence.stacks.size() &&
            (!target.hop || *target.hop < search.hops.size()) &&
            (!target.other_hop || *target.other_hop < search.hops.size()) &&
            are_sizes(target.size, target.weight, target.viewed));
  }
  return searches;
}

void read_peaks(const Database& database, Evidence& evidence) {
  for (Statement query = rows_of<tables::Peaks>(database, evidence); query.next();) {
    Snapshot& peak = append(query, evidence.peaks);
    sql::read<tables::Peaks>(query, peak);
    require(fits(evidence, peak));
  }
  read_groups<tables::PeakGroups>(database, evidence, [&](size_t id) {
    return id < evidence.peaks.size() ? &evidence.peaks[id] : nullptr;
  });
  evidence.peak_searches =
      read_searches<tables::PeakSearches, tables::PeakHops, tables::PeakTargets>(database,
                                                                                 evidence);
  for (Statement query = rows_of<tables::Modules>(database, evidence); query.next();) {
    Search& search = search_of(query, evidence.peak_searches);
    Module& module = append(query, search.modules);
    sql::read<tables::Modules>(query, module);
    require((!module.parent || *module.parent < search.modules.size() - 1) &&
            (!module.hop || *module.hop < search.hops.size()));
  }
}

void check_file(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 || access(path.c_str(), R_OK) != 0) {
    throw RecordingError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  }
  if (!S_ISREG(file.st_mode))
    throw RecordingError(fmt::format("cannot read {}: it is not a regular file", path));
  if (file.st_size == 0) throw RecordingError(fmt::format("{} is empty", path));
}

void check_format(const Database& database, const std::string& path) {
  if (database.number("PRAGMA application_id") != kApplicationId) {
    throw DatabaseError(SQLITE_NOTADB, "foreign");
  }
  // SQLite reads the missing end of a last page as zeros.
  struct stat file {};
  require(stat(path.c_str(), &file) == 0 &&
          file.st_size >=
              database.number("PRAGMA page_count") * database.number("PRAGMA page_size"));
  if (const int64_t version = format_of(database); version > kFormatVersion) {
    throw RecordingError(
        fmt::format("{} is from a newer memwhy (format {}, and this one reads up to {}); upgrade "
                    "memwhy to open it",
                    path, version, kFormatVersion));
  }
}

}  // namespace

Evidence read_recording(const std::string& path, std::optional<int> attempt, Detail detail) {
  check_file(path);
  try {
    Database database = Database::for_reading(path);
    database.execute("BEGIN");
    check_format(database, path);
    Evidence evidence;
    choose_attempt(read_attempts(database), attempt, evidence);
    read_processes(database, evidence);
    read_periods(database, evidence);
    read_devices(database, evidence);
    if (detail == Detail::kLedgers) return evidence;
    read_stacks(database, evidence);
    read_usage(database, evidence);
    read_failed_allocations(database, evidence);
    evidence.searches =
        read_searches<tables::Searches, tables::Hops, tables::Targets>(database, evidence);
    if (format_of(database) == 1) return evidence;
    read_deaths(database, evidence);
    read_warnings(database, evidence);
    if (format_of(database) > 2) read_peaks(database, evidence);
    if (format_of(database) > 3) read_packages(database, evidence);
    return evidence;
  } catch (const DatabaseError& error) {
    if (error.code == SQLITE_NOTADB)
      throw RecordingError(fmt::format("{} is not a memwhy recording", path));
    if (error.code == SQLITE_CORRUPT || error.code == SQLITE_ERROR) {
      throw RecordingError(fmt::format("{} is truncated or damaged", path));
    }
    throw RecordingError(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

Evidence read_latest_attempt(const std::string& path, Detail detail) {
  Evidence evidence = read_recording(path, std::nullopt, detail);
  if (evidence.later_attempts.empty()) return evidence;
  return read_recording(path, evidence.later_attempts.back().attempt, detail);
}

}  // namespace memwhy
