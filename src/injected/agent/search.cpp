// The agent's entry point. The probe calls it on a short-lived thread with all signals blocked.

#include <algorithm>

#include "common/protocol/tables.h"
#include "injected/agent/answer.h"
#include "injected/agent/roots.h"
#include "injected/agent/sandbox.h"
#include "injected/agent/unreached.h"
#include "injected/agent/walk.h"

namespace memwhy::agent {
namespace {

using protocol::SearchOutcome;

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kTimeToAnswer = 30 * kMillisecond;

struct Task {
  protocol::Tables& tables;
  const cpython::Layout& layout;
  const Api& api;
  const Allocator& allocator;
  Budget& budget;
  uintptr_t youngest;
};

void search(void* argument) {
  const auto& [tables, layout, api, allocator, budget, youngest] = *static_cast<Task*>(argument);
  // The walk watches the clock itself. The alarm is for a tp_traverse that never returns.
  set_alarm(budget.pause_left_ns() + 10 * kMillisecond);
  NativeMemory memory(budget, allocator);
  Python python(layout, api, memory, budget);
  Targets targets(tables);
  Walk walk(python, memory, targets, budget);
  Roots roots(python, walk, budget, tables.control.search.package);
  Unreached unreached(python, walk, budget);

  roots.walk_users();
  walk.follow_native(Walk::Depth::kFar);
  walk.follow_large(0.4);
  walk.follow_native(Walk::Depth::kFar);
  roots.walk_libraries();
  walk.follow_rest();
  if (!walk.is_over()) unreached.walk_from(youngest);
  walk.follow_native(Walk::Depth::kMiddle);
  // The search is complete here. Time that is left goes on the depths of large native structures,
  // which behind a library's wrappers are mostly its registries.
  SearchOutcome outcome = budget.outcome();
  walk.follow_native(Walk::Depth::kAll);

  set_alarm(budget.pause_left_ns() + kTimeToAnswer);
  if (!Answer(python, walk, roots, unreached, budget, tables.search).write(targets))
    outcome = SearchOutcome::kOutOfTime;
  tables.search.objects_visited = walk.nodes().size();
  tables.search.outcome = outcome;
}

// A new list goes to the end of the youngest generation, so its link leads to that list's head.
uintptr_t find_youngest(const Api& api) {
  const Object list = api.new_list(0);
  if (list == 0) {
    api.clear_error();
    return 0;
  }
  const uintptr_t head = load(list - 16) & ~uintptr_t{3};
  api.release(list);
  return head;
}

}  // namespace

// It holds the GIL throughout, so no reference is kept across a switch, and none is needed.
extern "C" __attribute__((visibility("default"))) void memwhy_search(
    protocol::Tables& tables, const cpython::Interpreter& interpreter) {
  Api api{};
  const Allocator allocator = Allocator::find();
  if (!api.bind() || !interpreter.is_running()) return;
  const int gil = api.take_gil();
  const uint64_t start = now_ns();
  const bool collector_enabled =
      api.disable_collector() != 0;  // Or our one allocation might run it.
  const uintptr_t youngest = find_youngest(api);
  if (collector_enabled) api.enable_collector();
  {
    const protocol::SearchRequest& request = tables.control.search;
    Budget budget({request.work_ms * kMillisecond, request.pause_ms * kMillisecond},
                  request.budget_bytes, tables.search.bytes_held);
    Task task{tables, *interpreter.layout, api, allocator, budget, youngest};
    run_in_sandbox(search, &task);
  }
  tables.search.collector_enabled = collector_enabled ? 1 : 0;
  tables.search.pause_ns = now_ns() - start;
  api.release_gil(gil);
}

}  // namespace memwhy::agent
