// The agent's entry point for .NET: do live objects lead to these blocks, or only dead ones whose
// finalizers have not run? It marks objects as the collector would, but only reads, and the job
// runs on meanwhile. A real collection could free a tensor that the job is still using.
#include <sys/mman.h>

#include <algorithm>

#include "common/protocol/tables.h"
#include "injected/agent/dotnet/managed_heap.h"
#include "injected/agent/dotnet/managed_roots.h"
#include "injected/agent/native_memory.h"
#include "injected/agent/sandbox.h"
#include "injected/agent/targets.h"
#include "injected/agent/views.h"

namespace memwhy::agent {
namespace {

using protocol::kDeadObjects;
using protocol::kLiveObjects;
using protocol::Link;

constexpr uint64_t kTimeNs = 2'000'000'000;
constexpr uintptr_t kPage = 4096;
// After so many words that are not pointers, the rest of a block is taken for numbers.
constexpr int kDataWords = 48;

struct Task {
  protocol::Tables& tables;
  const Allocator& allocator;
  ManagedRoots& roots;
  Budget& budget;
  uint64_t born_before_ns;
  uintptr_t marker_type;
};

class Scan {
 public:
  Scan(const Task& task, Targets& targets)
      : task_(task),
        targets_(targets),
        memory_(task.budget, task.allocator),
        heap_(task.tables.dotnet, task.marker_type, memory_, task.budget),
        visited_(task.budget),
        objects_(task.budget),
        blocks_(task.budget) {}

  // False if it cannot be trusted to have reached every live object.
  bool trace_live_objects() {
    const bool has_all_roots = task_.roots.find(task_.tables.dotnet, memory_);
    for (const auto& [begin, end] : task_.roots.ranges())
      for_each_word(begin, end, [this](uintptr_t at) { follow_object(load(at)); });
    while (objects_.size() > 0 && !is_over()) {
      drain();
      for (const auto& [key, value] : task_.roots.dependents()) {
        if (visited_.contains(key)) attempt([this, value = value] { follow_object(value); });
      }
    }
    return targets_.are_found() || (has_all_roots && markers_ >= protocol::kMarkers);
  }

  // Whatever is finalizable and was not reached is dead.
  void trace_dead_objects() {
    hop_ = kDeadObjects;
    for (const auto& [begin, end] : heap_.ranges()) {
      for_each_word(begin, end, [this](uintptr_t at) {
        if (heap_.is_object(at) && ManagedHeap::is_finalizable(at) && visited_.insert(at))
          objects_.push(at);
      });
      drain();
    }
  }

 private:
  bool is_over() { return task_.budget.is_spent() || targets_.are_found(); }

  // Most of a stack or a reservation was never touched. A page can also go away at any time.
  template <typename Visit>
  void for_each_word(uintptr_t begin, uintptr_t end, Visit visit) {
    constexpr uintptr_t kPagesAtOnce = 512;
    unsigned char resident[kPagesAtOnce];
    for (uintptr_t index = 0, page = begin / kPage * kPage; page < end; page += kPage, ++index) {
      if (is_over()) return;
      const uintptr_t ahead = std::min(end - page, kPagesAtOnce * kPage);
      if (index % kPagesAtOnce == 0 && mincore(reinterpret_cast<void*>(page), ahead, resident) != 0)
        std::ranges::fill(resident, 1);
      if ((resident[index % kPagesAtOnce] & 1) == 0) continue;
      attempt([&] {
        for (uintptr_t at = std::max(page, begin); at < std::min(page + kPage, end); at += 8)
          visit(at);
      });
    }
  }

  void drain() {
    while (objects_.size() > 0 && !is_over()) {
      const uintptr_t object = objects_.pop();
      attempt([&] { scan_object(object); });
    }
    while (blocks_.size() > 0 && !is_over()) {
      const uintptr_t block = blocks_.pop();
      attempt([&] { scan_block(block); });
    }
  }

  // Each is true if the word may be that kind of pointer.
  bool follow_object(uintptr_t word) {
    if (!heap_.contains(word)) return false;
    if (heap_.is_object(word) && visited_.insert(word)) objects_.push(word);
    return true;
  }

  bool follow_block(uintptr_t word) {
    note_target(word);
    if (word % 16 != 0 || !memory_.is_heap(word) || heap_.contains(word)) return false;
    if (visited_.insert(word)) blocks_.push(word);
    return true;
  }

  void note_target(uintptr_t word) {
    if (Targets::Target* target = targets_.wanted_at(word)) targets_.mark_found(*target, hop_, 0);
  }

  void scan_object(uintptr_t object) {
    if (ManagedHeap::type_of(object) == task_.marker_type) ++markers_;
    const bool has_references = ManagedHeap::has_references(object);
    const auto [begin, end] = ManagedHeap::fields_of(object);
    int since_pointer = 0;
    for (uintptr_t at = begin; at < end && (has_references || since_pointer < kDataWords);
         at += 8) {
      const uintptr_t word = load(at);
      if (word == 0 || (has_references && follow_object(word))) continue;
      since_pointer = follow_block(word) ? 0 : since_pointer + 1;
    }
  }

  void scan_block(uintptr_t block) {
    const size_t size = memory_.block_size(block);
    if (size == 0) return;
    if (is_storage_class(memory_.class_of(block))) {
      for (uintptr_t at = block; at < block + kStorageStart; at += 8) note_target(load(at));
      return;
    }
    int since_pointer = 0;
    for (uintptr_t at = block; at < block + size && since_pointer < kDataWords; at += 8) {
      if (const uintptr_t word = load(at))
        since_pointer = follow_block(word) ? 0 : since_pointer + 1;
    }
  }

  const Task& task_;
  Targets& targets_;
  NativeMemory memory_;
  ManagedHeap heap_;
  AddressSet visited_;
  Array<uintptr_t> objects_;  // Visited, and not yet scanned.
  Array<uintptr_t> blocks_;
  uint32_t hop_ = kLiveObjects;
  int markers_ = 0;
};

void write_answer(const Targets& targets, protocol::SearchResult& result) {
  result.hops[kDeadObjects] = {protocol::kNoHop, Link::kFinalizer, protocol::kNoLength};
  result.hops[kLiveObjects] = {protocol::kNoHop, Link::kManaged, protocol::kNoLength};
  result.hop_count = 2;
  for (const Targets::Target& target : targets.all()) {
    const uint32_t hop = target.node != kNoNode ? target.node : protocol::kNoHop;
    result.targets[result.target_count++] = {target.stack, hop, target.end - target.begin,
                                             target.weight};
  }
}

void run_scan(void* argument) {
  const Task& task = *static_cast<Task*>(argument);
  set_alarm(2 * kTimeNs);
  Targets targets(task.tables, task.born_before_ns);
  Scan scan(task, targets);
  if (!scan.trace_live_objects() || alarm_has_rung()) task.budget.run_out_of_time();
  scan.trace_dead_objects();
  write_answer(targets, task.tables.search);
  task.tables.search.outcome = task.budget.outcome();
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void memwhy_scan(protocol::Tables& tables,
                                                                   uintptr_t marker_type) {
  const Allocator allocator = Allocator::find();
  Budget budget({kTimeNs, kTimeNs}, tables.control.search.budget_bytes, tables.search.bytes_held);
  ManagedRoots roots(budget);
  Task task{tables, allocator, roots, budget, now_ns(), marker_type};
  run_in_sandbox(run_scan, &task);
}

}  // namespace memwhy::agent
