// The agent's entry point for .NET: which of the blocks that survived a collection does a managed
// object lead to? The heap has just been compacted, so any word in the used part of a region is
// taken for a live field. The job runs on meanwhile.
#include <algorithm>

#include "agent/native_memory.h"
#include "agent/sandbox.h"
#include "agent/targets.h"
#include "agent/views.h"
#include "protocol/tables.h"

namespace memwhy::agent {
namespace {

using protocol::Link;

constexpr uint64_t kTimeNs = 2'000'000'000;
constexpr uintptr_t kPage = 4096;

// How the collector's record of a region begins. Dead objects linger beyond `allocated`.
struct Region {
  uintptr_t allocated;
  uintptr_t committed;
  uintptr_t reserved;
  uintptr_t used;
  uintptr_t first;

  [[nodiscard]] bool is_plausible() const {
    return first != 0 && first % kPage < 64 && first < allocated && allocated <= committed &&
           committed <= reserved && (committed | reserved) % kPage == 0 && used <= committed &&
           used + kPage >= first;
  }
};

class Scan {
 public:
  Scan(const protocol::DotnetTables& dotnet, NativeMemory& memory, Targets& targets, Budget& budget)
      : dotnet_(dotnet),
        memory_(memory),
        targets_(targets),
        budget_(budget),
        regions_(budget),
        visited_(budget),
        blocks_(budget) {}

  // False if the regions that it finds are far from the `heap_bytes` that the collector counts.
  bool run(uint64_t heap_bytes) {
    for (const NativeMemory::Range& range : memory_.ranges()) {
      if (range.region != NativeMemory::Region::kHeap) continue;
      // The kernel may have merged a part of a reservation with its neighbour.
      for (const protocol::Reservation& part : dotnet_.reservations) {
        by_pages(std::max(range.begin, part.begin.load()),
                 std::min(range.end, part.begin + part.size), &Scan::find_regions);
      }
    }
    uint64_t seen = 0;
    for (const Region& region : regions_) {
      seen += region.allocated - region.first;
      by_pages(region.first, region.allocated, &Scan::scan_fields);
    }
    for (uint32_t next = 0; next < blocks_.size() && !is_over(); ++next)
      attempt([&] { scan_block(blocks_[next]); });
    return seen > heap_bytes / 2;
  }

 private:
  bool is_over() { return budget_.is_spent() || targets_.are_found(); }

  [[nodiscard]] bool is_managed(uintptr_t address) const {
    return std::ranges::any_of(dotnet_.reservations, [address](const auto& reservation) {
      return reservation.contains(address);
    });
  }

  // A collection may take a page away at any time.
  void by_pages(uintptr_t begin, uintptr_t end, void (Scan::*read)(uintptr_t, uintptr_t)) {
    for (uintptr_t next = 0; begin < end && !is_over(); begin = next) {
      next = std::min(end, (begin | (kPage - 1)) + 1);
      if (memory_.is_heap(begin)) attempt([&] { (this->*read)(begin, next); });
    }
  }

  void find_regions(uintptr_t begin, uintptr_t end) {
    for (uintptr_t at = begin; at < end; at += 8) {
      if (load(at) == 0 || load(at + 8) % kPage != 0) continue;
      const Region region{load(at), load(at + 8), load(at + 16), load(at + 24), load(at + 32)};
      if (region.is_plausible() && is_managed(region.first)) regions_.push(region);
    }
  }

  // True if the word may point to a native block.
  bool follow(uintptr_t word) {
    if (Targets::Target* target = targets_.wanted_at(word)) targets_.mark_found(*target, 0, 0);
    if (word % 16 != 0 || !memory_.is_heap(word) || is_managed(word)) return false;
    if (visited_.insert(word)) blocks_.push(word);
    return true;
  }

  void scan_fields(uintptr_t begin, uintptr_t end) {
    for (uintptr_t at = begin; at < end; at += 8) {
      if (const uintptr_t word = load(at)) follow(word);
    }
  }

  // As in Walk::scan_block, a buffer of numbers is not followed.
  void scan_block(uintptr_t block) {
    constexpr int kDataWords = 48;
    const size_t size = memory_.block_size(block);
    if (size == 0) return;
    if (is_storage_class(memory_.class_of(block))) {
      for (uintptr_t at = block; at < block + kStorageStart; at += 8) {
        if (Targets::Target* target = targets_.wanted_at(load(at)))
          targets_.mark_found(*target, 0, 0);
      }
      return;
    }
    int since_pointer = 0;
    for (uintptr_t at = block; at < block + size && since_pointer < kDataWords; at += 8) {
      if (const uintptr_t word = load(at)) since_pointer = follow(word) ? 0 : since_pointer + 1;
    }
  }

  const protocol::DotnetTables& dotnet_;
  NativeMemory& memory_;
  Targets& targets_;
  Budget& budget_;
  Array<Region> regions_;
  AddressSet visited_;
  Array<uintptr_t> blocks_;
};

struct Task {
  protocol::Tables& tables;
  const Allocator& allocator;
  Budget& budget;
  uint64_t born_before_ns;
  uint64_t heap_bytes;
};

void write_answer(const Targets& targets, protocol::SearchResult& result) {
  result.steps[0] = {protocol::kNoStep, Link::kFinalizer, protocol::kNoLength};
  result.steps[1] = {protocol::kNoStep, Link::kManaged, protocol::kNoLength};
  result.step_count = 2;
  for (const Targets::Target& target : targets.all()) {
    const uint32_t step = target.finalized ? 0 : target.node != kNoNode ? 1 : protocol::kNoStep;
    result.targets[result.target_count++] = {target.stack, step, target.end - target.begin,
                                             target.weight};
  }
}

void scan(void* argument) {
  const auto& [tables, allocator, budget, born_before_ns, heap_bytes] =
      *static_cast<Task*>(argument);
  set_alarm(2 * kTimeNs);
  NativeMemory memory(budget, allocator);
  Targets targets(tables, born_before_ns);
  if (heap_bytes == 0 || !Scan(tables.dotnet, memory, targets, budget).run(heap_bytes))
    budget.run_out_of_time();
  write_answer(targets, tables.search);
  tables.search.outcome = budget.outcome();
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void memwhy_scan(protocol::Tables& tables,
                                                                   uint64_t born_before_ns,
                                                                   uint64_t heap_bytes) {
  const Allocator allocator = Allocator::find();
  Budget budget({kTimeNs, kTimeNs}, tables.control.search.budget_bytes, tables.search.bytes_held);
  Task task{tables, allocator, budget, born_before_ns, heap_bytes};
  run_in_sandbox(scan, &task);
}

}  // namespace memwhy::agent
