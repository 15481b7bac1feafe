// Where CPython keeps things, for each version. Offsets are bytes, for x86-64 builds with the GIL.
#pragma once

#include <cstdint>

namespace memwhy::cpython {

struct Layout {
  int minor;

  // PyThreadState: the innermost frame, directly or through a CFrame on the C stack.
  int thread_frame;
  int thread_cframe;
  int cframe_frame;
  int cframe_previous;

  // PyFrameObject in 3.10, then _PyInterpreterFrame.
  int frame_previous;
  int frame_code;
  int frame_instruction;
  int frame_globals;
  int frame_locals;
  int frame_entry;  // is_entry in 3.11, then owner.

  int code_file;
  int code_name;
  int code_line_table;
  int code_first_line;
  int code_instructions;
  int code_local_names;
  int code_stack_size;

  int ascii_text;
  int compact_text;
  int tuple_items;
  int type_cached_keys;
  int generator_frame;
};

// The same in every supported version.
inline constexpr int kObjectType = 8;
inline constexpr int kObjectSize = 16;
inline constexpr int kBytesData = 32;
inline constexpr int kStringState = 32;
inline constexpr int kFirstShimOwner = 3;  // Frames that mark a call from C, from 3.12.

// Null for a version without a table.
const Layout* layout_for(int minor);

// Whether the interpreter's own description of itself (3.13 and later) agrees with the table.
bool matches_debug_offsets(const Layout& layout, const void* runtime);

}  // namespace memwhy::cpython
