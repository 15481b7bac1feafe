#include "collect/graph/python/frame.h"

#include <algorithm>

namespace memwhy::graph {
namespace {

using cpython::kAbsent;

constexpr uint64_t kMostSlots = 1 << 16;

Address skip_shims(Python& python, Address frame) {
  constexpr int kMostShims = 1024;
  for (int seen = 0; python.layout.minor >= 12 && seen < kMostShims; ++seen) {
    if (python.memory.load<uint8_t>(frame + python.layout.frame_entry) < cpython::kFirstShimOwner)
      break;
    frame = python.memory.load(frame + python.layout.frame_previous);
  }
  return frame;
}

}  // namespace

PythonFrame::PythonFrame(Python& python, Address address)
    : python_(python), layout_(python.layout), address_(address), code_(field(layout_.frame_code)) {
  if (!python.is(Kind::kCode, code_)) code_ = 0;
}

Address PythonFrame::running_in(Python& python, Address thread) {
  const cpython::Layout& layout = python.layout;
  Memory& memory = python.memory;
  return skip_shims(
      python, layout.thread_frame != kAbsent
                  ? memory.load(thread + layout.thread_frame)
                  : memory.load(memory.load(thread + layout.thread_cframe) + layout.cframe_frame));
}

Address PythonFrame::inside(Python& python, Address object, const Type& type) {
  const cpython::Layout& layout = python.layout;
  if (layout.minor == 10) return type.kind == Kind::kFrame ? object : 0;
  if (type.kind == Kind::kFrame) return python.memory.load(object + layout.frame_object_frame);
  const bool has_finished =
      python.memory.load<int8_t>(object + layout.generator_state) >= layout.first_finished_state;
  return has_finished ? 0 : object + layout.generator_frame;
}

Address PythonFrame::caller() const {
  return skip_shims(python_, python_.memory.load(address_ + layout_.frame_previous));
}

// Up to 3.11 the owner comes just after `is_entry`.
bool PythonFrame::is_part_of_thread() const {
  return layout_.minor > 10 && python_.memory.load<uint8_t>(address_ + layout_.frame_entry +
                                                            (layout_.minor == 11 ? 1 : 0)) == 0;
}

// In 3.10 a generator's frame looks like any other.
bool PythonFrame::is_outermost() const {
  if (layout_.minor > 10) return is_part_of_thread();
  const std::string name = function_name();
  return name == "<module>" || name == "_run_module_as_main" || name == "_bootstrap";
}

Address PythonFrame::field(int offset) const {
  using cpython::kTagBits;
  const uint64_t word = offset == kAbsent ? 0 : python_.memory.load(address_ + offset);
  return (word & kTagBits) == kTagBits ? 0 : word & ~kTagBits;
}

std::array<Address, 3> PythonFrame::name_tuples() const {
  const auto tuple = [this](int offset) {
    return offset == kAbsent ? 0 : python_.memory.load(code_ + offset);
  };
  return {tuple(layout_.code_local_names), tuple(layout_.code_cell_names),
          tuple(layout_.code_free_names)};
}

uint64_t PythonFrame::variable_count() const {
  uint64_t count = 0;
  for (const Address names : name_tuples()) count += names != 0 ? python_.item_count(names) : 0;
  return std::min(count, kMostSlots);
}

uint64_t PythonFrame::slot_count() const {
  return std::min(variable_count() + python_.memory.load<uint32_t>(code_ + layout_.code_stack_size),
                  kMostSlots);
}

std::optional<uint64_t> PythonFrame::slots_in_use() const {
  Memory& memory = python_.memory;
  int64_t used = -1;
  if (layout_.frame_stack_depth != kAbsent) {
    const auto depth = memory.load<int32_t>(address_ + layout_.frame_stack_depth);
    if (depth >= 0) used = static_cast<int64_t>(variable_count()) + depth;
  } else if (layout_.frame_slots_used != kAbsent) {
    used = memory.load<int32_t>(address_ + layout_.frame_slots_used);
  } else {
    used = static_cast<int64_t>(memory.load(address_ + layout_.frame_stack_pointer) - address_ -
                                layout_.frame_locals) /
           8;
  }
  return used >= 0 && std::cmp_less_equal(used, slot_count()) ? std::optional<uint64_t>(used)
                                                              : std::nullopt;
}

std::string PythonFrame::variable_name(uint64_t index) const {
  for (const Address names : name_tuples()) {
    const uint64_t count = names != 0 ? python_.item_count(names) : 0;
    if (index < count)
      return python_.text_of(python_.memory.load(names + layout_.tuple_items + 8 * index));
    index -= count;
  }
  return "";
}

std::string PythonFrame::function_name() const {
  return python_.text_of(python_.memory.load(code_ + layout_.code_name));
}

std::string PythonFrame::file_name() const {
  return python_.text_of(python_.memory.load(code_ + layout_.code_file), 512);
}

}  // namespace memwhy::graph
