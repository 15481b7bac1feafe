#include "injected/probe/stacks/capture.h"

#include <cstddef>
#include <span>
#include <string_view>

#include "injected/probe/stacks/native_stack.h"
#include "injected/probe/stacks/python_stack.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

// It lives on the job's stack, which may be small.
constexpr size_t kMaxFrames = 256;
// Deep native recursion must leave room for the Python frames, which name the user's line.
constexpr size_t kMaxNativeFrames = 96;
constexpr int kMaxNativeSteps = 1024;
constexpr size_t kKeptForUser = 16;  // The last of the frames, for when a library's run that deep.
constexpr int kMaxPythonSteps = 4096;

class Capture {
 public:
  explicit Capture(protocol::Tables& tables) : tables_(tables) {}

  void add_native(uintptr_t address) {
    // Beyond the first Python frame, the interpreter's own frames only repeat the Python ones.
    if (g_program.probe.contains(address) || (has_python_ && g_program.python.contains(address))) {
      return;
    }
    if (!wants_only_users() && native_count_++ < kMaxNativeFrames) frames_[count_++] = address;
  }

  void add_python(PythonStack& stack, SafeMemory& memory, uint64_t tag) {
    PythonFrame frame{};
    // From 3.13, calling a class adds a frame whose name and file are both "__init__".
    if (!stack.next(frame) || frame.function == frame.file) return;
    const cpython::Layout& layout = *g_program.python.layout;
    if (frame.file != file_.address) file_ = SourceFile::read(layout, frame.file, memory);
    if (module_ == 0 && file_.defines_modules) note_module(layout, frame, memory);
    const bool is_users = file_.origin == cpython::Origin::kUser;
    if (wants_only_users() && !is_users) return;
    frames_[count_++] = tag | (is_users ? protocol::kUsersFrame : 0) |
                        g_image.stacks.intern_line(tables_, layout, frame, file_, memory);
    has_python_ = true;
    is_import_ |= file_.origin == cpython::Origin::kImportSystem;
  }

  void add_all_python(PythonStack& stack, SafeMemory& memory, uint64_t tag) {
    for (int steps = 0; steps < kMaxPythonSteps && !stack.done() && !full(); ++steps)
      add_python(stack, memory, tag);
  }

  [[nodiscard]] bool full() const { return count_ == kMaxFrames; }
  // The chain of imports that led to a module says nothing, and each chain is different: those of
  // one large library would fill the table.
  [[nodiscard]] bool wants_only_users() const {
    return is_import_ || count_ >= kMaxFrames - kKeptForUser;
  }
  Caller finish() { return {g_image.stacks.intern_stack(tables_, {frames_, count_}), module_}; }

 private:
  // Of the two functions that call a module, this is the one whose `self` is not in a cell.
  void note_module(const cpython::Layout& layout, const PythonFrame& frame, SafeMemory& memory) {
    char name[32];
    if (std::string_view(name, read_text(layout, frame.function, name, memory)) !=
        "_wrapped_call_impl")
      return;
    module_ = memory.word(frame.address + layout.frame_locals) & ~kTagBits;
    g_image.module_call_code.store(frame.code, std::memory_order_relaxed);
  }

  protocol::Tables& tables_;
  uint64_t frames_[kMaxFrames];
  size_t count_ = 0;
  size_t native_count_ = 0;
  uintptr_t module_ = 0;
  bool has_python_ = false;
  bool is_import_ = false;
  SourceFile file_;  // Of the latest frame.
};

void add_native_stack(Capture& capture, NativeStack& native) {
  for (size_t steps = 0; steps < kMaxNativeFrames + 8 && native.next(); ++steps) {
    capture.add_native(native.return_address());
  }
}

