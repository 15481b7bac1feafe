// The parts of a process that are not in any heap: its libraries' variables, and its threads.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "collect/graph/memory/memory.h"
#include "collect/symbols/data_symbols.h"

namespace memwhy::graph {

struct Library {
  proc::Mapping first;  // At offset 0.
  std::string name;     // Without its folder.
  std::vector<Range> variables;
  uint64_t thread_local_size = 0;
};

class Process {
 public:
  struct ThreadLocals {
    const Library* library;
    Range block;
  };

  Process(int pid, Memory& memory);

  [[nodiscard]] const std::vector<Library>& libraries() const { return libraries_; }
  DataSymbols& symbols_of(const Library& library);

  // For a thread that is waiting, only the part that is in use.
  std::vector<Range> stacks();
  std::vector<ThreadLocals> thread_locals();

 private:
  struct Thread {
    int id;
    Address descriptor;  // glibc's.
  };

  void add_library(const proc::Mapping& first);
  std::vector<Thread> threads();
  std::map<uint64_t, const Library*> libraries_by_module();

  int pid_;
  Memory& memory_;
  std::vector<Library> libraries_;
  std::map<const Library*, DataSymbols> symbols_;
};

}  // namespace memwhy::graph
