// Visits everything that some roots lead to, and keeps only the part that matters.
//
// It goes depth first, so that a variable which is bound anew in each step is followed before its
// object dies. An object becomes a node only if a sample lies behind it, or if it refers to
// something that one may lie behind. Of
//
//     rows = [Row() for _ in range(5_000_000)];  rows[7].tags = kept;  kept.append(sample)
//
// it keeps __main__, `rows`, rows[7], `kept` and the sample, and an edge from __main__ to `kept`.
// The other rows cost two bits each.
#pragma once

#include <functional>

#include "collect/graph/budget.h"
#include "collect/graph/census.h"
#include "collect/graph/graph.h"
#include "collect/graph/memory/marks.h"
#include "collect/graph/python/references.h"

namespace memwhy::graph {

class Walk {
 public:
  Walk(Python& python, Targets& targets, Budget& budget);

  // Keeps the walk out of an object or a frame, unless it is given as a root.
  bool fence_off(Address address);
  bool has_seen(Address address) { return marks_.get(address) != Mark::kUnseen; }

  void from_root(Reference::Kind kind, Address address, Root root);
  // From each word of a range of native memory. `root_at` describes the word at an address.
  void from_words(Range range, const std::function<Root(Address)>& root_at);

  // A native pointer to a Python object may be weak or stale, so none is followed until this is
  // called. Then those are that `may_own` allows, and so are the pointers in libraries' wrappers.
  void follow_guesses(std::function<bool(Address)> may_own);

  void forget_wrappers_of_libraries();

  // No reference that is found from now on counts as a way to what has been reached so far.
  void close() { marks_.close_all(); }

  // From now on it keeps a node for each object that may be one of PyTorch's modules.
  void keep_layers() { keeps_layers_ = true; }
  [[nodiscard]] std::span<const NodeId> layers() const { return layers_; }

  // `more` is memory that the caller uses for the search.
  bool is_over(size_t more);
  void give_way_to_successor() { budget_.give_way_to_successor(); }

  ReferenceReader& reader() { return reader_; }
  [[nodiscard]] Graph& graph() { return graph_; }
  [[nodiscard]] const Census& census() const { return census_; }
  [[nodiscard]] int64_t objects_visited() const { return objects_visited_; }
  // False if it had to leave out references to what it had reached already.
  [[nodiscard]] bool has_all_edges() const { return !is_crowded(); }

 private:
  // One for each thing that is being expanded, outermost first.
  struct Visit {
    Node node;
    NodeId id = kNoNode;
  };
  struct Waiting {
    Reference reference;
    NodeId from;
  };

  void reach(const Reference& reference);
  void enter(const Reference& reference, const Type* type);
  void expand(const Node& node, uint64_t size);
  void follow_all(size_t first);
  Reference as_it_is_now(const Node& owner, Reference reference);
  void put_datasets_last(size_t first);
  bool has_gone(const Reference& reference);
  void drop_references_from(size_t first);
  void note_bytes(Block block);
  void note_hidden_cycle();
  void note_edge(const Reference& reference);
  void drain();
  void follow(const Waiting& waiting);
  void postpone(const Reference& reference, std::deque<Waiting>& queue);
  NodeId keep();
  void tick();
  [[nodiscard]] bool is_crowded() const;
  [[nodiscard]] bool should_wait(const Reference& reference) const;

  Python& python_;
  Targets& targets_;
  Budget& budget_;
  ReferenceReader reader_;
  Graph graph_;
  Census census_;
  Marks marks_;
  std::vector<Visit> stack_;
  std::function<Root()> root_;  // Describes the bottom of the stack, if that is a root.
  References references_;       // Of all the visits, each after those of the one below.
  std::deque<Waiting> deep_;
  std::deque<Waiting> guesses_;
  std::function<bool(Address)> may_own_;
  std::vector<std::pair<Address, int>> edge_counts_{1 << 14};
  int64_t objects_visited_ = 0;
  uint64_t ticks_ = 0;
  uint64_t fetches_at_tick_ = 0;
  int second_looks_ = 0;
  int variables_read_ = 0;
  std::vector<NodeId> layers_;
  bool keeps_layers_ = false;
  bool is_scattered_ = false;
  bool is_in_job_ = false;
  bool is_outside_ = false;  // The bottom of the stack is a root of that kind.
  size_t callers_bytes_ = 0;
};

}  // namespace memwhy::graph
