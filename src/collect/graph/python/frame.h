// A frame of Python code: a running one, or one that a generator or a traceback keeps.
#pragma once

#include <optional>
#include <string>

#include "collect/graph/python/python.h"

namespace memwhy::graph {

class PythonFrame {
 public:
  PythonFrame(Python& python, Address address);

  // The innermost of a PyThreadState.
  static Address running_in(Python& python, Address thread);
  // That of a generator or a frame object. 0 if it has finished. In 3.10, a frame is an object.
  static Address inside(Python& python, Address object, const Type& type);

  // False if the frame has returned since its address was read. The rest are for a valid one.
  [[nodiscard]] bool is_valid() const { return code_ != 0; }

  [[nodiscard]] Address caller() const;
  [[nodiscard]] bool is_part_of_thread() const;
  // For one with no caller: whether its thread is known to begin with it.
  [[nodiscard]] bool is_outermost() const;
  [[nodiscard]] Address globals() const { return field(layout_.frame_globals); }
  // What a word of the frame refers to, or 0.
  [[nodiscard]] Address field(int offset) const;
  [[nodiscard]] Address slot(uint64_t index) const {
    return field(layout_.frame_locals + 8 * static_cast<int>(index));
  }

  // The variables come first among its slots, and then the operands of its expressions.
  [[nodiscard]] uint64_t variable_count() const;
  [[nodiscard]] uint64_t slot_count() const;
  // Empty while it is computing. Some of its operands are then stale.
  [[nodiscard]] std::optional<uint64_t> slots_in_use() const;

  [[nodiscard]] std::string variable_name(uint64_t index) const;
  [[nodiscard]] std::string function_name() const;
  [[nodiscard]] std::string file_name() const;

 private:
  [[nodiscard]] std::array<Address, 3> name_tuples() const;

  Python& python_;
  const cpython::Layout& layout_;
  Address address_;
  Address code_;
};

}  // namespace memwhy::graph
