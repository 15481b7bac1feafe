// Where .NET keeps the references that make objects live. The runtime has no way to list them
// without a collection, so this reads its memory. The start-up hook keeps a marker object in each
// kind of place, and a scan that misses one knows that the layout has changed.
#pragma once

#include <cstdint>

#include "common/protocol/dotnet.h"
#include "injected/agent/native_memory.h"
#include "injected/agent/workspace.h"

namespace memwhy::agent {

class ManagedRoots {
 public:
  struct Range {
    uintptr_t begin;
    uintptr_t end;
  };
  // As in a ConditionalWeakTable: `value` is live if `key` is.
  struct Dependent {
    uintptr_t key;
    uintptr_t value;
  };

  // It takes the loader's lock, so make it outside the sandbox.
  explicit ManagedRoots(Budget& budget);

  // In the sandbox. False if some could not be found.
  bool find(const protocol::DotnetTables& dotnet, NativeMemory& memory);

  // Stacks, thread-local storage and strong handles. Static fields lie behind such handles.
  [[nodiscard]] const Array<Range>& ranges() const { return ranges_; }
  [[nodiscard]] const Array<Dependent>& dependents() const { return dependents_; }

 private:
  void list_threads();
  void find_runtimes_storage();
  void add_stack(uintptr_t inside, NativeMemory& memory);
  void add_thread_storage(uintptr_t thread);
  void add_handles(uintptr_t segment);

  Array<uintptr_t> threads_;  // glibc's descriptors.
  uintptr_t main_thread_ = 0;
  size_t storage_module_ = 0;
  size_t storage_size_ = 0;
  Array<Range> ranges_;
  Array<Dependent> dependents_;
};

}  // namespace memwhy::agent
