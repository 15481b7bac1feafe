// Names a model's modules by their addresses, from the searches that listed them.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "model/evidence.h"

namespace memwhy {

// `table`, for the holder "main(): table".
std::string without_function(const std::string& holder);

// For the attention of the fourth of twelve blocks:
struct ModuleName {
  std::string model;    // model
  std::string pattern;  // model.blocks[*].attention
  std::string type;     // Attention
  // The outermost module on the way that is one of a numbered series.
  std::string series;    // model.blocks[*], or empty
  int64_t instance = 0;  // The address of model.blocks[3].
  int64_t series_length = 0;
};

class ModuleNames {
 public:
  explicit ModuleNames(const Evidence& evidence);

  // Null if no search met it.
  [[nodiscard]] const ModuleName* find(ProcessId process, int64_t address) const;

  // For a path through a module: its model if the path leads to a weight, and otherwise the
  // module's attribute.
  [[nodiscard]] std::optional<std::string> holder_on(const Search& search,
                                                     std::span<const uint32_t> path) const;

 private:
  void add(const Search& search);

  std::map<std::pair<ProcessId, int64_t>, ModuleName> names_;
  std::map<std::pair<const Search*, uint32_t>, int64_t> addresses_;  // By hop.
};

}  // namespace memwhy
