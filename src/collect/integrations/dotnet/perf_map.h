// Names the methods that .NET has compiled, from the list that it writes for perf.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "collect/descriptor.h"
#include "model/evidence.h"

namespace memwhy {

struct CompiledMethod {
  uint64_t begin;
  std::string function;
};

class PerfMap {
 public:
  explicit PerfMap(int pid) : pid_(pid) {}

  struct Method {
    uint64_t begin;
    std::string signature;
  };

  // Null if there is none.
  const Method* method_at(uint64_t address);

  // Of the methods that have been listed so far, where the code of those with these names lies.
  // They are given by their ends.
  [[nodiscard]] std::map<uint64_t, CompiledMethod> code_of(
      const std::set<std::string>& functions) const;

 private:
  void read_new_lines();

  int pid_;
  Descriptor file_;
  int tries_ = 0;
  std::string unfinished_;
  std::map<uint64_t, Method> methods_;  // By their ends.
};

// "void [job] Net.Layer::Forward(int32)[Optimized]" is Net.Layer.Forward, in the assembly job.
Frame frame_of_method(std::string_view signature);

}  // namespace memwhy
