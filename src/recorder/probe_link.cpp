#include "recorder/probe_link.h"

#include <algorithm>
#include <cstring>

namespace memwhy {
namespace {

template <size_t Size>
std::string text_of(const char (&text)[Size]) {
  return {text, strnlen(text, Size)};
}

Bytes bounded(uint64_t bytes) { return static_cast<Bytes>(std::min(bytes, uint64_t{1} << 46)); }

std::optional<uint32_t> index_below(uint32_t index, size_t bound) {
  return index < bound ? std::optional(index) : std::nullopt;
}

}  // namespace

ProbeLink::ProbeLink(ProcessId id, int pid, SharedTables tables, LiveBlocks blocks,
                     StackStore& store)
    : id_(id),
      tables_(std::move(tables)),
      blocks_(std::move(blocks)),
      stacks_(store, pid, *tables_) {}

void ProbeLink::read_header(Process& process, const RunClock& clock) const {
  const protocol::Header& header = tables_->header;
  process.limits = header.limits;
  process.python_version = header.python_version;
  process.sampling_interval = bounded(header.interval);
  process.samples_taken = bounded(header.samples_taken);
  if (const uint64_t teardown = header.teardown_ns)
    process.teardown = std::clamp(clock.at(teardown), 0.0, clock.now());
}

void ProbeLink::learn_stacks(std::span<const LiveBlock> blocks) {
  stacks_.expire_mappings();
  for (const LiveBlock& live : blocks) {
    if (live.is_new) stacks_.translate(live.block.stack);
  }
}

void ProbeLink::add_usage(std::span<const LiveBlock> blocks, std::vector<Usage>& rows) {
  for (auto& [key, tally] : tallies_) tally = {.before = tally.now};
  for (const auto& [block, resident, is_new] : blocks) {
    if (block.kind == BlockKind::kAllocatorMapping) continue;
    Usage& usage = tallies_[{stacks_.translate(block.stack), block.kind, block.device}].now;
    const Bytes bytes = block.backed != 0 ? bounded(block.weight) : resident;
    const auto add = [](Bytes& sum, uint64_t more) { sum = bounded(sum + more); };
    add(usage.last, bytes);
    add(usage.reserved, block.weight);
    add(usage.blocks, std::max<uint64_t>(1, block.weight / std::max<uint64_t>(block.size, 1)));
    if (is_new) add(usage.fresh, bytes);
  }
  for (const auto& [key, tally] : tallies_) {
    const auto& [before, now] = tally;
    if (now.last == before.last && now.reserved == before.reserved && now.fresh == 0) continue;
    const auto& [stack, kind, device] = key;
    rows.push_back({id_, stack, kind, std::min(before.last, now.last),
                    std::max(before.last, now.last), now.last, now.reserved, now.blocks, now.fresh,
                    device});
  }
  std::erase_if(tallies_, [](const auto& entry) { return entry.second.now.blocks == 0; });
}

void ProbeLink::add_marks(std::vector<MarkReading>& rows, const RunClock& clock) const {
  const Seconds now = clock.now();
  for (const protocol::Mark& mark : tables_->marks) {
    if (mark.is_named == 0) break;
    const Seconds closed = static_cast<Seconds>(mark.closed_ns) * 1e-9;
    const uint64_t since = mark.open_since_ns;
    const Seconds seconds = closed + (since != 0 ? now - clock.at(since) : 0);
    rows.push_back(
        {id_, text_of(mark.name), bounded(mark.count), std::clamp(seconds, 0.0, now + 1)});
  }
}

void ProbeLink::add_dotnet_counts(Account& account) const {
  account.collections = bounded(tables_->dotnet.collections);
  if (const uint64_t tensors = tables_->dotnet.tensors) account.tensors = bounded(tensors - 1);
}

std::vector<DeviceAccount> ProbeLink::read_devices() {
  std::vector<DeviceAccount> accounts;
  for (DeviceId device = 1; device <= protocol::kMaxDevices; ++device) {
    protocol::DeviceCounters& counters = tables_->devices.counters[device - 1];
    const uint64_t now = counters.allocated;
    if (counters.reserved == 0) continue;
    const Bytes live = bounded(std::max(now, counters.highest.exchange(now)));
    accounts.push_back({.process = id_,
                        .device = device,
                        .live = live,
                        .cached = std::max<Bytes>(0, bounded(counters.reserved) - live),
                        .lowest_live = bounded(std::min(now, counters.lowest.exchange(now)))});
  }
  return accounts;
}

std::optional<Shortage> ProbeLink::take_shortage(const RunClock& clock) {
  const protocol::Shortage& noted = tables_->devices.shortage;
  const uint32_t version = noted.version;
  if (version == shortage_version_ || version % 2 != 0) return std::nullopt;
  std::map<StackId, Bytes> shares;
  for (const auto [stack, bytes] : noted.shares) {
    if (bytes == 0) continue;
    Bytes& sum = shares[stacks_.translate(stack)];
    sum = bounded(sum + bounded(bytes));
  }
  const Bytes live = bounded(noted.allocated);
  Shortage shortage{id_,
                    noted.device,
                    std::clamp(clock.at(noted.time_ns), 0.0, clock.now()),
                    stacks_.translate(noted.stack),
                    bounded(noted.requested),
                    live,
                    std::max<Bytes>(0, bounded(noted.reserved) - live),
                    {shares.begin(), shares.end()}};
  if (noted.version != version) return std::nullopt;
  shortage_version_ = version;
  return shortage;
}

void ProbeLink::sample_finely() {
  constexpr int32_t kFineSamples = 4000;
  if (!std::exchange(sampled_finely_, true)) tables_->control.fine_samples = kFineSamples;
}

void ProbeLink::request_search(const SearchOrder& order) {
  const auto& [stacks, pools, package, budget] = order;
  const auto write = [this](const std::set<StackId>& from, std::span<uint32_t> to) {
    const std::vector<uint32_t> nodes = stacks_.nodes_of(from);
    const auto count = static_cast<uint32_t>(std::min(nodes.size(), to.size()));
    std::copy_n(nodes.begin(), count, to.begin());
    return count;
  };
  protocol::SearchRequest& request = tables_->control.search;
  request.work_ms = static_cast<uint32_t>(budget.work * 1000);
  request.pause_ms = static_cast<uint32_t>(budget.pause * 1000);
  request.budget_bytes = budget.memory;
  request.package[package.copy(request.package, sizeof request.package - 1)] = '\0';
  request.stack_count = write(stacks, request.stacks);
  request.pool_count = write(pools, request.pools);
  awaited_serial_ = ++searches_requested_;
  request.serial.store(searches_requested_, std::memory_order_release);
}

Bytes ProbeLink::heap_cache() const { return bounded(tables_->header.heap_cache); }

Bytes ProbeLink::segment_bytes() const { return bounded(tables_->header.segment_bytes); }

Bytes ProbeLink::held_by_search() const { return bounded(tables_->search.bytes_held); }

std::optional<Search> ProbeLink::take_search() {
  const protocol::SearchResult& result = tables_->search;
  if (!awaited_serial_ || result.serial.load(std::memory_order_acquire) != *awaited_serial_) {
    return std::nullopt;
  }
  awaited_serial_.reset();
  Search search{.process = id_,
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
