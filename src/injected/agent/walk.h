// Walks outward from roots, and remembers how it first reached each object.
#pragma once

#include <cstdint>

#include "injected/agent/python.h"
#include "injected/agent/targets.h"
#include "injected/agent/workspace.h"

namespace memwhy::agent {

struct Node {
  enum Role : uint8_t {
    kModule,   // A module's dict.
    kFrame,    // A running frame.
    kOutside,  // An object with references that no other object accounts for.
    kGarbage,
    kObject,
    kElided,  // An object at the far end of a long chain, whose middle is left out.
    kNative,
  };

  uintptr_t address : 48;
  uintptr_t depth : 8;
  Role role : 8;
  uint32_t parent;  // Of a native block, the Python object from which the native run began.
  uint32_t detail;  // Its position in the parent. Of a native block, its Trail.
};

// The first few C++ classes along a native run. Trail 0 is empty.
struct Trail {
  const char* mangled;
  uint32_t before;
  uint32_t length;
};

// Edges differ in how far they can be trusted and in what they cost, so each kind has a queue,
// and the caller says which to follow when.
class Walk {
 public:
  enum class Depth : uint8_t { kNear, kMiddle, kFar, kAll };

  Walk(Python& python, NativeMemory& memory, Targets& targets, Budget& budget);

  // Keeps the walk out of an object, unless it is added as a root.
  bool fence_off(Object object) { return visited_.insert(object); }
  bool has_visited(Object object) { return visited_.contains(object); }

  // Follows Python's own references, except into large containers.
  void from_root(uintptr_t address, Node::Role role, uint32_t detail = 0);

  // Follows pointers in the C and C++ objects behind those found so far. A wrapper can lead into a
  // framework's whole heap, so each gets only so many blocks beyond the last target that it led to.
  void follow_native(Depth depth = Depth::kNear);

  // Takes a slice of each large container in turn, until this share of the time is used.
  // So one huge dataset cannot hide the list that grows.
  void follow_large(double time_share);

  // Follows all that is left, except far into native objects.
  void follow_rest();

  bool is_over() { return budget_.is_spent() || targets_.are_found(); }

  [[nodiscard]] const Array<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const Array<Trail>& trails() const { return trails_; }

 private:
  struct Edge {
    uintptr_t address;
    uint32_t parent;
    uint32_t detail;
  };
  struct NativeEdge {
    uintptr_t block;
    uint32_t run;
    uint32_t trail;
  };
  // The native blocks behind one Python object.
  struct Run {
    uint32_t owner;
    uint32_t fruitless;
  };
  struct Cursor {
    uint32_t node;
    int64_t position;  // Negative when finished.
  };

  template <typename Item, typename Work>
  void drain(const Array<Item>& queue, uint32_t& next, Work work);
  void follow_python();

  uint32_t add_node(uintptr_t address, Node::Role role, uint32_t parent, uint32_t detail);
  bool is_dead_end(Object object, Kind kind);
  void reach(Object object, uint32_t parent, uint32_t detail);
  void admit_oldest();
  void claim(uintptr_t address, uint32_t node, uint64_t viewed = 0);

  void expand(uint32_t node);
  void expand_slice(Cursor& cursor);
  void expand_array(uint32_t node, Object array);
  void scan_object(uint32_t node, Object object, bool follow);
  void scan_block(NativeEdge edge, Depth depth);
  static Depth depth_of(const Run& run);
  const char* class_in(uintptr_t block);
  uint32_t extend(uint32_t trail, const char* mangled);

  Python& python_;
  NativeMemory& memory_;
  Targets& targets_;
  Budget& budget_;
  AddressSet visited_;
  Array<Node> nodes_;
  Array<Run> runs_;
  Array<NativeEdge> native_[4];  // By Depth.
  Array<Edge> doubtful_;
  Array<Cursor> large_;
  Array<Trail> trails_;
  Memo<uint32_t> known_trails_;
  // References wait here while their objects are fetched, as the walk is bound by cache misses.
  static constexpr uint32_t kInFlight = 32;
  Edge in_flight_[kInFlight] = {};
  uint32_t launched_ = 0;
  uint32_t admitted_ = 0;

  uint32_t next_node_ = 0;
  uint32_t next_native_[4] = {};
  uint32_t next_doubtful_ = 0;
};

}  // namespace memwhy::agent