void add_merged_stack(Capture& capture, NativeStack& native, PythonStack& python,
                      SafeMemory& memory) {
  for (int steps = 0; steps < kMaxNativeSteps && !python.done() && !capture.wants_only_users();
       ++steps) {
    const uintptr_t address = native.return_address();
    if (!native.next()) break;
    // The frame just left reaches up to its caller's stack pointer.
    while (!python.done() && !capture.wants_only_users() &&
           python.anchor() < native.stack_pointer()) {
      capture.add_python(python, memory, protocol::kPythonFrame);
    }
    capture.add_native(address);
  }
  capture.add_all_python(python, memory, protocol::kPythonFrame);
}

// A pool thread works for some Python thread, most likely the one that allocated last. If that
// has ended, the first one is the next best guess.
void add_borrowed_stack(Capture& capture) {
  SafeMemory memory(SafeMemory::Owner::kAnotherThread);
  for (const uintptr_t thread :
       {g_image.busiest_python_thread.load(), g_image.first_python_thread.load()}) {
    PythonStack python(g_program.python, thread, memory);
    if (python.done()) continue;
    return capture.add_all_python(python, memory,
                                  protocol::kPythonFrame | protocol::kBorrowedFrame);
  }
}

// PyTorch runs a GPU's backward pass on a thread of its own, for the thread that last made a tensor
// there. Hooks and checkpoints give it frames of its own, which come before those.
uint32_t capture_for_device(protocol::Tables& tables, uintptr_t thread, uintptr_t served) {
  Capture capture(tables);
  SafeMemory own_memory(SafeMemory::Owner::kThisThread);
  PythonStack own(g_program.python, thread, own_memory);
  capture.add_all_python(own, own_memory, protocol::kPythonFrame);
  SafeMemory other_memory(SafeMemory::Owner::kAnotherThread);
  PythonStack other(g_program.python, served, other_memory);
  capture.add_all_python(other, other_memory, protocol::kPythonFrame | protocol::kBorrowedFrame);
  return capture.finish().stack;
}

}  // namespace

Caller capture_stack_quickly(protocol::Tables& tables, uint64_t now_ns) {
  if (!g_program.python.is_running()) return capture_stack(tables);
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const auto thread = reinterpret_cast<uintptr_t>(g_program.python.this_thread());
  const auto glance = [&] {
    return glance_at_own_stack(*g_program.python.layout, thread,
                               g_image.module_call_code.load(kRelaxed));
  };
  const StackGlance own = glance();
  t_thread.serves_another |= own.hash == 0;
  if (!t_thread.serves_another) {
    g_image.device_thread.store(thread, kRelaxed);
    g_image.device_thread_hash.store(own.hash, kRelaxed);
  }
  const uintptr_t served = t_thread.serves_another ? g_image.device_thread.load(kRelaxed) : 0;
  if (own.hash == 0 && served == 0) return capture_stack(tables);
  // The hash is of addresses, which new code can reuse, so an entry lasts for about a second.
  const uint64_t key =
      mix(mix(own.hash, now_ns >> 30), served != 0 ? g_image.device_thread_hash.load(kRelaxed) : 0);
  if (const uint32_t known = g_image.recent_stacks.find(key)) return {known, own.module};
  const uint32_t stack = capture_for_device(tables, thread, served);
  g_image.recent_stacks.add(key, stack);
  return {stack, glance().module};  // The capture may have been the first to meet a module.
}

Caller capture_stack(protocol::Tables& tables) {
  Capture capture(tables);
  NativeStack native;
  if (!g_program.python.is_running()) {
    add_native_stack(capture, native);
    return capture.finish();
  }
  const auto thread = reinterpret_cast<uintptr_t>(g_program.python.this_thread());
  SafeMemory memory(SafeMemory::Owner::kThisThread);
  PythonStack python(g_program.python, thread, memory);
  if (python.done()) {
    add_native_stack(capture, native);
    // A pool's thread has a state with no frames once it has called into Python.
    if (thread == 0 || thread != g_image.first_python_thread) add_borrowed_stack(capture);
  } else {
    g_image.busiest_python_thread.store(thread, std::memory_order_relaxed);
    if (g_image.first_python_thread == 0) g_image.first_python_thread = thread;
    add_merged_stack(capture, native, python, memory);
  }
  return capture.finish();
}

}  // namespace memwhy::probe
