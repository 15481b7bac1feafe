// The recording's tables. Creating, writing and reading a table all go by its one entry here, and
// docs/recording.md explains them. The names are part of the format, so they never change,
// even where the code has another word: `moments` are periods, and `steps` are hops.
//
// A row has three kinds of column. For example, in `targets`:
//
//     attempt | search, id | stack, step, size, weight, viewed
//     always    kPosition    the members of a Target, as `columns` lists them
//
// The primary key is the attempt, the position, and the first `kKeyColumns` members.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <tuple>

#include "model/evidence.h"

namespace memwhy::tables {

// Its key is `id` alone, so it has no attempt and no position.
struct Attempts {
  struct Row {
    Run run;
    bool finished = false;
    Exit exit;
  };
  static constexpr std::string_view kName = "attempts";
  static void columns(auto&& column, auto& row) {
    column("id", row.run.attempt);
    column("command", row.run.command);
    column("host", row.run.host);
    column("started_unix", row.run.started_unix);
    column("memory_limit", row.run.memory_limit);
    column("taken_by_others", row.run.taken_by_others);
    column("enforced_limit", row.run.enforced_limit);
    column("finished", row.finished);
    column("exit_code", row.exit.code);
    column("exit_signal", row.exit.signal);
    column("out_of_memory", row.exit.out_of_memory);
    column("stop", row.exit.stop);
    column("from_outside", row.run.from_outside);
    column("kernel_peak", row.exit.kernel_peak);
  }
};

struct Processes {
  using Row = Process;
  static constexpr std::string_view kName = "processes";
  static constexpr std::array<std::string_view, 1> kPosition{"id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("pid", row.pid);
    column("parent", row.parent);
    column("rank", row.rank);
    column("name", row.name);
    column("forked", row.forked);
    column("probed", row.probed);
    column("limits", row.flags);
    column("python_version", row.python_version);
    column("sampling_interval", row.sampling_interval);
    column("samples_taken", row.samples_taken);
    column("started", row.started);
    column("teardown", row.teardown);
    column("ended", row.ended);
    column("killed_for_memory", row.killed_for_memory);
    column("kernel_peak", row.kernel_peak);
    column("settings", row.settings);
    column("extensions", row.extensions);
  }
};

struct Frames {
  using Row = Frame;
  static constexpr std::string_view kName = "frames";
  static constexpr std::array<std::string_view, 1> kPosition{"id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("language", row.language);
    column("function", row.function);
    column("file", row.file);
    column("line", row.line);
    column("library", row.library);
    column("borrowed", row.borrowed);
    column("cell", row.cell);
    column("source", row.source);
    column("is_using", row.is_using);
  }
};

struct Stacks {
  using Row = Stack;
  static constexpr std::string_view kName = "stacks";
  static constexpr std::array<std::string_view, 1> kPosition{"id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("caller", row.caller);
    column("frame", row.frame);
  }
};

struct Packages {
  using Row = Package;
  static constexpr std::string_view kName = "packages";
  static constexpr std::array<std::string_view, 1> kPosition{"id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("path", row.path);
    column("name", row.name);
    column("version", row.version);
  }
};

struct Periods {
  using Row = Period;
  static constexpr std::string_view kName = "moments";
  static constexpr std::array<std::string_view, 0> kPosition{};
  static constexpr size_t kKeyColumns = 1;
  static void columns(auto&& column, auto& row) {
    column("id", row.id);
    column("end", row.end);
  }
};

struct Accounts {
  using Row = Account;
  static constexpr std::string_view kName = "accounts";
  static constexpr std::array<std::string_view, 1> kPosition{"moment"};
  static constexpr size_t kKeyColumns = 1;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("threads", row.threads);
    column("descriptors", row.descriptors);
    column("collections", row.collections);
    column("tensors", row.tensors);
    column("work", row.work);
    column("asleep", row.asleep);
    static const auto kLowNames = [] {
      std::array<std::string, kPartNames.size()> names;
      for (size_t part = 0; part < names.size(); ++part)
        names[part].append("low_").append(kPartNames[part]);
      return names;
    }();
    for (size_t part = 0; part < kPartNames.size(); ++part)
      column(kPartNames[part], row.ledger.parts[part]);
    for (size_t part = 0; part < kPartNames.size(); ++part)
      column(kLowNames[part], row.lowest.parts[part]);
  }
};

struct DeviceAccounts {
  using Row = DeviceAccount;
  static constexpr std::string_view kName = "device_accounts";
  static constexpr std::array<std::string_view, 1> kPosition{"moment"};
  static constexpr size_t kKeyColumns = 2;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("device", row.device);
    column("live", row.live);
    column("cached", row.cached);
    column("other", row.other);
    column("low_live", row.lowest_live);
    column("capacity", row.capacity);
    column("free", row.free);
  }
};

struct Usages {
  using Row = Usage;
  static constexpr std::string_view kName = "usage";
  static constexpr std::array<std::string_view, 1> kPosition{"moment"};
  static constexpr size_t kKeyColumns = 4;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("device", row.device);
    column("stack", row.stack);
    column("kind", row.kind);
    column("low", row.low);
    column("high", row.high);
    column("last", row.last);
    column("reserved", row.reserved);
    column("blocks", row.blocks);
    column("fresh", row.fresh);
  }
};

