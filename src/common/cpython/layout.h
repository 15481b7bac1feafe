// Where CPython keeps things, for each version. Offsets are bytes, for x86-64 builds with the GIL.
// A field that a version lacks is kAbsent. scripts/generate-layouts makes the table.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

namespace memwhy::cpython {

inline constexpr int kAbsent = -1;

// From 3.14 a frame's references have flags in their lowest bits. Both set mean an integer.
inline constexpr uint64_t kTagBits = 3;

struct Layout {
  int minor = kAbsent;

  int runtime_interpreters = kAbsent;
  int interpreter_next = kAbsent;
  int interpreter_threads = kAbsent;
  int interpreter_modules = kAbsent;
  int interpreter_gc = kAbsent;
  // Tables in the interpreter whose pointers own nothing, and are often stale.
  int type_cache = kAbsent;
  int type_cache_size = kAbsent;
  int free_lists = kAbsent;
  int free_lists_size = kAbsent;
  int gc_size = kAbsent;
  int gc_enabled = kAbsent;

  // PyThreadState has the innermost frame, directly or through a CFrame on the C stack.
  int thread_next = kAbsent;
  int thread_frame = kAbsent;
  int thread_cframe = kAbsent;
  int cframe_frame = kAbsent;
  int cframe_previous = kAbsent;

  // PyFrameObject in 3.10, then _PyInterpreterFrame.
  int frame_previous = kAbsent;
  int frame_code = kAbsent;
  int frame_instruction = kAbsent;
  int frame_globals = kAbsent;
  int frame_function = kAbsent;
  int frame_namespace = kAbsent;  // The dict of a class body, or of a call to locals().
  int frame_locals = kAbsent;
  int frame_entry = kAbsent;  // is_entry in 3.11, then owner.
  // How much of its stack is in use. Each version says that in one of these ways.
  int frame_stack_depth = kAbsent;
  int frame_slots_used = kAbsent;
  int frame_stack_pointer = kAbsent;

  int frame_object_frame = kAbsent;
  int generator_frame = kAbsent;
  int generator_state = kAbsent;
  int first_finished_state = kAbsent;

  int code_file = kAbsent;
  int code_name = kAbsent;
  int code_line_table = kAbsent;
  int code_first_line = kAbsent;
  int code_instructions = kAbsent;
  int code_local_names = kAbsent;
  int code_cell_names = kAbsent;  // From 3.11 these two are among the local names.
  int code_free_names = kAbsent;
  int code_stack_size = kAbsent;

  int ascii_text = kAbsent;
  int compact_text = kAbsent;
  int tuple_items = kAbsent;
  int list_items = kAbsent;
  int set_mask = kAbsent;
  int set_table = kAbsent;
  int dict_keys = kAbsent;
  int dict_values = kAbsent;
  int keys_count = kAbsent;
  int keys_indices = kAbsent;
  int keys_slots = kAbsent;  // 3.10 has this, and later versions have the next two.
  int keys_log2_index_bytes = kAbsent;
  int keys_kind = kAbsent;
  int values_items = kAbsent;
  int function_globals = kAbsent;
  int function_defaults = kAbsent;
  int function_keyword_defaults = kAbsent;
  int type_cached_keys = kAbsent;
};

// From 3.13 an interpreter describes itself, in the _Py_DebugOffsets at the start of _PyRuntime.
struct Version {
  Layout layout;
  Layout stated_at;  // Where that description gives each field.
};

inline constexpr Version kVersions[] = {
#include "common/cpython/versions.inc"
};

// The same in every supported version.
inline constexpr int kObjectType = 8;
inline constexpr int kObjectSize = 16;
inline constexpr int kBytesData = 32;
inline constexpr int kStringState = 32;
inline constexpr int kFirstShimOwner = 3;  // Frames that mark a call from C, from 3.12.

// The first words of _PyRuntime.
using DebugOffsets = std::array<int64_t, 128>;

inline bool has_debug_offsets(const DebugOffsets& runtime) {
  return std::memcmp(runtime.data(), "xdebugpy", 8) == 0;
}

// Where _PyRuntime has `_finalizing`. Before 3.13, only a mutex lies between it and the
// interpreters.
inline int64_t finalizing_offset(const Layout& layout, const DebugOffsets& runtime) {
  return has_debug_offsets(runtime) ? runtime[4] : layout.runtime_interpreters - 16;
}

inline bool is_free_threaded(const DebugOffsets& runtime) {
  return has_debug_offsets(runtime) && runtime[2] != 0;
}

// Empty for a version or a build that we cannot read. A patch release can move a field, so what the
// interpreter says of itself comes before the table.
inline std::optional<Layout> layout_for(int minor, const DebugOffsets& runtime) {
  using Fields = std::array<int, sizeof(Layout) / sizeof(int)>;
  constexpr int64_t kLargestOffset = 1 << 20;
  if (is_free_threaded(runtime)) return std::nullopt;
  for (const Version& version : kVersions) {
    if (version.layout.minor != minor) continue;
    auto fields = std::bit_cast<Fields>(version.layout);
    const auto positions = std::bit_cast<Fields>(version.stated_at);
    for (size_t at = 0; at < fields.size(); ++at) {
      if (positions[at] == kAbsent) continue;
      const int64_t stated = runtime[positions[at] / 8];
      if (!has_debug_offsets(runtime) || stated < 0 || stated > kLargestOffset) return std::nullopt;
      fields[at] = static_cast<int>(stated);
    }
    return std::bit_cast<Layout>(fields);
  }
  return std::nullopt;
}

}  // namespace memwhy::cpython
