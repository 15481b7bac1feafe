// Python's frames and their variables. It reads `localsplus`, since f_locals would keep deleted
// values alive.
#pragma once

#include <cstddef>
#include <cstdint>

#include "injected/agent/python.h"

namespace memwhy::agent {

class Frame {
 public:
  Frame(const Python& python, uintptr_t address) : python_(python), address_(address) {}

  // The thread's innermost frame.
  static Frame running_in(const Python& python, uintptr_t thread);

  // The frame inside a frame object or a generator.
  static Frame inside(Python& python, Object object);

  [[nodiscard]] uintptr_t address() const { return address_; }
  [[nodiscard]] uintptr_t caller() const;

  [[nodiscard]] Object function_name() const { return load(code() + python_.layout.code_name); }
  [[nodiscard]] Object file_name() const { return load(code() + python_.layout.code_file); }
  [[nodiscard]] Object globals() const { return load(address_ + python_.layout.frame_globals); }

  // The variables' slots come first. Those of the value stack follow, and may be stale.
  [[nodiscard]] size_t variable_count() const;
  [[nodiscard]] size_t slot_count() const;
  [[nodiscard]] Object slot(size_t index) const;
  [[nodiscard]] Object variable_name(size_t index) const;

 private:
  [[nodiscard]] Object code() const;

  const Python& python_;
  uintptr_t address_;
};

}  // namespace memwhy::agent
