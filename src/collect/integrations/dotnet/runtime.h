// All that the recorder knows of .NET. For a process that runs no .NET, every answer is empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "collect/integrations/dotnet/loaded_code.h"
#include "collect/integrations/dotnet/perf_map.h"
#include "collect/proc.h"
#include "common/protocol/tables.h"
#include "model/evidence.h"

namespace memwhy {

class DotnetRuntime {
 public:
  DotnetRuntime(int pid, const protocol::Tables& tables)
      : tables_(tables), perf_map_(pid), loaded_(pid, tables.dotnet.loaded) {}

  // Such a heap grows without calls that the probe samples, so only smaps shows its size.
  static bool has_managed_heap(const Process& process) { return process.runs_dotnet(); }

  // While this stays the same, that heap has hardly grown. Empty if the hook does not tell.
  using HeapState = std::optional<std::pair<uint64_t, uint64_t>>;
  [[nodiscard]] HeapState heap_state() const;

  // The addresses that are reserved for that heap.
  [[nodiscard]] std::vector<proc::AddressRange> heap_ranges() const;

  // The method at `address`, or nothing if that is native code. `path` is of the file that is
  // mapped there, and empty if none is. `callee` is what is called there, if that is known.
  std::optional<Frame> frame_at(uint64_t address, std::string_view path,
                                const Frame* callee = nullptr);

  [[nodiscard]] const PerfMap& perf_map() const { return perf_map_; }

  // Fills in the counts of collections and of TorchSharp's tensors.
  void add_counts(Account& account) const;

 private:
  const protocol::Tables& tables_;
  PerfMap perf_map_;
  dotnet::LoadedCode loaded_;
};

}  // namespace memwhy
