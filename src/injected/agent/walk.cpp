#include "injected/agent/walk.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "injected/agent/frames.h"
#include "injected/agent/sandbox.h"
#include "injected/agent/views.h"

namespace memwhy::agent {
namespace {

constexpr int64_t kSliceItems = 4096;
constexpr uintptr_t kDeepestPath = 40;
constexpr uint32_t kLongestTrail = 5;  // From a parameter to the first node of its gradient.
constexpr int kBoundSelf = 24;
constexpr uint32_t kBlocksAtDepth[] = {64, 256, 2048};

bool is_leaf(Kind kind) {
  return kind == Kind::kAtom || kind == Kind::kInteger || kind == Kind::kFloat ||
         kind == Kind::kString;
}

bool is_sliced(Kind kind) {
  return kind == Kind::kList || kind == Kind::kTuple || kind == Kind::kDict;
}

// The blocks behind locks and files are not cleared, so they are full of stale pointers.
bool wraps_only_bytes(Object type) {
  const std::string_view name = name_of(type);
  return name.starts_with("_thread.") || name.starts_with("_io.") || name.starts_with("_queue.");
}

}  // namespace

Walk::Walk(Python& python, NativeMemory& memory, Targets& targets, Budget& budget)
    : python_(python),
      memory_(memory),
      targets_(targets),
      budget_(budget),
      visited_(budget),
      nodes_(budget),
      runs_(budget),
      native_{Array<NativeEdge>(budget), Array<NativeEdge>(budget), Array<NativeEdge>(budget),
              Array<NativeEdge>(budget)},
      doubtful_(budget),
      large_(budget),
      trails_(budget),
      known_trails_(budget) {
  trails_.push({});
}

// A fault abandons one item, and the rest go on.
template <typename Item, typename Work>
void Walk::drain(const Array<Item>& queue, uint32_t& next, Work work) {
  const auto more = [&] { return next < queue.size() && !is_over(); };
  while (more()) {
    attempt([&] {
      while (more()) work(next++);
    });
    if (alarm_has_rung()) budget_.run_out_of_time();
  }
}

void Walk::from_root(uintptr_t address, Node::Role role, uint32_t detail) {
  const uint32_t node = add_node(address, role, kNoNode, detail);
  if (role != Node::kFrame) claim(address, node);
  follow_python();
}

void Walk::follow_python() {
  do {
    drain(nodes_, next_node_, [this](uint32_t node) { expand(node); });
    while (admitted_ != launched_) attempt([this] { admit_oldest(); });
  } while (next_node_ < nodes_.size() && !is_over());
}

void Walk::follow_native(Depth depth) {
  // A target found far away brings its run back to the near queue.
  for (size_t queue = 0; queue <= static_cast<size_t>(depth) && !is_over();) {
    const auto is_waiting = [this](size_t at) { return next_native_[at] < native_[at].size(); };
    drain(native_[queue], next_native_[queue], [&](uint32_t at) {
      const Array<NativeEdge>& edges = native_[queue];
      if (at + 8 < edges.size()) {
        for (const int offset : {-8, 56})
          __builtin_prefetch(reinterpret_cast<const void*>(edges[at + 8].block + offset));
      }
      scan_block(edges[at], static_cast<Depth>(queue));
    });
    follow_python();
    queue = is_waiting(0) ? 0 : queue + 1;
  }
}

Walk::Depth Walk::depth_of(const Run& run) {
  return static_cast<Depth>(std::ranges::count_if(
      kBlocksAtDepth, [&](uint32_t blocks) { return run.fruitless >= blocks; }));
}

void Walk::follow_large(double time_share) {
  for (bool progressed = true; progressed;) {
    progressed = false;
    for (uint32_t at = 0; at < large_.size() && !is_over() && budget_.used() < time_share; ++at) {
      if (large_[at].position < 0) continue;
      if (!attempt([&] { expand_slice(large_[at]); })) large_[at].position = -1;
      follow_python();
      follow_native();
      progressed = true;
    }
  }
}

void Walk::follow_rest() {
  do {
    drain(doubtful_, next_doubtful_, [this](uint32_t at) {
      const Edge edge = doubtful_[at];
      if (visited_.insert(edge.address))
        claim(edge.address, add_node(edge.address, Node::kObject, edge.parent, edge.detail));
    });
    follow_python();
    follow_native();
    follow_large(2);
  } while (next_doubtful_ < doubtful_.size() && !is_over());
}

uint32_t Walk::add_node(uintptr_t address, Node::Role role, uint32_t parent, uint32_t detail) {
  uintptr_t depth = parent == kNoNode ? 0 : nodes_[parent].depth + 1;
  if (depth > kDeepestPath) {
    depth = kDeepestPath;
    parent = nodes_[parent].parent;
    if (role == Node::kObject) role = Node::kElided;
  }
  return nodes_.push({address, depth, role, parent, detail}) ? nodes_.size() - 1 : kNoNode;
}

void Walk::claim(uintptr_t address, uint32_t node, uint64_t viewed) {
  Targets::Target* target = targets_.wanted_at(address);
  if (target != nullptr && node != kNoNode) targets_.mark_found(*target, node, viewed);
}

bool Walk::is_dead_end(Object object, Kind kind) {
  return is_leaf(kind) && targets_.wanted_at(object) == nullptr;
}

void Walk::reach(Object object, uint32_t parent, uint32_t detail) {
  if (object == 0) return;
  if (launched_ - admitted_ == kInFlight) admit_oldest();
  __builtin_prefetch(reinterpret_cast<const void*>(object));
  __builtin_prefetch(reinterpret_cast<const void*>(object + 48));
  in_flight_[launched_++ % kInFlight] = {object, parent, detail};
}

void Walk::admit_oldest() {
  const auto [object, parent, detail] = in_flight_[admitted_++ % kInFlight];
  const Kind kind = python_.kind_of(object);
  if (is_dead_end(object, kind)) return;
  // A class's attributes are better named through its module than through some instance.
  const Node from = nodes_[parent];
  if (kind == Kind::kType &&
      (from.role == Node::kFrame || python_.kind_of(from.address) != Kind::kDict)) {
    if (!visited_.contains(object)) doubtful_.push({object, parent, detail});
  } else if (visited_.insert(object)) {
    claim(object, add_node(object, Node::kObject, parent, detail));
  }
}

void Walk::expand(uint32_t node) {
  const Object object = nodes_[node].address;
  if (nodes_[node].role == Node::kNative) return;
  if (nodes_[node].role == Node::kFrame) {
    const Frame frame(python_, object);
    for (uint32_t at = 0; at < frame.variable_count(); ++at) reach(frame.slot(at), node, at);
    return;
  }
  if (node + 8 < nodes_.size())
    __builtin_prefetch(reinterpret_cast<const void*>(nodes_[node + 8].address));
  const Kind kind = python_.kind_of(object);
  if (is_leaf(kind)) return;
  if (kind == Kind::kBuiltInFunction) {
    // pybind11 puts a signature and its documentation behind each of many thousands.
    const Object self = load(object + kBoundSelf);
    const std::string_view type = self != 0 ? name_of(type_of(self)) : "";
    if (type != "PyCapsule" && !type.starts_with("pybind11_")) reach(self, node, 0);
    return;
  }
  if (kind == Kind::kArray) {
    expand_array(node, object);
  } else if (kind == Kind::kMemoryView) {
    const View view = view_of_memory(object);
    claim(view.data, node, view.bytes);
  } else if (is_sliced(kind)) {
    Cursor cursor{node, 0};
    expand_slice(cursor);
    if (cursor.position >= 0) large_.push(cursor);
  }
  // A subclass has attributes besides its items.
  const bool is_exact = (flags_of(type_of(object)) & type_flag::kHeapType) == 0;
  if (!is_sliced(kind) || (!is_exact && python_.length_of(object) <= kSliceItems)) {
    uint32_t position = 0;
    Python::traverse(object, [&](Object referent) {
      reach(referent, node, position++);
      return !budget_.is_spent();
    });
  }
  if (kind == Kind::kOther || kind == Kind::kSet || is_sliced(kind))
    scan_object(node, object, kind == Kind::kOther);
}

void Walk::expand_slice(Cursor& cursor) {
  const Object container = nodes_[cursor.node].address;
  const int64_t stop = cursor.position + kSliceItems;
  const Kind kind = python_.kind_of(container);
  if (kind == Kind::kDict) {
    Object key = 0;
    Object value = 0;
    while (cursor.position < stop &&
           python_.api.dict_next(container, &cursor.position, &key, &value) != 0) {
      reach(value, cursor.node, static_cast<uint32_t>(cursor.position - 1));
      reach(key, cursor.node, static_cast<uint32_t>(cursor.position - 1));
    }
  } else {
    constexpr int kListItems = 24;
    const std::span items =
        kind == Kind::kTuple
            ? python_.items_of_tuple(container)
            : std::span(load<const Object*>(container + kListItems), size_of(container));
    for (; cursor.position < std::min<int64_t>(stop, std::ssize(items)); ++cursor.position) {
      reach(items[cursor.position], cursor.node, static_cast<uint32_t>(cursor.position));
    }
  }
  if (cursor.position < stop) cursor.position = -1;
}

// Arrays are not tracked by the collector, so their edges are ours to add.
void Walk::expand_array(uint32_t node, Object array) {
  const View view = view_of_array(array);
  claim(view.data, node, view.bytes);
  scan_object(node, array, false);
  reach(base_of_array(array), node, 0);
  uint32_t position = 0;
  for (const Object item : objects_in_array(array)) {
    if (budget_.is_spent()) break;
    reach(item, node, position++);
  }
}

// An object's own words point to its tables and buffers, and to whatever C object it wraps.
void Walk::scan_object(uint32_t node, Object object, bool follow) {
  const Object type = type_of(object);
  if ((flags_of(type) & type_flag::kManagedDict) != 0) {
    for (const int before : {24, 32}) claim(load(object - before), node);  // The attributes' array.
  }
  const uintptr_t weak_list = load(type + type_field::kWeakListOffset);
  for (uintptr_t offset = 16; offset + 8 <= load(type + type_field::kBasicSize); offset += 8) {
    const uintptr_t word = load(object + offset);
    if (offset == weak_list) continue;
    if (follow && memory_.is_heap(word) && python_.is_object(word)) {
      doubtful_.push({word, node, 0});
      continue;
    }
    claim(word, node);
    if (!follow || !memory_.is_heap(word) || visited_.contains(word) || wraps_only_bytes(type))
      continue;
    if ((runs_.size() != 0 && runs_[runs_.size() - 1].owner == node) || runs_.push({node, 0})) {
      native_[0].push({word, runs_.size() - 1, 0});
    }
  }
}

void Walk::scan_block(NativeEdge edge, Depth depth) {
  const uintptr_t pointer = edge.block;
  // Some libraries, such as SQLite, put a word of their own before each block.
  const uintptr_t block = pointer & ~uintptr_t{8};
  const uint32_t owner = runs_[edge.run].owner;
  if (depth_of(runs_[edge.run]) > depth) {
    native_[static_cast<size_t>(depth_of(runs_[edge.run]))].push(edge);
    return;
  }
  if (visited_.contains(block)) return;
  if (python_.is_object(pointer)) {
    if (is_dead_end(pointer, python_.kind_of(pointer))) return;
    const uint32_t from = add_node(pointer, Node::kNative, owner, edge.trail);
    if (from != kNoNode) doubtful_.push({pointer, from, 0});
    return;
  }
  const size_t size = memory_.block_size(block);
  if (size == 0 || !visited_.insert(block)) return;
  const char* const mangled = class_in(block);
  if (is_allocator_class(mangled)) return;
  // An autograd graph can be any length, so each of its nodes starts afresh.
  if (is_autograd_class(mangled) && runs_.push({owner, 0})) edge.run = runs_.size() - 1;
  Run& run = runs_[edge.run];
  ++run.fruitless;
  const uint32_t trail = extend(edge.trail, mangled);
  uint32_t node = kNoNode;
  const auto own_node = [&] {
    if (node == kNoNode) node = add_node(block, Node::kNative, owner, trail);
    return node;
  };
  const auto claim_words = [&](uintptr_t begin, uintptr_t end, uint64_t viewed) {
    for (uintptr_t at = begin; at < end; at += 8) {
      if (targets_.wanted_at(load(at)) == nullptr) continue;
      claim(load(at), own_node(), viewed);
      run.fruitless = 0;
    }
  };

  if (is_storage_class(mangled)) return claim_words(block, block + kStorageStart, 0);
  if (const View view = is_tensor_class(mangled) ? view_of_tensor(block, memory_) : View{};
      view.data != 0) {
    claim_words(view.data, view.data + kStorageStart, view.bytes);
  }

  // So many in a row that are not pointers, and the rest is data too.
  constexpr int kDataWords = 48;
  const bool owns_objects = is_python_part_of_graph(mangled);
  int since_pointer = 0;
  for (uintptr_t at = block; at < block + size && since_pointer < kDataWords; at += 8) {
    const uintptr_t word = load(at);
    if (word == 0) continue;
    claim_words(at, at + 8, 0);
    since_pointer = memory_.is_heap(word) ? 0 : since_pointer + 1;
    // A small vector points into its own block. tcmalloc and jemalloc would take that for the start
    // of another, and the walk would run on through all of its neighbours.
    const bool points_inside = word - block < size;
    if (since_pointer != 0 || points_inside || visited_.contains(word)) continue;
    if (owns_objects && python_.is_object(word) && python_.kind_of(word) != Kind::kType) {
      if (visited_.insert(word)) claim(word, add_node(word, Node::kObject, own_node(), 0));
    } else {
      native_[static_cast<size_t>(depth_of(run))].push({word, edge.run, trail});
    }
  }
}

// Null for the standard library's classes. make_shared puts an object after its control block.
const char* Walk::class_in(uintptr_t block) {
  const auto is_standard = [](const char* name) {
    return name != nullptr && (name[0] == 'S' || name[1] == 'S');
  };
  const char* mangled = memory_.class_of(block);
  if (is_standard(mangled)) mangled = memory_.class_of(block + 16);
  return is_standard(mangled) ? nullptr : mangled;
}

uint32_t Walk::extend(uint32_t trail, const char* mangled) {
  if (mangled == nullptr || mangled == trails_[trail].mangled ||
      trails_[trail].length == kLongestTrail)
    return trail;
  return known_trails_.get(
      reinterpret_cast<uintptr_t>(mangled) ^ uintptr_t{trail} << 44, [&](uintptr_t) {
        return trails_.push({mangled, trail, trails_[trail].length + 1}) ? trails_.size() - 1
                                                                         : trail;
      });
}

}  // namespace memwhy::agent
