// What was measured about a run. It holds no conclusions, so a newer diagnosis can reread it.
// Times are seconds since the job started, and sizes are bytes.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/tables.h"
#include "model/devices.h"
#include "model/holders.h"
#include "model/ledger.h"
#include "model/peaks.h"
#include "model/units.h"

namespace memwhy {

using protocol::BlockKind;

enum class Language : uint8_t { kNative, kPython, kDotnet };

struct Frame {
  Language language = Language::kNative;
  std::string function;
  std::string file;       // Empty if unknown.
  int line = 0;           // 0 if unknown.
  std::string library;    // Of a native frame, or the assembly of a .NET one.
  bool borrowed = false;  // Taken from the Python thread for which a pool thread seemed to work.
  // In a notebook, whose cells are in no file: the cell's number, and the text of the line.
  std::optional<int> cell;
  std::string source;
  bool is_using = false;  // The line is a `using` declaration of C#.

  auto operator<=>(const Frame&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Stacks form a tree, in which a caller precedes its callees. Stack 0 is the empty one.
struct Stack {
  StackId caller = 0;
  uint32_t frame = 0;
};

// One top-level folder or module of an installed Python package.
struct Package {
  std::string path;  // "/venv/lib/python3.11/site-packages/sklearn"
  std::string name;  // As pip knows it: "scikit-learn"
  std::string version;
};

// One process image: from a fork or exec to the next exec or the exit.
struct Process {
  int pid = 0;
  std::optional<ProcessId> parent;
  std::optional<int> rank;
  std::string name;
  bool forked = false;
  bool probed = false;  // Otherwise only /proc was read.
  uint32_t flags = 0;   // Bits of protocol::ProcessFlag.
  uint32_t python_version = 0;
  Bytes sampling_interval = 0;
  uint64_t samples_taken = 0;
  Seconds started = 0;
  std::optional<Seconds> teardown;
  std::optional<Seconds> ended;
  bool killed_for_memory = false;  // By the kernel.
  Bytes kernel_peak = 0;  // Its highest resident size, as the kernel counts it. 0 if unknown.
  // Those of its variables that some advice names, with spaces between them: "A=1 B=system".
  std::string settings;
  // The folders and modules of packages whose native code it has loaded: "numpy ujson".
  std::string extensions;

  [[nodiscard]] bool runs_dotnet() const { return (flags & protocol::kRunsDotnet) != 0; }
  bool operator==(const Process&) const = default;
};

// What the blocks of one stack have in common within their process, as one number.
inline uint64_t source_of(StackId stack, BlockKind kind, DeviceId device) {
  return uint64_t{stack} << 16 | static_cast<uint64_t>(kind) << 8 | device;
}

// How the live blocks from one stack changed during a period. A stack without a row is unchanged.
struct Usage {
  ProcessId process = 0;
  StackId stack = 0;
  BlockKind kind = BlockKind::kNone;
  Bytes low = 0;  // Resident. The range includes the value with which the period began.
  Bytes high = 0;
  Bytes last = 0;
  Bytes reserved = 0;  // At the end, resident or not.
  int64_t blocks = 0;  // At the end.
  Bytes fresh = 0;     // Born in the period, and alive at a reading.
  DeviceId device = kHost;

  [[nodiscard]] uint64_t source() const { return source_of(stack, kind, device); }
  [[nodiscard]] std::pair<ProcessId, uint64_t> key() const { return {process, source()}; }
};

// Blocks from one stack that were freed during a period, and had been seen before it. Those whose
// ages are within a factor of two share a row, which has the birth of the oldest.
struct Death {
  ProcessId process = 0;
  StackId stack = 0;
  BlockKind kind = BlockKind::kNone;
  DeviceId device = kHost;
  int64_t born = 0;  // The reading that first saw them, numbered as the ids of periods are.
  Bytes bytes = 0;

  [[nodiscard]] uint64_t source() const { return source_of(stack, kind, device); }
};

// A process at the reading where the whole tree was highest, and its extremes during the period.
struct Account {
  ProcessId process = 0;
  Ledger ledger;
  Ledger lowest;
  int threads = 0;
  int descriptors = 0;
  int64_t collections = 0;         // By .NET, so far.
  std::optional<int64_t> tensors;  // As TorchSharp counts them.
  // Both run from its start, and are absent from a recording of format 1.
  std::optional<Seconds> work;    // Processor time, of all its threads.
  std::optional<Seconds> asleep;  // Time with nothing to do. Waiting for a processor is not that.
};

// A step or phase of one process, as of the end of a period. Both numbers run from its start.
struct MarkReading {
  ProcessId process = 0;
  std::string name;
  int64_t count = 0;
  Seconds seconds = 0;  // Within it.
};

// One reading, or several that were merged as they aged. It begins where the one before ends.
struct Period {
  int64_t id = 0;
  Seconds end = 0;
  std::vector<Account> accounts;  // In order of process.
  std::vector<Usage> usage;       // In order of key.
  std::vector<MarkReading> marks;
  std::vector<DeviceAccount> devices;
  std::vector<Death> deaths;  // In order of process, source and birth.
};

// What memwhy said while the job ran, so that the final report can say what came of it.
struct Warning {
  Seconds time = 0;
  Bytes bytes = 0;
  std::string cause;
  std::string title;
  std::optional<std::string> holder;
  Frame site;  // Empty if it had none.
};

// How an attempt ran out of memory, unless the kernel killed it.
enum class Stop : uint8_t {
  kNone,
  kAtLimit,  // These two are memwhy's doing.
  kForRestart,
  kRefusal,    // It failed after a request was refused.
  kByAnother,  // Some other program killed a process of it near the limit, as Ray and oomd do.
};

struct Exit {
  std::optional<int> code;
  std::optional<int> signal;
  bool out_of_memory = false;
  Stop stop = Stop::kNone;
  Bytes kernel_peak = 0;  // Of its largest process that was waited for. 0 if unknown.
};

// One start of the command.
struct Run {
  int attempt = 0;
  std::string command;
  std::string host;
  int64_t started_unix = 0;
  Bytes memory_limit = 0;     // The lowest of the cgroups', the machine's and ours. 0 if unknown.
  Bytes taken_by_others = 0;  // Under that limit, when it was found.
  std::optional<Bytes> enforced_limit;
  std::optional<Exit> exit;
  bool from_outside = false;  // It was running already, and only /proc was read.

  [[nodiscard]] Bytes room() const { return memory_limit - taken_by_others; }

  // `available` is how much of the real limit the job can have.
  void set_limit(Bytes real, Bytes available) {
    memory_limit = std::min(real, enforced_limit.value_or(real));
    taken_by_others = std::max<Bytes>(0, memory_limit - available);
  }
};

// Of one attempt.
struct Evidence {
  Run run;
  std::vector<Process> processes;
  std::vector<Frame> frames;
  std::vector<Stack> stacks{Stack{}};
  std::vector<Package> packages;
  std::vector<Period> periods;
  std::vector<Search> searches;
  // For the host, each process at the tree's highest. For a GPU, each process at its own.
  std::vector<Snapshot> peaks;
  std::vector<Search> peak_searches;  // Brief ones, for all that was live.
  std::vector<Warning> warnings;
  std::map<ProcessId, FailedAllocation> failed_allocations;
  std::vector<Run> earlier_attempts;
  std::vector<Run> later_attempts;
  bool is_window = false;  // A stretch of a run. Its first period is how things stood before it.

  [[nodiscard]] std::vector<Run> attempts() const {
    std::vector<Run> all = earlier_attempts;
    all.push_back(run);
    all.insert(all.end(), later_attempts.begin(), later_attempts.end());
    return all;
  }

  // The longest in any process.
  [[nodiscard]] Bytes sampling_interval() const {
    Bytes longest = 0;
    for (const Process& process : processes) longest = std::max(longest, process.sampling_interval);
    return longest;
  }

  [[nodiscard]] Seconds duration() const { return periods.empty() ? 0 : periods.back().end; }

  // Innermost first.
  [[nodiscard]] std::vector<const Frame*> frames_of(StackId stack) const {
    std::vector<const Frame*> result;
    for (; stack != 0; stack = stacks[stack].caller) result.push_back(&frames[stacks[stack].frame]);
    return result;
  }
};

}  // namespace memwhy
