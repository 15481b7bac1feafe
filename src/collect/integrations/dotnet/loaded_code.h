// The modules, classes and compiled methods of one process, as the profiler has listed them.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "collect/integrations/dotnet/assembly.h"
#include "common/protocol/dotnet.h"

namespace memwhy::dotnet {

class LoadedCode {
 public:
  struct Class {
    uint64_t module = 0;
    uint32_t token = 0;
    std::vector<uint64_t> arguments;
  };

  LoadedCode(int pid, const protocol::LoadedList& list) : pid_(pid), list_(list) {}

  const std::unordered_map<uint64_t, Class>& classes();  // By id.
  Assembly& assembly_of(uint64_t module);
  [[nodiscard]] bool is_of_framework(uint64_t module) const;

  // For an address in the compiled method that starts at `begin`. `callee` is the name of the
  // method that is called there, if that is known.
  std::optional<Statement> statement_at(uint64_t begin, uint64_t address, std::string_view callee);

 private:
  struct Module {
    std::filesystem::path path;
    std::unique_ptr<Assembly> assembly;  // Once it has been needed.
  };
  struct Code {
    uint64_t module = 0;
    uint32_t token = 0;
    std::vector<protocol::CodeRange> ranges;
  };

  void read_new_entries();
  void add(const protocol::Loaded& entry, std::string_view details);

  int pid_;
  const protocol::LoadedList& list_;
  size_t words_read_ = 0;
  std::map<uint64_t, Module> modules_;
  std::unordered_map<uint64_t, Class> classes_;
  std::unordered_map<uint64_t, Code> code_;  // By its first address.
};

}  // namespace memwhy::dotnet
