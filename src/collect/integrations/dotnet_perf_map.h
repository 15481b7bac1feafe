// Names the methods that .NET has compiled, from the list that it writes for perf.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "collect/descriptor.h"
#include "model/evidence.h"

namespace memwhy {

class PerfMap {
 public:
  explicit PerfMap(int pid) : pid_(pid) {}

  std::optional<Frame> describe(uint64_t address);

 private:
  struct Method {
    uint64_t begin;
    std::string signature;
  };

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
