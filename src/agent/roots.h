// Where the walk starts, in the order in which a person would like a path to begin: the script's
// globals, the user's outer frames and modules, and only then those of libraries.
#pragma once

#include <cstdint>

#include "agent/python.h"
#include "agent/walk.h"

namespace memwhy::agent {

class Roots {
 public:
  // It fences off every module, so that a path through `torch` never hides a better one.
  Roots(Python& python, Walk& walk, Budget& budget);

  void walk_users();
  void walk_libraries();

  // The running frame whose expression in progress has this object, or 0.
  [[nodiscard]] uintptr_t frame_computing(Object object) const;

 private:
  struct Root {
    uintptr_t address;
    Node::Role role;
    bool is_users;
  };

  void add_modules();
  void add_frames(uintptr_t thread);
  bool is_users_file(Object name);
  void walk(Node::Role role, bool is_users);

  Python& python_;
  Walk& walk_;
  Array<Root> roots_;
  Object script_ = 0;
};

}  // namespace memwhy::agent
