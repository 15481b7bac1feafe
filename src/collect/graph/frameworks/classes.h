// What is known of the C++ classes of PyTorch, TensorFlow, ONNX Runtime and Arrow, and of Polars'
// structs.
#pragma once

#include <string_view>

#include "collect/graph/memory/native_heap.h"

namespace memwhy::graph {

enum class ClassRole : uint8_t {
  kUnknown,
  kTensor,
  kStorage,      // Its buffer holds numbers, and stale pointers where it is not yet written.
  kGraph,        // A part of an autograd graph.
  kPythonGraph,  // A custom Function's node or a hook, which owns the objects that it points to.
  kArrow,        // A table, a column, or a part of one.
  kArrowBuffer,  // Its bytes lie in Arrow's pool, where no header gives their size.
  kAllocator,    // Every tensor leads to it, and it leads to every buffer.
  kArena,        // Such an allocator that has a table of chunks.
};

ClassRole role_of(std::string_view class_name);

// One that keeps the others of its like alive by pointing to them.
inline bool is_owner(ClassRole role) {
  return role >= ClassRole::kTensor && role <= ClassRole::kArrowBuffer;
}

// A c10::StorageImpl's. The size is as it was asked for.
Block buffer_of_storage(Memory& memory, Address storage);

// An arrow::PoolBuffer's.
Block buffer_of_arrow(Memory& memory, Address buffer);

// The share of their buffers that an arrow::ArrayData and those that share them show. `block` is
// from its make_shared. 0 if it is not one, or that is not known.
double share_viewed_by_arrow(Memory& memory, NativeHeap& heap, Address block);

// About what share of its buffers a column of Polars shows. 0 if the block at `column` is not one.
double share_viewed_by_polars(Memory& memory, NativeHeap& heap, Address column);

// What a c10::TensorImpl shows of its storage, times the number of views that share it. 0 if that
// is not known, or if the storage is not in `block`.
uint64_t bytes_viewed_by_tensor(Memory& memory, NativeHeap& heap, Address tensor, Block block);

}  // namespace memwhy::graph
