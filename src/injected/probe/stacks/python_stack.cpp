#include "injected/probe/stacks/python_stack.h"

#include <cstring>

namespace memwhy::probe {
namespace {

// Bounds every walk, since a chain read in mid-change can be a loop.
constexpr int kLongestRun = 1024;

// One read for a whole struct, as each may be a system call.
struct Snapshot {
  uint8_t bytes[144];

  template <typename T = uintptr_t>
  [[nodiscard]] T at(int offset) const {
    T value;
    std::memcpy(&value, bytes + offset, sizeof value);
    return value;
  }
};

uintptr_t word_at(uintptr_t address) { return *reinterpret_cast<const uintptr_t*>(address); }

}  // namespace

StackGlance glance_at_own_stack(const cpython::Layout& layout, uintptr_t thread,
                                uintptr_t module_code) {
  StackGlance glance;
  if (thread == 0) return glance;
  uintptr_t frame = layout.thread_frame >= 0
                        ? word_at(thread + layout.thread_frame)
                        : word_at(word_at(thread + layout.thread_cframe) + layout.cframe_frame);
  for (int n = 0; frame != 0 && n < kLongestRun;
       ++n, frame = word_at(frame + layout.frame_previous)) {
    if (layout.minor >= 12 &&
        *reinterpret_cast<const uint8_t*>(frame + layout.frame_entry) >= cpython::kFirstShimOwner)
      continue;
    const uintptr_t code = word_at(frame + layout.frame_code) & ~kTagBits;
    const auto instruction = static_cast<uint32_t>(word_at(frame + layout.frame_instruction));
    glance.hash = mix(glance.hash, code ^ uint64_t{instruction} << 32) | 1;
    if (glance.module == 0 && code == module_code)
      glance.module = word_at(frame + layout.frame_locals) & ~kTagBits;
  }
  return glance;
}

PythonStack::PythonStack(const cpython::Interpreter& python, uintptr_t thread, SafeMemory& memory)
    : python_(python), layout_(*python.layout), memory_(memory) {
  if (thread == 0) return;
  const uintptr_t cframe = layout_.minor <= 12 ? memory.word(thread + layout_.thread_cframe) : 0;
  frame_ = memory.word(layout_.thread_frame >= 0 ? thread + layout_.thread_frame
                                                 : cframe + layout_.cframe_frame);
  if (layout_.minor <= 11) anchor_ = cframe;
  skip_shims();
}

bool PythonStack::is_shim(uintptr_t frame) const {
  uint8_t owner = 0;
  return memory_.read(frame + layout_.frame_entry, &owner, 1) && owner >= cpython::kFirstShimOwner;
}

void PythonStack::skip_shims() {
  if (layout_.minor < 12) return;
  for (int n = 0; n < kLongestRun && is_shim(frame_); ++n) {
    frame_ = memory_.word(frame_ + layout_.frame_previous);
    anchor_ = 0;
  }
}

// Up to 3.11 the anchor is the run's CFrame. From 3.12 it is the shim frame that ends the run.
uintptr_t PythonStack::anchor() {
  if (anchor_ == 0 && layout_.minor >= 12) {
    anchor_ = frame_;
    for (int n = 0; n < kLongestRun && anchor_ != 0 && !is_shim(anchor_); ++n) {
      anchor_ = memory_.word(anchor_ + layout_.frame_previous);
    }
  }
  return anchor_;
}

bool PythonStack::next(PythonFrame& out) {
  Snapshot frame;
  const size_t size = layout_.minor == 10 ? layout_.frame_instruction + 8 : layout_.frame_locals;
  if (!memory_.read(frame_, frame.bytes, size) ||
      !describe(frame.at(layout_.frame_code) & ~kTagBits, frame.at(layout_.frame_instruction),
                out)) {
    frame_ = 0;
    return false;
  }
  frame_ = frame.at(layout_.frame_previous);
  if (layout_.minor == 10 || (layout_.minor == 11 && frame.at<uint8_t>(layout_.frame_entry) != 0)) {
    anchor_ = memory_.word(anchor_ + layout_.cframe_previous);
  }
  skip_shims();
  return true;
}

bool PythonStack::describe(uintptr_t code, uintptr_t instruction, PythonFrame& out) {
  Snapshot fields;
  if (!memory_.read(code, fields.bytes, layout_.code_line_table + 8)) return false;
  if (fields.at(cpython::kObjectType) != python_.code_type) return false;
  // An index in 3.10, and a pointer into the code object after that.
  const auto index = layout_.minor == 10
                         ? static_cast<int32_t>(instruction)
                         : static_cast<int32_t>(instruction - code - layout_.code_instructions) / 2;
  out = {fields.at(layout_.code_name),
         fields.at(layout_.code_file),
         fields.at(layout_.code_line_table),
         fields.at<int32_t>(layout_.code_first_line),
         index,
         code,
         frame_};
  return true;
}

}  // namespace memwhy::probe
