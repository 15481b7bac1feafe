#include "injected/agent/frames.h"

namespace memwhy::agent {
namespace {

constexpr uintptr_t kTagBits = 3;  // From 3.14. Both set means an integer, not a reference.

// In 3.10 the names are in three tuples: co_varnames, co_cellvars and co_freevars.
constexpr int kNameTuples[] = {0, 16, 8};

size_t name_tuple_count(const cpython::Layout& layout) { return layout.minor == 10 ? 3 : 1; }

uintptr_t skip_shims(const cpython::Layout& layout, uintptr_t frame) {
  while (layout.minor >= 12 && frame != 0 &&
         load<uint8_t>(frame + layout.frame_entry) >= cpython::kFirstShimOwner) {
    frame = load(frame + layout.frame_previous);
  }
  return frame;
}

}  // namespace

Frame Frame::running_in(const Python& python, uintptr_t thread) {
  const cpython::Layout& layout = python.layout;
  const uintptr_t frame = layout.thread_frame >= 0
                              ? load(thread + layout.thread_frame)
                              : load(load(thread + layout.thread_cframe) + layout.cframe_frame);
  return {python, skip_shims(layout, frame)};
}

Frame Frame::inside(Python& python, Object object) {
  constexpr int kFrameOfFrameObject = 24;
  if (python.layout.minor == 10) return {python, object};
  return {python, python.kind_of(object) == Kind::kFrame ? load(object + kFrameOfFrameObject)
                                                         : object + python.layout.generator_frame};
}

uintptr_t Frame::caller() const {
  return skip_shims(python_.layout, load(address_ + python_.layout.frame_previous));
}

Object Frame::code() const { return load(address_ + python_.layout.frame_code) & ~kTagBits; }

size_t Frame::variable_count() const {
  size_t count = 0;
  for (size_t at = 0; at < name_tuple_count(python_.layout); ++at) {
    count += size_of(load(code() + python_.layout.code_local_names + kNameTuples[at]));
  }
  return count;
}

size_t Frame::slot_count() const {
  return variable_count() + load<int32_t>(code() + python_.layout.code_stack_size);
}

Object Frame::slot(size_t index) const {
  const uintptr_t reference = load(address_ + python_.layout.frame_locals + index * sizeof(Object));
  return (reference & kTagBits) == kTagBits ? 0 : reference & ~kTagBits;
}

Object Frame::variable_name(size_t index) const {
  for (size_t at = 0; at < name_tuple_count(python_.layout); ++at) {
    const auto names =
        python_.items_of_tuple(load(code() + python_.layout.code_local_names + kNameTuples[at]));
    if (index < names.size()) return names[index];
    index -= names.size();
  }
  return 0;
}

}  // namespace memwhy::agent
