// Visits the .NET objects that some roots lead to, and the native blocks behind them.
#pragma once

#include <deque>

#include "collect/graph/budget.h"
#include "collect/graph/dotnet/classes.h"
#include "collect/graph/graph.h"
#include "collect/graph/memory/marks.h"

namespace memwhy::graph {

// A static field's slot has its address modulo this, which tells it from the others of its class.
inline constexpr uint64_t kStaticOffsets = 1 << 24;

// For a reference that makes a poor name. A path avoids it, as it does Python's `__class__`.
inline constexpr Place kLastResort = Place::kClass;

class ManagedWalk {
 public:
  ManagedWalk(Memory& memory, const protocol::DotnetTables& tables, dotnet::LoadedCode& code,
              Targets& targets, Budget& budget);

  // `address` is that of its class, or of an instruction of its method.
  NodeId add_root(Root root, Address address);
  // It does nothing unless the word is an object. Most of the work waits for `drain`.
  void follow(Address word, NodeId from, Slot slot);
  // False if there was nothing to do.
  bool drain();

  // Once the live objects have been walked. Whatever is finalizable and was not reached is dead.
  void walk_dead_objects();
  // A word in a native block may be stale, and lead through a whole library. So those that are not
  // known to own what they point to are left until now, and only followed while much is missing.
  void follow_guesses();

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

  bool is_object(Address word) { return managed_.contains(word) && managed_.is_object(word); }
  bool is_array(Address object) { return managed_.is_array_type(managed_.type_of(object)); }
  bool has_seen(Address address) { return marks_.get(address) != Mark::kUnseen; }

  Memory& memory() { return memory_; }
  NativeHeap& native_heap() { return native_; }
  ManagedHeap& managed_heap() { return managed_; }
  ManagedClasses& classes() { return classes_; }
  Graph& graph() { return graph_; }
  [[nodiscard]] const std::map<Address, StaticField>& static_fields() const { return statics_; }
  [[nodiscard]] int markers() const { return markers_; }
  [[nodiscard]] int64_t objects_visited() const { return objects_visited_; }
  [[nodiscard]] bool is_crowded() const;
  // TorchSharp has one for each thread that has made a tensor.
  [[nodiscard]] const std::vector<Address>& scope_managers() const { return scope_managers_; }

 private:
  struct Waiting {
    Address address;
    NodeId node;  // Its own, or in a crowded graph that of the nearest above it.
    bool is_in_collection;
  };

  bool is_over();
  NodeId add(const Node& node);
  bool is_new(Address address, NodeId from, Slot slot);
  void scan(const Waiting& object);
  void follow_native_fields(Address object, NodeId node);
  bool follow_block(Address slot, Address word, NodeId from);
  void enter_block(const Node& node, uint64_t size);
  void drain_blocks();
  void scan_block(Block block, NodeId node);

  Memory& memory_;
  Targets& targets_;
  Budget& budget_;
  Address marker_type_;
  NativeHeap native_;
  ManagedHeap managed_;
  ManagedClasses classes_;
  std::map<Address, StaticField> statics_;
  Graph graph_;
  Marks marks_;
  std::deque<Waiting> objects_;  // Visited, and not yet scanned.
  std::vector<std::pair<Block, NodeId>> blocks_;
  std::deque<std::pair<Node, uint64_t>>
      guesses_;  // With their sizes. Those of live objects come first.
  bool follows_guesses_ = false;
  bool walks_dead_ = false;
  std::vector<Address> scope_managers_;
  int markers_ = 0;
  int64_t objects_visited_ = 0;
  uint64_t work_ = 0;
};

}  // namespace memwhy::graph
