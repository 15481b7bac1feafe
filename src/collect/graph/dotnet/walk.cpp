#include "collect/graph/dotnet/walk.h"

#include "collect/graph/dotnet/torchsharp.h"
#include "collect/graph/frameworks/classes.h"

namespace memwhy::graph {
namespace {

using To = Reference::Kind;

constexpr size_t kManyNodes = 600'000;
constexpr size_t kManyEdges = 1'500'000;

std::vector<Range> reservations_of(const protocol::DotnetTables& tables) {
  std::vector<Range> ranges;
  for (const protocol::Reservation& reserved : tables.reservations)
    ranges.push_back({reserved.begin, reserved.begin + reserved.size});
  return ranges;
}

ClassRole role_of(const Node& node) {
  return node.class_name != nullptr ? graph::role_of(*node.class_name) : ClassRole::kUnknown;
}

}  // namespace

ManagedWalk::ManagedWalk(Memory& memory, const protocol::DotnetTables& tables,
                         dotnet::LoadedCode& code, Targets& targets, Budget& budget)
    : memory_(memory),
      targets_(targets),
      budget_(budget),
      marker_type_(tables.marker_type),
      native_(memory),
      managed_(memory, reservations_of(tables), marker_type_),
      classes_(memory, managed_, code),
      statics_(classes_.static_fields(marker_type_)) {}

bool ManagedWalk::is_over() {
  if (++work_ % 1024 == 0) {
    memory_.expire();
    budget_.check(2 * graph_.bytes() + marks_.bytes() + objects_.size() * sizeof(Waiting) +
                  guesses_.size() * sizeof(guesses_[0]));
  }
  return budget_.is_spent();
}

bool ManagedWalk::is_crowded() const {
  return graph_.nodes.size() > kManyNodes || graph_.edges.size() > kManyEdges;
}

NodeId ManagedWalk::add(const Node& node) {
  graph_.nodes.push_back(node);
  return static_cast<NodeId>(graph_.nodes.size() - 1);
}

NodeId ManagedWalk::add_root(Root root, Address address) {
  const NodeId node = add({address, To::kFrame, kNoNode});
  graph_.roots.emplace(node, std::move(root));
  return node;
}

// Otherwise it notes a further way there.
bool ManagedWalk::is_new(Address address, NodeId from, Slot slot) {
  const Mark mark = marks_.get(address);
  if (mark == Mark::kOpen && !is_crowded()) graph_.edges.push_back({address, from, slot});
  marks_.set(address, Mark::kOpen);
  return mark == Mark::kUnseen;
}

void ManagedWalk::follow(Address word, NodeId from, Slot slot) {
  if (!is_object(word) || !is_new(word, from, slot)) return;
  ++objects_visited_;
  markers_ += managed_.type_of(word) == marker_type_ ? 1 : 0;
  const bool is_finalizable = managed_.is_finalizable(word);
  const bool has_references = managed_.has_references(word);
  if (has_references && !is_finalizable && is_crowded())
    return objects_.push_back({word, from, false});
  const NodeId node = add({word, To::kObject, from, slot});
  // A running total is disposed within a step, so its graph must be followed at once.
  if (is_finalizable || !has_references) follow_native_fields(word, node);
  if (has_references) return objects_.push_back({word, node, slot.place() == Place::kAttributes});
  if (node + 1 != graph_.nodes.size() ||
      (!graph_.edges.empty() && graph_.edges.back().from == node))
    return;
  graph_.nodes.pop_back();  // A string, or the like.
  marks_.set(word, Mark::kDone);
}

// Breadth first, so that if the graph gets crowded, the fields near the roots are in it.
bool ManagedWalk::drain() {
  const bool has_work = !objects_.empty() && !is_over();
  for (; !objects_.empty() && !is_over(); objects_.pop_front()) scan(Waiting(objects_.front()));
  return has_work;
}

// The arrays and nodes of a list or a dictionary are parts of it, and their contents are its items.
void ManagedWalk::scan(const Waiting& object) {
  const auto [address, own_node, is_in_collection] = object;
  if (!is_object(address)) return;
  const ManagedClass& own = classes_.of(address);
  if (own.name == torchsharp::kScopeManager) scope_managers_.push_back(address);
  const bool has_node = graph_.nodes[own_node].address == address;
  // Such a method is a better name than the timer or the socket that it waits for.
  const NodeId node = has_node && !own.method.empty() && !walks_dead_
                          ? add_root({Root::Kind::kScript, own.method}, address)
                          : own_node;
  const bool is_an_array = is_array(address);
  const Range fields = managed_.fields_of(address);
  for_each_word(fields, [&](Address at) {
    const Address word = memory_.load(at);
    // The runtime keeps static fields in arrays of its own, and they are roots already.
    if (!is_object(word) || (is_an_array && statics_.contains(at))) return;
    if (!has_node) return follow(word, node, Place::kFar);
    // A tensor knows its scope, but that is not why the scope's other tensors stay.
    if (const auto field = own.fields.find(at - address);
        field != own.fields.end() && field->second == torchsharp::kScopeOfTensor)
      return follow(word, node, {kLastResort, at - address});
    if (!own.is_collection && !is_in_collection) {
      return follow(word, node,
                    is_an_array ? Slot(Place::kItem, (at - fields.begin) / 8)
                                : Slot(Place::kAttribute, at - address));
    }
    const bool is_part =
        (is_array(word) && !is_an_array) || classes_.of(word).is_part_of_collection;
    follow(word, node, is_part ? Place::kAttributes : Place::kValue);
  });
  if (!managed_.is_finalizable(address)) follow_native_fields(address, own_node);
}

void ManagedWalk::follow_native_fields(Address object, NodeId node) {
  if (!classes_.of(object).may_own_blocks) return;
  native_.for_each_word(managed_.fields_of(object), [&](Address slot, Address word) {
    // Some objects, such as types and literal strings, lie outside the collector's heap.
    return managed_.contains(word) || managed_.is_object(word) || follow_block(slot, word, node);
  });
  drain_blocks();
}

void ManagedWalk::drain_blocks() {
  while (!blocks_.empty() && !is_over()) {
    const auto [block, node] = blocks_.back();
    blocks_.pop_back();
    scan_block(block, node);
  }
  blocks_.clear();
}

// True if the word may be such a pointer. With no `slot`, it points to numbers.
bool ManagedWalk::follow_block(Address slot, Address word, NodeId from) {
  const Targets::Target* target = targets_.at(word);
  const bool is_pointer = memory_.is_heap(word) && !managed_.contains(word);
  const Block block = is_pointer && slot != 0 ? native_.block_behind(slot) : Block{};
  if (!block && target == nullptr) return is_pointer;
  Node node{block ? block.address : target->block.address, block ? To::kBlock : To::kPayload, from};
  if (block) node.class_name = &native_.class_in(block);
  const Node& above = graph_.nodes[from];
  // A wrapper's handle points to a block of one word, and that to the tensor.
  const bool is_by_handle =
      above.kind != To::kBlock ||
      (graph_.nodes[above.parent].kind == To::kObject && slot == above.address);
  const bool is_sure =
      slot == 0 || is_by_handle || (is_owner(role_of(above)) && is_owner(role_of(node)));
  node.slot = is_sure ? Place::kNative : Place::kGuess;
  if (is_sure || follows_guesses_) {
    enter_block(node, block.size);
  } else if (!has_seen(node.address)) {
    guesses_.emplace_back(node, block.size);
  }
  return true;
}

void ManagedWalk::enter_block(const Node& node, uint64_t size) {
  if (!is_new(node.address, node.parent, node.slot)) return;
  const NodeId added = add(node);
  Targets::Target* target = targets_.at(node.address);
  if (target != nullptr && target->node == kNoNode) target->node = added;
  if (node.kind == To::kBlock) blocks_.emplace_back(Block{node.address, size}, added);
}

// A graph's node keeps its inputs in a vector, which counts as a part of it.
void ManagedWalk::scan_block(Block block, NodeId node) {
  const ClassRole role = role_of(graph_.nodes[node]);
  if (role == ClassRole::kStorage) {
    follow_block(0, buffer_of_storage(memory_, block.address).address, node);
    return;
  }
  const auto follow_word = [&](Address slot, Address word) {
    return follow_block(slot, word, node);
  };
  native_.for_each_word(
      {block.address, block.address + block.size}, [&](Address slot, Address word) {
        if (role == ClassRole::kGraph && memory_.is_heap(word)) {
          const auto [end, capacity] = memory_.load<std::array<Address, 2>>(slot + 8);
          if (word < end && end <= capacity && capacity - word <= native_.block_at(word).size)
            native_.for_each_word({word, end}, follow_word);
        }
        return follow_word(slot, word);
      });
}

void ManagedWalk::follow_guesses() {
  follows_guesses_ = true;
  if (targets_.give_up_if_few()) return;
  for (; !guesses_.empty() && !is_over(); guesses_.pop_front()) {
    if (const auto [node, size] = guesses_.front(); !has_seen(node.address))
      enter_block(node, size);
    drain_blocks();
  }
}

void ManagedWalk::walk_dead_objects() {
  marks_.close_all();
  walks_dead_ = true;
  const NodeId root = add_root({Root::Kind::kFinalizers}, 0);
  for (const Range& range : managed_.ranges()) {
    if (targets_.are_found()) return;
    for_each_word(range, [&](Address at) {
      if (managed_.is_object(at) && managed_.is_finalizable(at)) follow(at, root, Place::kOther);
    });
    drain();
  }
}

}  // namespace memwhy::graph
