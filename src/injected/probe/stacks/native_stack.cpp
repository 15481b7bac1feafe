#include "injected/probe/stacks/native_stack.h"

#include <atomic>
#include <bit>
#include <cstddef>

#include "common/machine/epilogue.h"
#include "common/machine/memory.h"
#include "injected/interpose/modules.h"
#include "injected/probe/stacks/safe_memory.h"
#include "injected/probe/stacks/unwind_rule.h"

namespace memwhy::probe {
namespace {

using Base = UnwindRule::Base;

// Threads share the cache without a lock. The key is stored XORed with the rule, so a torn entry
// matches no address.
struct CachedRule {
  std::atomic<uint64_t> check;
  std::atomic<uint64_t> rule;
};
constexpr int kCacheBits = 13;
CachedRule g_cache[size_t{1} << kCacheBits];
std::atomic<uint64_t> g_generation;

UnwindRule find_or_guess_rule(uintptr_t address) {
  const UnwindRule rule = find_unwind_rule(address);
  uint8_t code[160];
  if (rule.base != Base::kUnknown ||
      !SafeMemory(SafeMemory::Owner::kAnotherThread).read(address + 1, code, sizeof code))
    return rule;
  const int32_t size = machine::frameless_size(code);
  return size != 0 ? UnwindRule{size, 0, Base::kGuessed} : rule;
}

UnwindRule rule_for(uintptr_t address) {
  const uint64_t key = address ^ g_generation.load(std::memory_order_relaxed)
                                     << machine::kAddressBits;
  CachedRule& entry = g_cache[address * 0x9e3779b97f4a7c15 >> (64 - kCacheBits)];
  const uint64_t cached = entry.rule.load(std::memory_order_relaxed);
  if ((entry.check.load(std::memory_order_relaxed) ^ cached) == key) {
    return {static_cast<int32_t>(cached), static_cast<int16_t>(cached >> 32),
            static_cast<Base>(cached >> 48)};
  }
  const UnwindRule rule = find_or_guess_rule(address);
  const uint64_t packed = std::bit_cast<uint32_t>(rule.offset) |
                          uint64_t{std::bit_cast<uint16_t>(rule.saved_frame_pointer)} << 32 |
                          static_cast<uint64_t>(rule.base) << 48;
  entry.rule.store(packed, std::memory_order_relaxed);
  entry.check.store(key ^ packed, std::memory_order_relaxed);
  return rule;
}

// The pages of this thread's stack that are known to be readable. Hand-written assembly can have
// wrong unwind tables, and they must not lead us off the stack.
thread_local uintptr_t t_readable_begin;
thread_local uintptr_t t_readable_end;

constexpr uintptr_t kLargestFrame = uintptr_t{8} << 20;

}  // namespace

bool NativeStack::read(uintptr_t address, uintptr_t& out) const {
  if (address - stack_pointer_ > kLargestFrame || address % 8 != 0) return false;
  if (stack_pointer_ < t_readable_begin || stack_pointer_ > t_readable_end) {
    t_readable_begin = t_readable_end = stack_pointer_ & ~(kPageSize - 1);
  }
  for (; t_readable_end <= address; t_readable_end += kPageSize) {
    if (!page_is_readable(t_readable_end)) return false;
  }
  out = *reinterpret_cast<const uintptr_t*>(address);
  return true;
}

bool NativeStack::next() {
  // A call can be its function's last instruction, so look up the call and not what follows it.
  UnwindRule rule = rule_for(address_ - 1);
  if (rule.base == Base::kGuessed) {
    const bool rbp_is_a_callers = frame_pointer_ >= stack_pointer_ + rule.offset;
    rule.base = rbp_is_a_callers ? Base::kStackPointer : Base::kUnknown;
  }
  if (rule.base == Base::kUnknown) rule = {16, -16, Base::kFramePointer};
  if (rule.base == Base::kStop) return false;

  uintptr_t cfa =
      (rule.base == Base::kStackPointer ? stack_pointer_ : frame_pointer_) + rule.offset;
  if (rule.base == Base::kRealigned) {
    if (!read(cfa, cfa) || !read(frame_pointer_, frame_pointer_)) return false;
  } else if (rule.saved_frame_pointer != 0) {
    if (!read(cfa + rule.saved_frame_pointer, frame_pointer_)) return false;
  }
  if (!read(cfa - 8, address_)) return false;
  stack_pointer_ = cfa;
  constexpr uintptr_t kEndOfUserSpace = uintptr_t{1} << machine::kAddressBits;
  return address_ >= kPageSize && address_ < kEndOfUserSpace;
}

void forget_unwind_rules() {
  interpose::forget_modules();
  g_generation.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace memwhy::probe
