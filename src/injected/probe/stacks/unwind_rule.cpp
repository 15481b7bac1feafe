#include "injected/probe/stacks/unwind_rule.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "common/machine/instructions.h"
#include "injected/interpose/modules.h"

namespace memwhy::probe {
namespace {

using Base = UnwindRule::Base;

using machine::kFramePointer;
using machine::kReturnAddress;
using machine::kStackPointer;

struct Cursor {
  const uint8_t* at;

  template <typename T>
  T fixed() {
    T value;
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  uint64_t uleb() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      value |= uint64_t{*at & 127U} << (shift & 63);
      if ((*at++ & 128) == 0) return value;
    }
  }

  int64_t sleb() {
    const uint8_t* first = at;
    const uint64_t value = uleb();
    const auto unused = static_cast<int>(std::max<ptrdiff_t>(0, 64 - 7 * (at - first)));
    return static_cast<int64_t>(value << unused) >> unused;
  }

  // The number alone, without the base that the encoding's upper bits would add.
  uint64_t encoded(uint8_t encoding) {
    switch (encoding & 7) {
      case 1: return uleb();
      case 2: return fixed<uint16_t>();
      case 3: return fixed<uint32_t>();
      default: return fixed<uint64_t>();
    }
  }

  void skip_block() {
    const uint64_t length = uleb();
    at += length;
  }
};

// A "common information entry": what many functions' entries share.
struct Cie {
  uint64_t code_factor = 1;
  int64_t data_factor = 0;
  uint8_t pointer_encoding = 0;
  bool augmented = false;
  Cursor program{};
  const uint8_t* end = nullptr;
};

Cie parse_cie(const uint8_t* start) {
  Cie cie;
  Cursor cursor{start};
  cie.end = start + 4 + cursor.fixed<uint32_t>();
  const char* augmentation = reinterpret_cast<const char*>(start + 9);
  cursor.at = start + 9 + std::strlen(augmentation) + 1;
  cie.code_factor = cursor.uleb();
  cie.data_factor = cursor.sleb();
  cursor.uleb();  // The return address's register.
  cie.program = cursor;
  cie.augmented = *augmentation == 'z';
  if (!cie.augmented) return cie;
  cie.program.skip_block();
  cursor.uleb();
  for (const char* letter = augmentation + 1; *letter != '\0'; ++letter) {
    if (*letter == 'R') cie.pointer_encoding = *cursor.at++;
    if (*letter == 'L') ++cursor.at;
    if (*letter == 'P') cursor.encoded(*cursor.at++);
  }
  return cie;
}

// Runs call frame instructions up to an offset in the function.
class CfiInterpreter {
 public:
  CfiInterpreter(const Cie& cie, uint64_t target) : cie_(cie), target_(target) {}

  void run(Cursor program, const uint8_t* end) {
    while (program.at < end && location_ <= target_ && !stopped_) execute(program);
  }

  [[nodiscard]] UnwindRule rule() const { return stopped_ ? UnwindRule{0, 0, Base::kStop} : rule_; }

 private:
  void execute(Cursor& in) {
    const uint8_t opcode = *in.at++;
    switch (opcode >> 6) {
      case 1: return advance(opcode & 63);
      case 2: return save(opcode & 63, static_cast<int64_t>(in.uleb()));
      case 3: return save(opcode & 63, 0);
      default: break;
    }
    switch (opcode) {
      case 0x00: return;                                  // nop
      case 0x02: return advance(in.fixed<uint8_t>());     // advance_loc1
      case 0x03: return advance(in.fixed<uint16_t>());    // advance_loc2
      case 0x04: return advance(in.fixed<uint32_t>());    // advance_loc4
      case 0x0a: return remember();                       // remember_state
      case 0x0b: return restore();                        // restore_state
      case 0x0d: return set_base(in.uleb());              // def_cfa_register
      case 0x0e: return set_offset(in.uleb());            // def_cfa_offset
      case 0x0f: return set_expression(in);               // def_cfa_expression
      case 0x13: return set_offset(factored(in.sleb()));  // def_cfa_offset_sf
      case 0x2e: return static_cast<void>(in.uleb());     // GNU_args_size
      default: return execute_with_register(opcode, in.uleb(), in);
    }
  }

