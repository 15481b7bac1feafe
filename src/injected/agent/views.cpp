#include "injected/agent/views.h"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace memwhy::agent {
namespace {

// PyArrayObject and the start of PyArray_Descr are part of NumPy's ABI, in versions 1 and 2.
constexpr int kArrayData = 16;
constexpr int kArrayRank = 24;
constexpr int kArrayShape = 32;
constexpr int kArrayBase = 48;
constexpr int kArrayType = 56;
constexpr int kTypeLetter = 25;

// PyMemoryViewObject, and the managed buffer that its slices share.
constexpr int kViewManager = 24;
constexpr int kViewFlags = 40;
constexpr int kViewData = 56;
constexpr int kViewOwner = 64;
constexpr int kViewBytes = 72;
constexpr int kManagerViews = 24;
constexpr uint32_t kViewIsReleased = 1;

constexpr std::string_view kAutograd = "N5torch8autograd";

char type_letter(Object array) { return load<char>(load(array + kArrayType) + kTypeLetter); }

uint64_t product(uintptr_t numbers, size_t count) {
  uint64_t result = 1;
  for (size_t at = 0; at < count; ++at) result *= load(numbers + at * 8);
  return result;
}

uint64_t element_count(Object array) {
  return product(load(array + kArrayShape), load<uint32_t>(array + kArrayRank));
}

uint64_t element_size(char letter) {
  constexpr std::string_view kBySize[] = {"?bB", "hHe", "iIf", "lLqQdFOmM", "gD"};
  for (size_t power = 0; power < std::size(kBySize); ++power) {
    if (kBySize[power].find(letter) != std::string_view::npos) return uint64_t{1} << power;
  }
  return 0;
}

// TensorImpl's layout changes between releases, but this part checks itself: the rank, five sizes,
// five strides, the offset, the product of the sizes, and the ScalarType.
uint64_t tensor_bytes(uintptr_t tensor) {
  constexpr uint64_t kScalarSizes[] = {1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4, 2};
  for (uintptr_t rank_at = tensor + 48; rank_at <= tensor + 96; rank_at += 8) {
    const uint64_t rank = load(rank_at);
    const uint64_t count = load(rank_at + 96);
    const auto scalar_type = load<uint16_t>(rank_at + 104);
    if (rank <= 5 && count != 0 && count == product(rank_at + 8, rank) &&
        scalar_type < std::size(kScalarSizes)) {
      return count * kScalarSizes[scalar_type];
    }
  }
  return 0;
}

}  // namespace

Object base_of_array(Object array) { return load(array + kArrayBase); }

View view_of_array(Object array) {
  const Object base = base_of_array(array);
  const uint64_t sharers = base != 0 ? load<uint32_t>(base) : 1;
  return {load(array + kArrayData),
          element_count(array) * element_size(type_letter(array)) * sharers};
}

std::span<const Object> objects_in_array(Object array) {
  if (type_letter(array) != 'O' || base_of_array(array) != 0) return {};
  return {load<const Object*>(array + kArrayData), element_count(array)};
}

View view_of_memory(Object memoryview) {
  const Object owner = load(memoryview + kViewOwner);
  if ((load<uint32_t>(memoryview + kViewFlags) & kViewIsReleased) != 0) return {};
  const uint64_t managers = owner != 0 ? load<uint32_t>(owner) : 0;
  const uint64_t sharers = managers * load(load(memoryview + kViewManager) + kManagerViews);
  return {load(memoryview + kViewData), load(memoryview + kViewBytes) * sharers};
}

View view_of_tensor(uintptr_t tensor, NativeMemory& memory) {
  // The storage follows the virtual table and the reference counts, which are 8 or 16 bytes.
  for (const int offset : {16, 24}) {
    const uintptr_t storage = load(tensor + offset);
    if (!memory.is_heap(storage) || !is_storage_class(memory.class_of(storage))) continue;
    // One of the references is the base tensor's, which a view keeps.
    const uint64_t sharers = std::max<uint32_t>(load<uint32_t>(storage + 8), 2) - 1;
    return {storage, tensor_bytes(tensor) * sharers};
  }
  return {};
}

bool is_tensor_class(const char* mangled) {
  return mangled != nullptr && std::strcmp(mangled, "N3c1010TensorImplE") == 0;
}

bool is_autograd_class(const char* mangled) {
  return mangled != nullptr && std::string_view(mangled).starts_with(kAutograd);
}

bool is_python_part_of_graph(const char* mangled) {
  if (!is_autograd_class(mangled)) return false;
  const char* length = mangled + kAutograd.size();
  return std::string_view(length + std::strspn(length, "0123456789")).starts_with("Py");
}

bool is_allocator_class(const char* mangled) {
  const std::string_view name = mangled != nullptr ? mangled : "";
  return name.ends_with("12BFCAllocatorE") || name.ends_with("15MklCPUAllocatorE");
}

bool is_storage_class(const char* mangled) {
  return mangled != nullptr && std::strcmp(mangled, "N3c1011StorageImplE") == 0;
}

}  // namespace memwhy::agent
