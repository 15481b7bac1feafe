// What the search policy asks of one search.
#pragma once

#include <set>
#include <string>

#include "model/units.h"

namespace memwhy {

struct SearchOrder {
  ProcessId process = 0;
  std::set<StackId> stacks;   // With none, it is for a census alone.
  std::set<StackId> pools;    // Those of them whose blocks a library divides.
  std::set<StackId> largest;  // Of them, the largest of each growing line.
  Bytes grew = 0;             // Under those stacks, when the search was asked for.
  // The functions on those stacks that run within a model's forward pass. What they hold ends with
  // the pass, so it is not worth a long search.
  std::set<std::string> in_pass;
  // The job's own .NET methods on those stacks. A variable on a thread's stack is named by one.
  std::set<std::string> methods;

  // One walk, with no census, that also lists PyTorch's modules.
  bool is_for_peak = false;
  bool is_stopped = false;  // The process waits, so the walk need not keep to its own variables.
  bool seeks_small_objects = false;
  bool may_be_loading = true;  // No line that it is for grows with the job's steps or requests.
};

}  // namespace memwhy
