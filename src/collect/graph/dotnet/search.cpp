#include "collect/graph/dotnet/search.h"

#include <algorithm>
#include <thread>

#include "collect/graph/dotnet/managed_heap.h"
#include "collect/graph/frameworks/classes.h"
#include "collect/graph/memory/marks.h"

namespace memwhy::graph {
namespace {

// The answer's two hops.
constexpr uint32_t kDeadObjects = 0;
constexpr uint32_t kLiveObjects = 1;

// A segment of a handle table has a page of bookkeeping, and then blocks of handles. The handles of
// a block are all of one type.
constexpr size_t kBlocks = 120;
constexpr size_t kBlockBytes = 512;
constexpr size_t kBlockTypes = 1560;  // One byte for each block.
constexpr size_t kValueBlocks = kBlockTypes + kBlocks;
enum class HandleType : uint8_t { kStrong = 2, kPinned = 3, kCounted = 5, kDependent = 6 };

std::vector<Range> reservations_of(const protocol::DotnetTables& runtime) {
  std::vector<Range> ranges;
  for (const protocol::Reservation& reserved : runtime.reservations)
    ranges.push_back({reserved.begin, reserved.begin + reserved.size});
  return ranges;
}

template <typename Item>
Item take(std::vector<Item>& stack) {
  const Item last = stack.back();
  stack.pop_back();
  return last;
}

class Scan {
 public:
  Scan(const Task& task, PageSource& pages, const protocol::DotnetTables& runtime)
      : runtime_(runtime),
        marker_type_(runtime.marker_type),
        budget_(task.limits),
        memory_(pages),
        process_(task.pid, memory_),
        native_(memory_),
        managed_(memory_, reservations_of(runtime), marker_type_),
        targets_(task.samples(), memory_) {}

  Search run() {
    Search search{.is_exact = !native_.guesses_sizes()};
    const bool has_all_roots = trace_live_objects();
    if (has_all_roots) trace_dead_objects();
    search.outcome =
        has_all_roots || targets_.are_found() ? budget_.outcome() : SearchOutcome::kFailed;
    search.objects_visited = objects_visited_;
    search.hops = {{.link = Link::kFinalizer}, {.link = Link::kManaged}};
    for (const Targets::Target& target : targets_.all()) {
      if (target.node == kNoNode && !target.is_live()) continue;
      search.targets.push_back({target.stack,
                                target.node != kNoNode ? std::optional(target.node) : std::nullopt,
                                static_cast<Bytes>(target.block.size), target.weight});
    }
    return memory_.has_ended() ? Search{} : search;
  }

 private:
  // The runtime cannot list its roots without a collection, so this reads them from its memory.
  // The hook keeps a marker behind each kind, and one that is missed means that the layout differs.
  bool trace_live_objects() {
    for (const Range& stack : process_.stacks()) follow_roots(stack);
    // From .NET 9, [ThreadStatic] fields are reached from here.
    for (const auto& [library, block] : process_.thread_locals()) {
      if (library->name == "libcoreclr.so") follow_roots(block);
    }
    const uint32_t segments = runtime_.handle_segment_count;
    for (uint32_t at = 0; at < std::min(segments, protocol::kMaxHandleSegments); ++at)
      follow_handles(runtime_.handle_segments[at]);
    while (!objects_.empty() && !is_over()) {
      drain();
      for (const auto& [key, value] : dependents_) {
        if (marks_.get(key) != Mark::kUnseen) follow_object(value);
      }
    }
    return segments <= protocol::kMaxHandleSegments && markers_ >= protocol::kMarkers;
  }

  // Static fields lie behind such handles.
  void follow_handles(Address segment) {
    const auto block_at = [segment](size_t index) { return segment + kPage + index * kBlockBytes; };
    for (size_t index = 0; index < kBlocks; ++index) {
      const Address block = block_at(index);
      const auto type = memory_.load<HandleType>(segment + kBlockTypes + index);
      if (type == HandleType::kStrong || type == HandleType::kPinned ||
          type == HandleType::kCounted)
        follow_roots({block, block + kBlockBytes});
      if (type != HandleType::kDependent) continue;
      const Address values = block_at(memory_.load<uint8_t>(segment + kValueBlocks + index));
      for (size_t at = 0; at < kBlockBytes; at += 8) {
        if (const Address key = memory_.load(block + at))
          dependents_.emplace_back(key, memory_.load(values + at));
      }
    }
  }

  // Whatever is finalizable and was not reached is dead.
  void trace_dead_objects() {
    hop_ = kDeadObjects;
    for (const Range& range : managed_.ranges()) {
      if (targets_.are_found()) return;
      for_each_word(range, [this](Address at) {
        if (managed_.is_object(at) && managed_.is_finalizable(at) && visit(at))
          objects_.push_back(at);
      });
      drain();
    }
  }

  bool is_over() {
    if (++work_ % 1024 == 0) {
      memory_.expire();
      budget_.check(marks_.bytes() + objects_.size() * 8 + blocks_.size() * sizeof(Block));
    }
    return budget_.is_spent();
  }

  bool visit(Address address) {
    if (marks_.get(address) != Mark::kUnseen) return false;
    marks_.set(address, Mark::kDone);
    return true;
  }

