// Where the walk starts, in the order in which a person would like a path to begin: the script's
// globals, the user's outer frames and modules, and only then those of libraries.
#pragma once

#include <cstdint>

#include "injected/agent/python.h"
#include "injected/agent/walk.h"

namespace memwhy::agent {

class Roots {
 public:
  // It fences off every module, so that a path through `torch` never hides a better one.
  // `package` is part of the path of the library whose modules come before the others'.
  Roots(Python& python, Walk& walk, Budget& budget, const char* package);

  void walk_users();
  void walk_libraries();

  // The running frame whose expression in progress has this object, or 0.
  [[nodiscard]] uintptr_t frame_computing(Object object) const;

 private:
  enum class Author : uint8_t { kUser, kPackage, kOther };
  struct Root {
    uintptr_t address;
    Node::Role role;
    Author author;
  };

  void add_modules();
  void add_frames(uintptr_t thread);
  Author author_of(Object file_name);
  void walk(Node::Role role, Author author);

  Python& python_;
  Walk& walk_;
  const char* package_;
  Array<Root> roots_;
  Object script_ = 0;
};

}  // namespace memwhy::agent
