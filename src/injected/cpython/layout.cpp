#include "injected/cpython/layout.h"

#include <cstring>

namespace memwhy::cpython {
namespace {

constexpr int kNo = -1;

// One row for each version, in the order of Layout's fields.
// clang-format off
constexpr Layout kLayouts[] = {
  //   thread              frame                      code                                 objects
  {10, 24,  48,  kNo, 8,   24, 32, 96, 48, 352, kNo,  104, 112, 120, 40, kNo, 72, 32,      48, 72, 24, 872, kNo},
  {11, kNo, 56,  8,   16,  48, 32, 56, 8,  72,  68,   112, 120, 136, 72, 184, 96, 68,      48, 72, 24, 872, 80},
  {12, kNo, 56,  0,   8,   8,  0,  56, 24, 72,  70,   112, 120, 136, 68, 192, 96, 64,      40, 56, 24, 880, 72},
  {13, 72,  kNo, kNo, kNo, 8,  0,  56, 24, 72,  70,   112, 120, 136, 68, 200, 96, 64,      40, 56, 24, 880, 72},
  {14, 72,  kNo, kNo, kNo, 8,  0,  56, 24, 80,  74,   112, 120, 136, 68, 208, 96, 64,      40, 56, 32, 880, 72},
};
// clang-format on

// Where _Py_DebugOffsets states a field's offset.
struct Check {
  int Layout::*field;
  int in_3_13;
  int in_3_14;
};

constexpr Check kChecks[] = {
    {&Layout::thread_frame, 184, 208},    {&Layout::frame_previous, 232, 256},
    {&Layout::frame_code, 240, 264},      {&Layout::frame_instruction, 248, 272},
    {&Layout::frame_locals, 256, 280},    {&Layout::frame_entry, 264, 288},
    {&Layout::code_file, 280, 320},       {&Layout::code_name, 288, 328},
    {&Layout::code_line_table, 304, 344}, {&Layout::code_first_line, 312, 352},
};
constexpr int kFreeThreaded = 16;

}  // namespace

const Layout* layout_for(int minor) {
  for (const Layout& layout : kLayouts) {
    if (layout.minor == minor) return &layout;
  }
  return nullptr;
}

bool matches_debug_offsets(const Layout& layout, const void* runtime) {
  if (layout.minor < 13) return true;
  if (runtime == nullptr || std::memcmp(runtime, "xdebugpy", 8) != 0) return false;
  const auto stated = [runtime](int position) {
    return static_cast<const int64_t*>(runtime)[position / 8];
  };
  for (const Check& check : kChecks) {
    const int position = layout.minor == 13 ? check.in_3_13 : check.in_3_14;
    if (stated(position) != layout.*check.field) return false;
  }
  return stated(kFreeThreaded) == 0;
}

}  // namespace memwhy::cpython
