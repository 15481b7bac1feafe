#include "collect/graph/frameworks/classes.h"

#include <algorithm>

namespace memwhy::graph {
namespace {

// TensorImpl's layout changes between releases, but this part checks itself: the rank, five sizes,
// five strides, the offset, the product of the sizes, and the ScalarType.
uint64_t tensor_bytes(Memory& memory, Address tensor) {
  constexpr uint64_t kScalarSizes[] = {1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4, 2};
  for (Address rank_at = tensor + 48; rank_at <= tensor + 96; rank_at += 8) {
    const uint64_t rank = memory.load(rank_at);
    const uint64_t count = memory.load(rank_at + 96);
    const auto scalar_type = memory.load<uint16_t>(rank_at + 104);
    if (rank > 5 || count == 0 || scalar_type >= std::size(kScalarSizes)) continue;
    uint64_t product = 1;
    for (uint64_t axis = 0; axis < rank; ++axis) product *= memory.load(rank_at + 8 + 8 * axis);
    if (product == count) return count * kScalarSizes[scalar_type];
  }
  return 0;
}

}  // namespace

ClassRole role_of(std::string_view name) {
  if (name.empty()) return ClassRole::kUnknown;
  if (name == "c10::TensorImpl") return ClassRole::kTensor;
  if (name == "c10::StorageImpl") return ClassRole::kStorage;
  if (name.starts_with("torch::autograd::Py")) return ClassRole::kPythonGraph;
  if (name.starts_with("torch::autograd::")) return ClassRole::kGraph;
  if (name == "arrow::PoolBuffer") return ClassRole::kArrowBuffer;
  if (name.starts_with("arrow::") &&
      std::ranges::any_of(
          std::array{"Array", "::ArrayData", "::Buffer", "::SimpleTable", "::SimpleRecordBatch"},
          [&](const char* end) { return name.ends_with(end); }))
    return ClassRole::kArrow;
  if (name.ends_with("::BFCAllocator") || name.ends_with("BFCArena") ||
      name == "onnxruntime::StreamAwareArena")
    return ClassRole::kArena;
  if (name.ends_with("::MklCPUAllocator")) return ClassRole::kAllocator;
  return ClassRole::kUnknown;
}

// The virtual table and the reference counts, which are 8 or 16 bytes, come first. Then come the
// pointer, its deleter, its context and its device, and then the size.
Block buffer_of_storage(Memory& memory, Address storage) {
  constexpr uint64_t kLargestCount = 1 << 16;
  const uint64_t third = memory.load(storage + 16);
  const Address pointer = storage + (third != 0 && third < kLargestCount ? 24 : 16);
  return {memory.load(pointer), memory.load(pointer + 32)};
}

// After the virtual table and two flags come the pointer, the size and the capacity.
Block buffer_of_arrow(Memory& memory, Address buffer) {
  const auto [data, size, capacity] = memory.load<std::array<uint64_t, 3>>(buffer + 16);
  return {data, size <= capacity ? capacity : 0};
}

// After the reference counts come the type, the length, the nulls, the offset and a vector of
// buffers. The second buffer has one value or offset of a fixed width for each row.
double share_viewed_by_arrow(Memory& memory, NativeHeap& heap, Address block) {
  const auto [type, type_counts, length, nulls, offset, first, end] =
      memory.load<std::array<uint64_t, 7>>(block + 16);
  if (!memory.is_heap(type) || !memory.is_heap(first) || end - first < 32 || end - first > 48)
    return 0;
  const std::string& name = heap.class_at(type);
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return name.starts_with("arrow::") && std::ranges::any_of(parts, [&](std::string_view part) {
             return name.find(part) != std::string::npos;
           });
  };
  const int width = has({"Decimal", "View", "Fixed", "Half", "Dictionary"})   ? 0
                    : has({"64", "Double", "Timestamp", "Duration", "Large"}) ? 8
                    : has({"32", "Float", "String", "Binary", "List"})        ? 4
                                                                              : 0;
  const auto [buffer, counts] = memory.load<std::array<Address, 2>>(first + 16);
  if (width == 0 || !memory.is_heap(buffer) || !memory.is_heap(counts) ||
      role_of(heap.class_at(buffer)) != ClassRole::kArrowBuffer)
    return 0;
  const auto size = static_cast<double>(memory.load(buffer + 24));
  const double shown = static_cast<double>(length) * width * memory.load<uint32_t>(counts + 8);
  return size > 0 ? std::min(1.0, shown / size) : 0;
}

// Rust orders the fields, but these three stay together: the shared storage, which points at the
// buffer's start, then the first value that is shown, and then their number. Most take 8 bytes.
double share_viewed_by_polars(Memory& memory, NativeHeap& heap, Address column) {
  constexpr uint64_t kLargestColumn = 256;
  const uint64_t size = heap.jemallocs().empty() ? 0 : heap.block_at(column).size;
  double share = 0;
  for (uint64_t offset = 0; offset + 24 <= size && size <= kLargestColumn; offset += 8) {
    const auto [storage, first, count] = memory.load<std::array<uint64_t, 3>>(column + offset);
    if (!memory.is_heap(storage) || first == storage) continue;
    for (const Address start : memory.load<std::array<Address, 6>>(storage)) {
      const Block buffer = heap.block_at(start);
      if (buffer.size >= kPage && first - start < buffer.size && count <= buffer.size)
        share = std::max(share, 8 * static_cast<double>(count) / static_cast<double>(buffer.size));
    }
  }
  return share;
}

uint64_t bytes_viewed_by_tensor(Memory& memory, NativeHeap& heap, Address tensor, Block block) {
  for (const int offset : {16, 24}) {
    const Address storage = memory.load(tensor + offset);
    if (!memory.is_heap(storage) || role_of(heap.class_at(storage)) != ClassRole::kStorage)
      continue;
    // The job runs on, and another tensor may have taken this one's place since it was reached.
    if (buffer_of_storage(memory, storage).address - block.address >= block.size) return 0;
    // One of the references is the base tensor's, which a view keeps.
    const uint64_t sharers = std::max<uint32_t>(memory.load<uint32_t>(storage + 8), 2) - 1;
    return tensor_bytes(memory, tensor) * sharers;
  }
  return 0;
}

}  // namespace memwhy::graph
