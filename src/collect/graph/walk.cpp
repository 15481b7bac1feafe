#include "collect/graph/walk.h"

#include <algorithm>

#include "collect/graph/python/variables.h"

namespace memwhy::graph {
namespace {

using To = Reference::Kind;

constexpr size_t kDeepestStack = 48;
// The job's own variables and their attributes. These are always followed at once, and always kept
// as ways to what they refer to.
constexpr size_t kShallow = 4;
constexpr size_t kManyNodes = 600'000;
constexpr size_t kManyEdges = 1'500'000;
// A class or a setting can have millions, and a few are enough to show that it is shared.
constexpr int kMostEdgesToOne = 32;
constexpr size_t kManyReferences = 2048;
constexpr size_t kMostLayers = 16 << 10;
constexpr int kMostSecondLooks = 1000;
constexpr int kMostVariablesRead = 1000;
constexpr uint64_t kTicksInEpoch = 2048;
constexpr uint64_t kTicksInSlowEpoch = 64 * kTicksInEpoch;

// A large batch can be sorted so that each page is read once. It takes a small part of the budget,
// since it is listed before the budget is looked at.
uint64_t batch_size_within(const Budget& budget) {
  return std::clamp<Bytes>(budget.memory() / 8 / Bytes{sizeof(Reference)}, 1 << 12, 1 << 21);
}

}  // namespace

Walk::Walk(Python& python, Targets& targets, Budget& budget)
    : python_(python),
      targets_(targets),
      budget_(budget),
      reader_(python, targets, batch_size_within(budget)) {
  stack_.reserve(2 * kDeepestStack);
}

bool Walk::fence_off(Address address) {
  if (!python_.memory.is_readable(address) || has_seen(address)) return false;
  marks_.set(address, Mark::kDone);
  return true;
}

void Walk::from_root(To kind, Address address, Root root) {
  const Type* type = kind == To::kObject ? python_.type_of(address) : nullptr;
  if (budget_.is_spent() || (kind == To::kObject && type == nullptr)) return;
  root_ = [&root] { return root; };
  is_in_job_ = root.kind <= Root::Kind::kLibraryFrame;
  is_outside_ = root.kind == Root::Kind::kOutside;
  enter({kind, address}, type);
  is_outside_ = false;
  drain();
}

void Walk::from_words(Range range, const std::function<Root(Address)>& root_at) {
  for (Address slot = (range.begin + 7) / 8 * 8; slot + 8 <= range.end && !budget_.is_spent();
       slot += 8) {
    if (slot % kPage == 0) tick();
    if (slot % kPage == 0 && !python_.memory.is_resident(slot)) slot += kPage - 8;
    if (python_.memory.load(slot) == 0) continue;
    reader_.of_word(slot, references_);
    if (references_.empty()) continue;
    root_ = [&] { return root_at(slot); };
    stack_.push_back({{slot, To::kBlock, kNoNode}});
    follow_all(0);
    stack_.pop_back();
  }
  drain();
}

void Walk::follow_guesses(std::function<bool(Address)> may_own) {
  may_own_ = std::move(may_own);
  for (; !guesses_.empty() && !budget_.is_spent(); guesses_.pop_front()) {
    const auto& [reference, from] = guesses_.front();
    const Mark mark = marks_.get(reference.to);
    if (reference.kind == To::kBlock && mark == Mark::kOpen)
      graph_.edges.push_back({reference.to, from, reference.slot});
    if (mark != Mark::kUnseen || (reference.kind == To::kObject && !may_own_(reference.to)))
      continue;
    follow(guesses_.front());
  }
  drain();
}

void Walk::forget_wrappers_of_libraries() {
  std::erase_if(guesses_, [](const Waiting& one) { return one.reference.kind == To::kBlock; });
}

// In rounds, each in order of address, so that a page is read once for all that waits in it.
void Walk::drain() {
  is_in_job_ = false;
  while (!deep_.empty() && !budget_.is_spent()) {
    std::ranges::sort(deep_, {}, [](const Waiting& one) -> Address { return one.reference.to; });
    for (size_t left = deep_.size(); left > 0 && !budget_.is_spent(); --left) {
      const Waiting waiting = deep_.front();
      deep_.pop_front();
      follow(waiting);
    }
  }
}

void Walk::follow(const Waiting& waiting) {
  const auto& [reference, from] = waiting;
  const Type* type = reference.kind == To::kObject ? python_.type_of(reference.to) : nullptr;
  if (reference.kind == To::kObject && type == nullptr) return;
  // It stands for the path above, which is not a shallow one.
  stack_.assign(kShallow, {graph_.nodes[from], from});
  enter(reference, type);
  stack_.clear();
}

void Walk::reach(const Reference& reference) {
  if (reference.kind == To::kBuffer) {
    if (has_seen(reference.to)) return;
    marks_.set(reference.to, Mark::kDone);
    return note_bytes({reference.to, reference.size()});
  }
  const bool is_guess = reference.kind == To::kObject && reference.slot.place() == Place::kGuess;
  if (const Mark mark = marks_.get(reference.to); mark != Mark::kUnseen) {
    if (mark == Mark::kOpen && !is_guess) note_edge(reference);
    if (is_guess && reference.to == stack_.front().node.address) note_hidden_cycle();
    return;
  }
  if (is_guess && !may_own_) {
    if (python_.type_of(reference.to) != nullptr) postpone(reference, guesses_);
    return;
  }
  if (is_guess && !may_own_(reference.to)) return;
  // A library's wrappers lead into its registries, which are large and seldom what is sought.
  const bool is_in_library = !is_in_job_ && !may_own_ && stack_.back().node.type != nullptr;
  if (is_in_library && reference.kind == To::kBlock && reference.slot.place() == Place::kGuess)
    return postpone(reference, guesses_);
  if (should_wait(reference)) {
    if (reference.kind == To::kObject && !python_.memory.is_readable(reference.to)) return;
    marks_.set(reference.to, Mark::kOpen);
    return postpone(reference, deep_);
  }
  const Type* type = reference.kind == To::kObject ? python_.type_of(reference.to) : nullptr;
  if (reference.kind == To::kObject && type == nullptr) return;
  enter(reference, type);
}

// The root seemed to be held by native code, but that is a container which the root itself leads
// to, and whose class does not show the collector its contents.
void Walk::note_hidden_cycle() {
  constexpr size_t kLongestShown = 6;
  const auto is_object = [](const Visit& visit) { return visit.node.type != nullptr; };
  const auto container = std::ranges::find_if(stack_.rbegin(), stack_.rend(), is_object);
  if (!is_outside_ || container == stack_.rend() || &*container == &stack_.front() ||
      container->node.type->has(type_flag::kCollected) ||
      python_.reference_count(stack_.front().node.address) != 1)
    return;
  keep();
  Root& root = graph_.roots.at(stack_.front().id) = {Root::Kind::kGarbage};
  for (const Visit& visit : stack_) {
    if (is_object(visit) && (root.cycle.size() < kLongestShown || &visit == &*container))
      root.cycle.push_back(visit.node);
  }
  root.cycle.push_back({0, To::kBlock, kNoNode, Place::kGuess});
}

// Where references lead all over a large heap, each would cost a system call.
bool Walk::should_wait(const Reference& reference) const {
  return stack_.size() >= kDeepestStack ||
         (is_scattered_ && stack_.size() > kShallow && !python_.memory.has_page_of(reference.to));
}

void Walk::enter(const Reference& reference, const Type* type) {
  const Address address = reference.to;
  const bool is_block = reference.kind == To::kBlock;
  const uint64_t size = type != nullptr ? python_.size_of(address, *type) : reference.size();
  marks_.set(address, Mark::kOpen);
  stack_.push_back({{address, reference.kind, kNoNode, reference.slot, type,
                     is_block ? &python_.heap.class_in({address, size}) : nullptr}});
  objects_visited_ += type != nullptr ? 1 : 0;
  tick();
  if (keeps_layers_ && type != nullptr && type->may_be_layer && layers_.size() < kMostLayers)
    layers_.push_back(keep());
  if (reference.kind != To::kFrame) note_bytes({address, size});
  if (reference.kind != To::kPayload && (type == nullptr || !type->is_leaf))
    expand(stack_.back().node, size);
  if (stack_.back().id == kNoNode) marks_.set(address, Mark::kDone);
  stack_.pop_back();
}

void Walk::expand(const Node& node, uint64_t size) {
  const size_t first = references_.size();
  const auto list = [&](uint64_t batch) {
    if (node.kind == To::kFrame) reader_.of_frame(node.address, references_);
    if (node.kind == To::kBlock) reader_.of_block({node.address, size}, references_);
    return node.type != nullptr && reader_.of_object(node.address, *node.type, batch, references_);
  };
  bool has_more = list(0);
  if (!is_in_job_ || has_more || references_.size() - first > kManyReferences) {
    follow_all(first);
    for (uint64_t batch = 1; has_more && !budget_.is_spent(); ++batch) {
      has_more = list(batch);
      follow_all(first);
    }
    return;
  }
  // A variable may be bound anew while a dataset before it is walked, or while this thread waits
  // for a core. Then they are all read again.
  const auto list_again = [&] {
    python_.memory.expire();
    if (node.kind == To::kBlock ||
        (node.type != nullptr && python_.type_of(node.address) != node.type))
      return;
    drop_references_from(first);
    list(0);
    put_datasets_last(first);
  };
  put_datasets_last(first);
  for (size_t at = first; at < references_.size() && !budget_.is_spent(); ++at) {
    if (has_gone(references_[at]) && second_looks_++ < kMostSecondLooks) {
      python_.memory.expect(references_[at].to);
      list_again();
    }
    const uint64_t ticks = ticks_;
    if (at < references_.size()) reach(as_it_is_now(node, references_[at]));
    if (ticks_ - ticks >= kTicksInEpoch / 4) list_again();
  }
  drop_references_from(first);
}

// It costs several system calls, so beyond a root's own variables only the first few get it.
Reference Walk::as_it_is_now(const Node& owner, Reference reference) {
  if (stack_.size() > kShallow || !is_variable(owner, reference.slot)) return reference;
  const Type* type = python_.type_of(reference.to);
  if ((type != nullptr && type->is_leaf) ||
      (stack_.size() > 1 && variables_read_++ >= kMostVariablesRead))
    return reference;
  reference.to =
      current_value(python_, owner, reference, [this](Address value) { return has_seen(value); });
  return reference;
}

// So a walk that is cut short has seen the job's other variables.
void Walk::put_datasets_last(size_t first) {
  constexpr int64_t kManyItems = 100'000;
  if (stack_.size() > kShallow) return;
  const auto is_small = [this](const Reference& one) {
    const bool is_sure = one.kind == To::kObject && one.slot.place() != Place::kGuess;
    const Type* type = is_sure && !has_seen(one.to) ? python_.type_of(one.to) : nullptr;
    return type == nullptr || python_.length_of(one.to, *type).value_or(0) < kManyItems;
  };
  std::stable_partition(references_.begin() + static_cast<ptrdiff_t>(first), references_.end(),
                        is_small);
}

bool Walk::has_gone(const Reference& reference) {
  return reference.kind == To::kObject && reference.slot.place() != Place::kGuess &&
         stack_.size() <= 2 * kShallow && !has_seen(reference.to) &&
         python_.type_of(reference.to) == nullptr;
}

void Walk::drop_references_from(size_t first) {
  references_.erase(references_.begin() + static_cast<ptrdiff_t>(first), references_.end());
}

void Walk::follow_all(size_t first) {
  const auto begin = references_.begin() + static_cast<ptrdiff_t>(first);
  const size_t end = references_.size();
  const auto address = [](const Reference& one) -> Address { return one.to; };
  if (end - first > kManyReferences && stack_.size() > 1) {
    is_over(callers_bytes_);
    // Items that were made in order lie in order within each page, which is enough.
    size_t jumps = 0;
    for (auto one = begin + 1; one != references_.end(); ++one)
      jumps += one->to / kPage != one[-1].to / kPage ? 1 : 0;
    if (jumps > (end - first) / 4) std::ranges::sort(begin, references_.end(), {}, address);
  }
  for (size_t at = first; at < end && !budget_.is_spent(); ++at) reach(Reference(references_[at]));
  drop_references_from(first);
}

// Of the top of the stack, or of one of its buffers.
void Walk::note_bytes(Block block) {
  if (Targets::Target* target = targets_.at(block.address)) {
    // An object comes before a stale pointer into its block.
    const bool is_object = stack_.back().node.type != nullptr;
    const bool is_better =
        target->node == kNoNode || (is_object && graph_.nodes[target->node].type == nullptr);
    if (is_better && target->is_live()) target->node = keep();
  }
  const bool has_size = stack_.back().node.kind != To::kBlock || !python_.heap.guesses_sizes();
  if (census_.wants(block) && has_size && python_.memory.is_heap(block.address))
    census_.add(keep(), block);
}

void Walk::note_edge(const Reference& reference) {
  auto& [to, count] = edge_counts_[(reference.to >> 4) % edge_counts_.size()];
  if (to != reference.to) count = 0;
  to = reference.to;
  const Node& from = stack_.back().node;
  const bool is_own_variable =
      stack_.size() == 1 ||
      (stack_.size() <= kShallow && reference.slot.place() == Place::kValue &&
       from.slot.place() == Place::kAttributes && stack_[stack_.size() - 2].id != kNoNode);
  // Hundreds of stale words can point into a large block, and must leave room for its owner.
  const int most = reference.slot.place() == Place::kGuess ? kMostEdgesToOne / 2 : kMostEdgesToOne;
  if (!is_own_variable && (count >= most || is_crowded())) return;
  ++count;
  graph_.edges.push_back({reference.to, keep(), reference.slot});
}

// In a crowded graph, it hangs from the nearest node that there is already.
void Walk::postpone(const Reference& reference, std::deque<Waiting>& queue) {
  const auto kept = std::ranges::find_if(stack_.rbegin(), stack_.rend(),
                                         [](const Visit& visit) { return visit.id != kNoNode; });
  if (is_crowded() && kept != stack_.rend() && kept != stack_.rbegin()) {
    queue.push_back({{reference.kind, reference.to, Place::kFar, reference.size()}, kept->id});
  } else {
    queue.push_back({reference, keep()});
  }
}

// Makes nodes of all that is on the stack, and returns the top one.
NodeId Walk::keep() {
  size_t at = stack_.size();
  while (at > 0 && stack_[at - 1].id == kNoNode) --at;
  for (; at < stack_.size(); ++at) {
    Visit& visit = stack_[at];
    visit.node.parent = at == 0 ? kNoNode : stack_[at - 1].id;
    visit.id = static_cast<NodeId>(graph_.nodes.size());
    graph_.nodes.push_back(visit.node);
    if (at == 0) graph_.roots.emplace(visit.id, root_());
  }
  return stack_.back().id;
}

bool Walk::is_crowded() const {
  return graph_.nodes.size() > kManyNodes || graph_.edges.size() > kManyEdges;
}

// The job's own variables change in each step, so below them nothing is used that was read more
// than a few milliseconds ago. Libraries change little, and their objects lie all over.
void Walk::tick() {
  constexpr int64_t kManyObjects = 1'000'000;
  if (++ticks_ % kTicksInEpoch != 0) return;
  const uint64_t fetches = python_.memory.fetches();
  is_scattered_ = objects_visited_ > kManyObjects && fetches - fetches_at_tick_ > kTicksInEpoch / 3;
  fetches_at_tick_ = fetches;
  if (is_in_job_ || ticks_ % kTicksInSlowEpoch == 0) python_.memory.expire();
  is_over(callers_bytes_);
}

// The paths are worked out afterwards, in about as much again as the graph takes.
bool Walk::is_over(size_t more) {
  callers_bytes_ = more;
  budget_.check(more + 2 * graph_.bytes() + marks_.bytes() + python_.memory.bytes() +
                python_.types.bytes() + references_.size() * sizeof(Reference) +
                (deep_.size() + guesses_.size()) * sizeof(Waiting));
  return budget_.is_spent();
}

}  // namespace memwhy::graph
