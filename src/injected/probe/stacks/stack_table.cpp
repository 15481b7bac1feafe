#include "injected/probe/stacks/stack_table.h"

#include <algorithm>
#include <utility>

#include "common/cpython/text.h"
#include "injected/cpython/line_table.h"

namespace memwhy::probe {
namespace {

constexpr int kValueBits = 24;
constexpr size_t kLongestText = 1024;
constexpr uint32_t kNoRoom = UINT32_MAX;

uint64_t mix(uint64_t hash, uint64_t value) {
  const auto product =
      static_cast<__uint128_t>(hash ^ value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

}  // namespace

uint32_t StackTable::Index::find(uint64_t hash) const {
  for (size_t at = hash % kSlots;; at = (at + 1) % kSlots) {
    const uint64_t slot = __atomic_load_n(&slots_[at], __ATOMIC_ACQUIRE);
    if (slot == 0 || (slot ^ hash) >> kValueBits == 0) return slot % (1 << kValueBits);
  }
}

void StackTable::Index::add(uint64_t hash, uint32_t value) {
  size_t at = hash % kSlots;
  while (slots_[at] != 0) at = (at + 1) % kSlots;
  __atomic_store_n(&slots_[at], hash >> kValueBits << kValueBits | value, __ATOMIC_RELEASE);
  ++count_;
}

uint32_t StackTable::intern_stack(protocol::Tables& tables, std::span<const uint64_t> frames) {
  constexpr uint32_t kAll = protocol::kMaxStackNodes;
  const Locked locked(lock_, tables.header);
  if (!locked) return 0;
  if (const uint32_t node = add_stack(tables, frames, kAll / 4 * 3); node != kNoRoom) return node;
  // The rest of the table is for short stacks, so that a leak that starts late still has a line.
  tables.header.flags |= protocol::kStackTableFull;
  const auto is_python = [](uint64_t frame) { return (frame & protocol::kPythonFrame) != 0; };
  const auto python = std::find_if(frames.begin(), frames.end(), is_python);
  if (python != frames.end()) frames = frames.subspan(python - frames.begin());
  for (const auto& [depth, most_nodes] : {std::pair(size_t{12}, kAll / 16 * 15), {2, kAll}}) {
    const uint32_t node =
        add_stack(tables, frames.first(std::min(depth, frames.size())), most_nodes);
    if (node != kNoRoom) return node;
  }
  return 0;
}

uint32_t StackTable::add_stack(protocol::Tables& tables, std::span<const uint64_t> frames,
                               uint32_t most_nodes) {
  uint32_t caller = 0;
  for (size_t at = frames.size(); at-- > 0;) {
    uint32_t& bucket = stack_buckets_[mix(mix(0, caller), frames[at]) % kStackBuckets];
    uint32_t node = bucket;
    while (node != 0 &&
           (tables.stacks[node].frame != frames[at] || tables.stacks[node].caller != caller)) {
      node = tables.stacks[node].chain;
    }
    if (node == 0) {
      node = tables.header.stack_nodes_used.load(std::memory_order_relaxed);
      if (node >= most_nodes) return kNoRoom;
      tables.stacks[node] = {frames[at], caller, bucket};
      tables.header.stack_nodes_used.store(node + 1, std::memory_order_release);
      bucket = node;
    }
    caller = node;
  }
  return caller;
}

uint32_t StackTable::intern_line(protocol::Tables& tables, const cpython::Layout& layout,
                                 const PythonFrame& frame, SafeMemory& memory) {
  // A freed code object's address is soon reused, so the key is what the code object points at.
  const uint64_t position =
      static_cast<uint64_t>(frame.first_line) << 32 ^ static_cast<uint32_t>(frame.instruction);
  const uint64_t key =
      mix(mix(mix(mix(0, frame.function), frame.file), frame.line_table), position);
  if (const uint32_t known = lines_.find(key)) return known;

  const Locked locked(lock_, tables.header);
  if (!locked) return 0;
  if (const uint32_t known = lines_.find(key)) return known;
  if (lines_.full()) {
    tables.header.flags |= protocol::kStackTableFull;
    return 0;
  }
  tables.lines[++lines_used_] = {intern_text(tables, layout, frame.function, memory),
                                 intern_text(tables, layout, frame.file, memory),
                                 static_cast<uint32_t>(find_line(layout, frame, memory))};
  lines_.add(key, lines_used_);
  return lines_used_;
}

uint32_t StackTable::intern_text(protocol::Tables& tables, const cpython::Layout& layout,
                                 uintptr_t string, SafeMemory& memory) {
  const uint32_t offset = text_used_ + 1;  // Offset 0 is the empty string.
  if (offset + kLongestText > protocol::kMaxTextBytes || texts_.full()) return 0;
  char* const text = tables.text + offset;
  const size_t length = cpython::read_text(
      layout, string, {text, kLongestText},
      [&memory](uintptr_t from, void* to, size_t size) { return memory.read(from, to, size); });
  uint64_t hash = 0;
  for (size_t at = 0; at < length; ++at) hash = mix(hash, static_cast<uint8_t>(text[at]));
  if (const uint32_t known = texts_.find(hash)) return known;
  text_used_ += static_cast<uint32_t>(length) + 1;
  texts_.add(hash, offset);
  return offset;
}

int StackTable::find_line(const cpython::Layout& layout, const PythonFrame& frame,
                          SafeMemory& memory) {
  const size_t size =
      std::min(memory.word(frame.line_table + cpython::kObjectSize), sizeof line_table_);
  if (!memory.read(frame.line_table + cpython::kBytesData, line_table_, size)) return 0;
  return cpython::line_of(layout.minor, {line_table_, size}, frame.first_line, frame.instruction);
}

}  // namespace memwhy::probe
