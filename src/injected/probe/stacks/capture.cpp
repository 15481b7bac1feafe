#include "injected/probe/stacks/capture.h"

#include <cstddef>
#include <span>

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
  uint32_t finish() { return g_image.stacks.intern_stack(tables_, {frames_, count_}); }

 private:
  protocol::Tables& tables_;
  uint64_t frames_[kMaxFrames];
  size_t count_ = 0;
  size_t native_count_ = 0;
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

}  // namespace

uint32_t capture_stack(protocol::Tables& tables) {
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
