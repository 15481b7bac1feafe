// What can be told about a word that may point to a .NET object.
//
// An object begins with a pointer to its type, and has a header in the word before that:
//
//   -8 header   0 type   8 fields, or an array's length and then its items
#pragma once

#include <cstdint>

#include "common/protocol/dotnet.h"
#include "injected/agent/native_memory.h"
#include "injected/agent/workspace.h"

namespace memwhy::agent {

class ManagedHeap {
 public:
  struct Range {
    uintptr_t begin;
    uintptr_t end;
  };

  // `known_type` is any class that derives directly from System.Object.
  ManagedHeap(const protocol::DotnetTables& dotnet, uintptr_t known_type, NativeMemory& memory,
              Budget& budget);

  // The parts of the runtime's reservations that can be read, in order.
  [[nodiscard]] const Array<Range>& ranges() const { return ranges_; }
  [[nodiscard]] bool contains(uintptr_t address) const;

  // True if an object starts here, live or dead. The rest are only for those that do.
  bool is_object(uintptr_t address);

  static uintptr_t type_of(uintptr_t object) { return load(object) & ~uintptr_t{7}; }
  static bool has_references(uintptr_t object);
  // It has a finalizer, and GC.SuppressFinalize has not been called on it.
  static bool is_finalizable(uintptr_t object);
  // Empty for an array whose items are too small for a pointer.
  static Range fields_of(uintptr_t object);

 private:
  bool is_type(uintptr_t type);

  NativeMemory& memory_;
  uintptr_t root_type_;
  Array<Range> ranges_;
  Memo<bool> types_;
};

}  // namespace memwhy::agent
