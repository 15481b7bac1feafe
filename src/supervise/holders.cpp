#include "supervise/holders.h"

#include "analyze/frameworks/python/python.h"
#include "analyze/holder_paths.h"
#include "collect/searcher.h"
#include "output/holders.h"
#include "output/terminal.h"
#include "supervise/attach.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

std::string why_no_census(int pid, const graph::Result& result) {
  const graph::Interpreter& python = result.python;
  if (result.search.outcome != SearchOutcome::kNoRuntime)
    return why_incomplete(result.search.outcome).value_or("");
  if (python.version != 0) return unreadable_python(python.version, python.is_free_threaded);
  return fmt::format(
      "it runs {}, and not CPython; for a launcher, give the pid of one of its workers",
      proc::program_name(pid));
}

}  // namespace

void print_holders(int pid, bool as_json) {
  require_watchable(pid);
  if (const auto reason = why_unreadable(pid)) throw Failure(kBadInput, *reason);
  const std::string command = command_of(pid).text();
  become_expendable();
  graph::ProcessPages pages(pid, graph::open_memory(pid));
  graph::Result result = graph::search_python({pid, {}, limits_for_search(), true}, pages);
  if (!result.census) {
    throw Failure(kBadInput, fmt::format("cannot read the objects of {}: {}", pid,
                                         why_no_census(pid, result)));
  }
  const HoldersReport report{pid, command, proc::status(pid).value_or(proc::Status{}).anonymous,
                             std::move(*result.census)};
  print(as_json ? holders_json(report) : holders_text(report, style_for(STDOUT_FILENO).width));
}

}  // namespace memwhy
