// The part of a process's object graph that a walk has kept.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "collect/graph/python/types.h"
#include "collect/graph/reference.h"
#include "collect/graph/targets.h"

namespace memwhy::graph {

struct Library;

struct Node {
  Address address : 56;
  Reference::Kind kind : 8;
  NodeId parent;  // From which it was first reached. kNoNode for a root.
  Slot slot;
  // As they were when it was reached. By the time that it is named, it may be gone.
  const Type* type = nullptr;  // Only an object of Python's has one.
  const std::string* class_name = nullptr;
};

// A reference to something that had been reached already.
struct Edge {
  Address to;
  NodeId from;
  Slot slot;
};

struct Root {
  // A path from an earlier kind makes the better name.
  enum class Kind : uint8_t {
    kScript,
    kUserFrame,
    kUserModule,
    kLibraryFrame,
    kLibraryModule,
    kGarbage,
    kVariable,    // A library's global or thread-local variable.
    kStack,       // A thread's native stack.
    kOutside,     // An object with references that nothing accounts for.
    kRuntime,     // Any other of .NET's, such as a handle.
    kFinalizers,  // Its children are dead .NET objects whose finalizers have not run.
  };

  Kind kind;
  std::string name;
  const Library* library = nullptr;
  Address variable = 0;  // Its offset, if it is thread-local.
  bool is_thread_local = false;
  int depth = 0;            // Of a frame of the job's: how many of its others are around it.
  std::vector<Node> cycle;  // Of garbage: the next few objects around it.
};

struct Graph {
  std::deque<Node> nodes;  // A parent precedes its children.
  std::deque<Edge> edges;
  std::map<NodeId, Root> roots;
  // The nodes that only garbage leads to. It is no way to any that came before.
  NodeId first_garbage = 0;
  NodeId end_of_garbage = 0;
  bool has_all_tracked = true;  // Otherwise some garbage may pass for lost.

  [[nodiscard]] size_t bytes() const {
    return nodes.size() * sizeof(Node) + edges.size() * sizeof(Edge) +
           roots.size() * 2 * sizeof(Root);
  }
};

}  // namespace memwhy::graph
