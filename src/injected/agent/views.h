// How much of their buffers NumPy arrays, PyTorch tensors and memoryviews show.
#pragma once

#include <cstdint>
#include <span>

#include "injected/agent/python.h"

namespace memwhy::agent {

struct View {
  uintptr_t data = 0;
  uint64_t bytes = 0;  // Times the number of views that share the buffer. 0 if unknown.
};

View view_of_array(Object array);
Object base_of_array(Object array);

// Empty unless the array owns a buffer of Python objects.
std::span<const Object> objects_in_array(Object array);

View view_of_memory(Object memoryview);

// `tensor` is a c10::TensorImpl, and `data` is its c10::StorageImpl.
View view_of_tensor(uintptr_t tensor, NativeMemory& memory);

// A storage's pointer to its buffer lies within so many bytes. The buffer holds numbers, and stale
// pointers where it is not yet written, so it must not be followed.
inline constexpr size_t kStorageStart = 48;

bool is_tensor_class(const char* mangled);
bool is_autograd_class(const char* mangled);
// A custom Function's node or a hook. Unlike most native code, these own the objects they point to.
bool is_python_part_of_graph(const char* mangled);
bool is_storage_class(const char* mangled);
// TensorFlow's. Every tensor leads to them, and they lead to every buffer.
bool is_allocator_class(const char* mangled);

}  // namespace memwhy::agent
