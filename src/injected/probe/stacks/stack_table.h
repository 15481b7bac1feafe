// Gives each distinct stack, Python line and string one number in the shared tables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "common/cpython/layout.h"
#include "common/cpython/origin.h"
#include "common/protocol/tables.h"
#include "injected/probe/spin_lock.h"
#include "injected/probe/stacks/python_stack.h"
#include "injected/probe/stacks/safe_memory.h"

namespace memwhy::probe {

// A frame's file. Its address would not do as a key, since a freed string's is soon reused.
struct SourceFile {
  uintptr_t address = 0;
  uint64_t hash = 0;
  cpython::Origin origin = cpython::Origin::kGenerated;
  bool defines_modules = false;  // It has PyTorch's class Module.

  static SourceFile read(const cpython::Layout& layout, uintptr_t string, SafeMemory& memory);
};

// All zeros is the empty table.
class StackTable {
 public:
  // `frames` run from the innermost. As the table fills, only the innermost are kept, and the
  // user's.
  uint32_t intern_stack(protocol::Tables& tables, std::span<const uint64_t> frames);

  // An index into Tables::lines. Line 0 has no name, and is used when the table is full.
  uint32_t intern_line(protocol::Tables& tables, const cpython::Layout& layout,
                       const PythonFrame& frame, const SourceFile& file, SafeMemory& memory);

 private:
  // From a 64-bit hash to a non-zero number. It never fills beyond half.
  class Index {
   public:
    [[nodiscard]] uint32_t find(uint64_t hash) const;
    void add(uint64_t hash, uint32_t value);
    [[nodiscard]] uint32_t count() const { return count_; }

   private:
    static constexpr size_t kSlots = size_t{2} * protocol::kMaxPythonLines;
    uint64_t slots_[kSlots]{};  // 40 bits of the hash, and the value.
    uint32_t count_{};
  };

  uint32_t add_stack(protocol::Tables& tables, std::span<const uint64_t> frames,
                     uint32_t most_nodes);
  uint32_t intern_text(protocol::Tables& tables, const cpython::Layout& layout, uintptr_t string,
                       SafeMemory& memory);
  int find_line(const cpython::Layout& layout, const PythonFrame& frame, SafeMemory& memory);

  static constexpr size_t kStackBuckets = size_t{1} << 16;
  SpinLock lock_;
  uint32_t lines_used_{};
  uint32_t text_used_{};
  uint32_t stack_buckets_[kStackBuckets]{};
  Index lines_{};
  Index texts_{};
  uint8_t line_table_[size_t{1} << 18]{};  // Too large for the stack of the job's thread.
};

}  // namespace memwhy::probe