  void execute_with_register(uint8_t opcode, uint64_t reg, Cursor& in) {
    switch (opcode) {
      case 0x05: return save(reg, static_cast<int64_t>(in.uleb()));      // offset_extended
      case 0x06:                                                         // restore_extended
      case 0x08: return save(reg, 0);                                    // same_value
      case 0x07: stopped_ = reg == kReturnAddress; return;               // undefined
      case 0x09:                                                         // register
      case 0x14:                                                         // val_offset
      case 0x15: return static_cast<void>(in.uleb());                    // val_offset_sf
      case 0x0c: return set_base(reg), set_offset(in.uleb());            // def_cfa
      case 0x12: return set_base(reg), set_offset(factored(in.sleb()));  // def_cfa_sf
      case 0x10:                                                         // expression
      case 0x16: return in.skip_block();                                 // val_expression
      case 0x11: return save(reg, in.sleb());                            // offset_extended_sf
      default: stopped_ = true;
    }
  }

  [[nodiscard]] uint64_t factored(int64_t value) const { return value * cie_.data_factor; }
  void advance(uint64_t delta) { location_ += delta * cie_.code_factor; }
  void set_offset(uint64_t offset) { rule_.offset = static_cast<int32_t>(offset); }

  void save(uint64_t reg, int64_t offset) {
    if (reg == kFramePointer) rule_.saved_frame_pointer = static_cast<int16_t>(factored(offset));
  }

  void set_base(uint64_t reg) {
    rule_.base = reg == kStackPointer   ? Base::kStackPointer
                 : reg == kFramePointer ? Base::kFramePointer
                                        : Base::kStop;
  }

  // Only the form that GCC emits when it realigns the stack: breg6 offset, deref.
  void set_expression(Cursor& in) {
    Cursor expression = in;
    in.skip_block();
    expression.uleb();
    rule_.base = Base::kStop;
    if (*expression.at++ != 0x76) return;
    rule_.offset = static_cast<int32_t>(expression.sleb());
    if (*expression.at == 0x06 && expression.at + 1 == in.at) rule_.base = Base::kRealigned;
  }

  void remember() {
    stopped_ = depth_ == kMaxDepth;
    if (!stopped_) remembered_[depth_++] = rule_;
  }

  void restore() {
    stopped_ = depth_ == 0;
    if (!stopped_) rule_ = remembered_[--depth_];
  }

  static constexpr int kMaxDepth = 8;
  const Cie& cie_;
  uint64_t target_;
  uint64_t location_ = 0;
  UnwindRule rule_;
  UnwindRule remembered_[kMaxDepth];
  int depth_ = 0;
  bool stopped_ = false;
};

// A row of .eh_frame_hdr's sorted table. Both offsets are from the start of that section.
struct IndexRow {
  int32_t function;
  int32_t entry;
};

const IndexRow* find_row(const uint8_t* header, uintptr_t address) {
  // The version, and the encodings that every linker uses: all 32 bits wide.
  constexpr uint8_t kUsualStart[] = {1, 0x1b, 0x03, 0x3b};
  if (header == nullptr || std::memcmp(header, kUsualStart, 4) != 0) return nullptr;
  const auto* rows = reinterpret_cast<const IndexRow*>(header + 12);
  const auto offset = static_cast<int64_t>(address - reinterpret_cast<uintptr_t>(header));
  const IndexRow* after =
      std::partition_point(rows, rows + Cursor{header + 8}.fixed<uint32_t>(),
                           [offset](const IndexRow& row) { return row.function <= offset; });
  return after == rows ? nullptr : after - 1;
}

}  // namespace

UnwindRule find_unwind_rule(uintptr_t address) {
  const uint8_t* header = interpose::module_at(address).unwind_index;
  const IndexRow* row = find_row(header, address);
  if (row == nullptr) return {};

  const uint8_t* entry = header + row->entry;
  Cursor cursor{entry};
  const auto length = cursor.fixed<uint32_t>();
  if (length == UINT32_MAX) return {};
  const Cie cie = parse_cie(entry + 4 - cursor.fixed<uint32_t>());
  cursor.encoded(cie.pointer_encoding);
  const uint64_t offset = address - reinterpret_cast<uintptr_t>(header + row->function);
  if (offset >= cursor.encoded(cie.pointer_encoding)) return {};
  if (cie.augmented) cursor.skip_block();

  CfiInterpreter machine(cie, offset);
  machine.run(cie.program, cie.end);
  machine.run(cursor, entry + 4 + length);
  return machine.rule();
}

}  // namespace memwhy::probe