  // Most of a stack or a reservation was never touched.
  template <typename Visit>
  void for_each_word(Range range, Visit visit) {
    for (Address page = range.begin / kPage * kPage; page < range.end && !is_over();
         page += kPage) {
      if (!memory_.is_resident(page)) continue;
      const Address end = std::min(page + kPage, range.end);
      for (Address at = std::max(page, range.begin / 8 * 8); at < end; at += 8) visit(at);
    }
  }

  void follow_roots(Range range) {
    for_each_word(range, [this](Address at) { follow_object(memory_.load(at)); });
  }

  void drain() {
    while (!objects_.empty() && !is_over()) scan_object(take(objects_));
  }

  // Each is true if the word may be that kind of pointer.
  bool follow_object(Address word) {
    if (!managed_.contains(word)) return false;
    if (!managed_.is_object(word) || !visit(word)) return true;
    objects_.push_back(word);
    // A running total is disposed within a step, so its graph must be followed at once.
    if (managed_.is_finalizable(word)) follow_native_fields(word);
    return true;
  }

  bool follow_block(Address slot, Address word) {
    note_target(word);
    if (!memory_.is_heap(word) || managed_.contains(word)) return false;
    if (const Block block = native_.block_behind(slot); block && visit(block.address))
      blocks_.push_back(block);
    return true;
  }

  void note_target(Address word) {
    Targets::Target* target = targets_.at(word);
    if (target != nullptr && target->node == kNoNode) target->node = hop_;
  }

  void scan_object(Address object) {
    ++objects_visited_;
    if (managed_.type_of(object) == marker_type_) ++markers_;
    if (managed_.has_references(object))
      for_each_word(managed_.fields_of(object),
                    [this](Address at) { follow_object(memory_.load(at)); });
    follow_native_fields(object);
  }

  void follow_native_fields(Address object) {
    native_.for_each_word(managed_.fields_of(object), [this](Address slot, Address word) {
      return managed_.contains(word) || follow_block(slot, word);
    });
    while (!blocks_.empty() && !is_over()) scan_block(take(blocks_));
  }

  void scan_block(Block block) {
    if (role_of(native_.class_in(block)) == ClassRole::kStorage)
      return note_target(buffer_of_storage(memory_, block.address).address);
    native_.for_each_word({block.address, block.address + block.size},
                          [this](Address slot, Address word) { return follow_block(slot, word); });
  }

  const protocol::DotnetTables& runtime_;
  Address marker_type_;
  Budget budget_;
  Memory memory_;
  Process process_;
  NativeHeap native_;
  ManagedHeap managed_;
  Targets targets_;
  Marks marks_;
  std::vector<Address> objects_;  // Visited, and not yet scanned.
  std::vector<Block> blocks_;
  std::vector<std::pair<Address, Address>> dependents_;  // The value is live if the key is.
  uint32_t hop_ = kLiveObjects;
  int markers_ = 0;
  int64_t objects_visited_ = 0;
  uint64_t work_ = 0;
};

// As the hook counts them at its next look. Empty if it has stopped looking.
std::optional<uint64_t> collections_by_now(const protocol::DotnetTables& runtime) {
  constexpr int kMostNaps = 200;
  const uint64_t looks = runtime.looks;
  for (int naps = 0; naps < kMostNaps; ++naps) {
    // The first may have begun before this call.
    if (runtime.looks >= looks + 2) return runtime.collections;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return std::nullopt;
}

Bytes live_bytes(const Search& search) {
  Bytes bytes = 0;
  for (const Target& target : search.targets)
    bytes += target.hop == kLiveObjects ? target.weight : 0;
  return bytes;
}

}  // namespace

// What a scan finds live is so, but it can miss an object that a collection moves or that the job
// replaces meanwhile. So blocks are said to have no live object only if several scans agree.
Result search_dotnet(const Task& task, PageSource& pages, const protocol::DotnetTables& runtime) {
  constexpr int kScansNeeded = 3;
  constexpr int kMostScans = 5;
  if (runtime.marker_type == 0 || !task.samples) return {};
  Search best;
  int undisturbed = 0;
  for (int scans = 0; scans < kMostScans && undisturbed < kScansNeeded; ++scans) {
    const uint64_t collections = runtime.collections;
    const Search search = std::make_unique<Scan>(task, pages, runtime)->run();
    const auto is_live = [](const Target& target) { return target.hop == kLiveObjects; };
    if (std::ranges::all_of(search.targets, is_live)) return {search};
    const bool is_whole =
        search.outcome == SearchOutcome::kComplete && collections_by_now(runtime) == collections;
    if (live_bytes(search) > live_bytes(best) ||
        (undisturbed == 0 && live_bytes(search) == live_bytes(best)))
      best = search;
    undisturbed += is_whole ? 1 : 0;
    if (search.outcome == SearchOutcome::kOutOfTime ||
        search.outcome == SearchOutcome::kOutOfMemory)
      break;
  }
  if (undisturbed == kScansNeeded) return {best};
  if (best.outcome == SearchOutcome::kComplete) best.outcome = SearchOutcome::kFailed;
  for (Target& target : best.targets) {
    if (target.hop == kDeadObjects) target.hop.reset();
  }
  return {best};
}

}  // namespace memwhy::graph
