#include "recorder/search_channel.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <span>
#include <vector>

#include "recorder/untrusted.h"

namespace memwhy {

void SearchChannel::request(const SearchOrder& order) {
  const auto& [stacks, pools, package, budget] = order;
  const auto write = [this](const std::set<StackId>& from, std::span<uint32_t> to) {
    const std::vector<uint32_t> nodes = stacks_.nodes_of(from);
    const auto count = static_cast<uint32_t>(std::min(nodes.size(), to.size()));
    std::copy_n(nodes.begin(), count, to.begin());
    return count;
  };
  protocol::SearchRequest& request = tables_.control.search;
  request.work_ms = static_cast<uint32_t>(budget.work * 1000);
  request.pause_ms = static_cast<uint32_t>(budget.pause * 1000);
  request.budget_bytes = budget.memory;
  request.package[package.copy(request.package, sizeof request.package - 1)] = '\0';
  request.stack_count = write(stacks, request.stacks);
  request.pool_count = write(pools, request.pools);
  awaited_serial_ = ++requests_;
  request.serial.store(requests_, std::memory_order_release);
}

Bytes SearchChannel::bytes_held() const { return bounded(tables_.search.bytes_held); }

std::optional<Search> SearchChannel::take_result() {
  const protocol::SearchResult& result = tables_.search;
  if (!awaited_serial_ || result.serial.load(std::memory_order_acquire) != *awaited_serial_) {
    return std::nullopt;
  }
  awaited_serial_.reset();
  Search search{.process = process_,
                .pause = static_cast<Seconds>(bounded(result.pause_ns)) * 1e-9,
                .outcome = std::min(SearchOutcome{result.outcome}, SearchOutcome::kFailed),
                .collector_enabled = result.collector_enabled != 0,
                .objects_visited = bounded(result.objects_visited)};
  for (const protocol::Step& step :
       std::span(result.steps, std::min(result.step_count, protocol::kMaxSearchSteps))) {
    search.steps.push_back({index_below(step.parent, search.steps.size()),
                            std::min(Link{step.link}, protocol::kLastLink), text_of(step.label),
                            text_of(step.type),
                            step.length >= 0 ? std::optional(bounded(step.length)) : std::nullopt});
  }
  for (const protocol::Target& target :
       std::span(result.targets, std::min(result.target_count, protocol::kMaxSearchTargets))) {
    search.targets.push_back({stacks_.translate(target.stack),
                              index_below(target.step, search.steps.size()), bounded(target.size),
                              bounded(target.weight), bounded(target.viewed)});
  }
  return search;
}

}  // namespace memwhy
