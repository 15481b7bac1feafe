// Finds what holds the memory of a process that keeps running, by reading it from outside.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collect/graph/budget.h"
#include "collect/graph/python/interpreter.h"
#include "collect/graph/targets.h"

namespace memwhy::graph {

struct Task {
  int pid = 0;
  // Those that are live now. If it is null, only the census is taken.
  std::function<std::vector<Sample>()> samples;
  Budget::Limits limits;
  // Whether a census also walks libraries' own variables, which for PyTorch takes seconds.
  bool counts_libraries = false;
  // It walks only the job's own modules and the running frames, which is ten times as quick.
  bool stays_in_job = false;
  Bytes grew = 0;  // These four are as in SearchOrder.
  std::set<std::string> in_pass;
  bool is_for_peak = false;
  bool seeks_small_objects = false;
};

struct Result {
  Search search;  // Of the samples. Its outcome says why, if there is no census.
  std::optional<Search> census;
  Interpreter python;
};

Result search_python(const Task& task, PageSource& pages);

// The same, for an interpreter that is known already.
Result search_python(const Task& task, PageSource& pages, const Interpreter& interpreter);

}  // namespace memwhy::graph