struct Deaths {
  using Row = Death;
  static constexpr std::string_view kName = "deaths";
  static constexpr std::array<std::string_view, 1> kPosition{"moment"};
  static constexpr size_t kKeyColumns = 5;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("stack", row.stack);
    column("kind", row.kind);
    column("device", row.device);
    column("born", row.born);
    column("bytes", row.bytes);
  }
};

struct Warnings {
  using Row = Warning;
  static constexpr std::string_view kName = "warnings";
  static constexpr std::array<std::string_view, 1> kPosition{"id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("time", row.time);
    column("bytes", row.bytes);
    column("cause", row.cause);
    column("title", row.title);
    column("holder", row.holder);
    column("function", row.site.function);
    column("file", row.site.file);
    column("line", row.site.line);
    column("cell", row.site.cell);
  }
};

struct Marks {
  using Row = MarkReading;
  static constexpr std::string_view kName = "marks";
  static constexpr std::array<std::string_view, 1> kPosition{"moment"};
  static constexpr size_t kKeyColumns = 2;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("name", row.name);
    column("count", row.count);
    column("seconds", row.seconds);
  }
};

struct Searches {
  using Row = Search;
  static constexpr std::string_view kName = "searches";
  static constexpr std::array<std::string_view, 1> kPosition{"id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("time", row.time);
    column("work", row.work);
    column("outcome", row.outcome);
    column("collector_enabled", row.collector_enabled);
    column("objects_visited", row.objects_visited);
    column("is_census", row.is_census);
    column("is_exact", row.is_exact);
    column("made_outside_scopes", row.scopes.made_outside);
    column("detached_from_scopes", row.scopes.detached);
  }
};

struct Hops {
  using Row = Hop;
  static constexpr std::string_view kName = "steps";
  static constexpr std::array<std::string_view, 2> kPosition{"search", "id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("parent", row.parent);
    column("link", row.link);
    column("label", row.label);
    column("type", row.type);
    column("length", row.length);
    column("count", row.count);
    column("capacity", row.capacity);
  }
};

struct Targets {
  using Row = Target;
  static constexpr std::string_view kName = "targets";
  static constexpr std::array<std::string_view, 2> kPosition{"search", "id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("stack", row.stack);
    column("step", row.hop);
    column("size", row.size);
    column("weight", row.weight);
    column("viewed", row.viewed);
    column("dominators", row.dominators);
    column("other_step", row.other_hop);
  }
};

struct FailedAllocations {
  using Row = FailedAllocation;
  static constexpr std::string_view kName = "shortages";
  static constexpr std::array<std::string_view, 0> kPosition{};
  static constexpr size_t kKeyColumns = 1;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("device", row.device);
    column("time", row.time);
    column("stack", row.stack);
    column("requested", row.requested);
    column("live", row.live);
    column("cached", row.cached);
    column("went_on", row.went_on);
  }
};

struct FailedAllocationGroups {
  using Row = BlockGroup;
  static constexpr std::string_view kName = "shortage_shares";
  static constexpr std::array<std::string_view, 2> kPosition{"process", "id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("stack", row.stack);
    column("kind", row.kind);
    column("module", row.module);
    column("size", row.size);
    column("bytes", row.bytes);
    column("first_born", row.first_born);
    column("last_born", row.last_born);
  }
};

struct Peaks {
  using Row = Snapshot;
  static constexpr std::string_view kName = "peaks";
  static constexpr std::array<std::string_view, 1> kPosition{"id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("process", row.process);
    column("device", row.device);
    column("time", row.time);
  }
};

struct PeakGroups : FailedAllocationGroups {
  static constexpr std::string_view kName = "peak_shares";
  static constexpr std::array<std::string_view, 2> kPosition{"peak", "id"};
};

struct PeakSearches : Searches {
  static constexpr std::string_view kName = "peak_searches";
};

struct PeakHops : Hops {
  static constexpr std::string_view kName = "peak_steps";
};

struct PeakTargets : Targets {
  static constexpr std::string_view kName = "peak_targets";
};

struct Modules {
  using Row = Module;
  static constexpr std::string_view kName = "modules";
  static constexpr std::array<std::string_view, 2> kPosition{"search", "id"};
  static constexpr size_t kKeyColumns = 0;
  static void columns(auto&& column, auto& row) {
    column("address", row.address);
    column("parent", row.parent);
    column("name", row.name);
    column("step", row.hop);
  }
};

// All but the attempts.
using OfAnAttempt =
    std::tuple<Processes, Frames, Stacks, Periods, Accounts, DeviceAccounts, Usages, Deaths, Marks,
               Warnings, Searches, Hops, Targets, FailedAllocations, FailedAllocationGroups, Peaks,
               PeakGroups, PeakSearches, PeakHops, PeakTargets, Modules, Packages>;

}  // namespace memwhy::tables
