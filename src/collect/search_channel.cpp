#include "collect/search_channel.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <span>
#include <vector>

#include "collect/untrusted.h"
#include "trace/log.h"

namespace memwhy {
namespace {

const char* name_of(SearchOutcome outcome) {
  switch (outcome) {
    case SearchOutcome::kComplete: return "complete";
    case SearchOutcome::kOutOfTime: return "out of time";
    case SearchOutcome::kOutOfMemory: return "out of memory";
    default: return "failed";
  }
}

}  // namespace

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
  trace::log("requested a search of process {} for {} stacks, within {:.2f} s and {} MiB", process_,
             stacks.size(), budget.pause, budget.memory / kMiB);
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
  for (const protocol::Hop& hop :
       std::span(result.hops, std::min(result.hop_count, protocol::kMaxSearchHops))) {
    search.hops.push_back({index_below(hop.parent, search.hops.size()),
                           std::min(Link{hop.link}, protocol::kLastLink), text_of(hop.label),
                           text_of(hop.type),
                           hop.length >= 0 ? std::optional(bounded(hop.length)) : std::nullopt});
  }
  for (const protocol::Target& target :
       std::span(result.targets, std::min(result.target_count, protocol::kMaxSearchTargets))) {
    search.targets.push_back({stacks_.translate(target.stack),
                              index_below(target.hop, search.hops.size()), bounded(target.size),
                              bounded(target.weight), bounded(target.viewed)});
  }
  const auto is_reached = [](const Target& target) { return target.hop.has_value(); };
  trace::log("search of process {} ended: {}, {} of {} blocks reached, {} objects in {:.3f} s",
             process_, name_of(search.outcome), std::ranges::count_if(search.targets, is_reached),
             search.targets.size(), search.objects_visited, search.pause);
  return search;
}

}  // namespace memwhy
