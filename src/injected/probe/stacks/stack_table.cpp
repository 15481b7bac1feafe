#include "injected/probe/stacks/stack_table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "injected/cpython/line_table.h"

namespace memwhy::probe {
namespace {

constexpr int kValueBits = 24;
constexpr size_t kLongestText = 1024;
constexpr uint32_t kNoRoom = UINT32_MAX;

uint64_t hash_of(const char* bytes, size_t size) {
  uint64_t hash = size;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + at, std::min<size_t>(8, size - at));
    hash = mix(hash, word);
  }
  return hash;
}

// An installed file does not change, so the addresses tell its functions apart. Other code may be
// compiled again and again under one name.
uint64_t hash_of_code(const cpython::Layout& layout, const PythonFrame& frame,
                      const SourceFile& file, SafeMemory& memory) {
  if (file.origin == cpython::Origin::kInstalled || file.origin == cpython::Origin::kImportSystem)
    return mix(mix(file.hash, frame.function), frame.line_table);
  char bytes[256];
  const uint64_t name = hash_of(bytes, read_text(layout, frame.function, bytes, memory));
  const size_t size = memory.word(frame.line_table + cpython::kObjectSize);
  const size_t start = std::min(size, sizeof bytes);
  const bool is_read = memory.read(frame.line_table + cpython::kBytesData, bytes, start);
  return mix(mix(mix(file.hash, name), size), is_read ? hash_of(bytes, start) : 0);
}

}  // namespace

SourceFile SourceFile::read(const cpython::Layout& layout, uintptr_t string, SafeMemory& memory) {
  char name[512];
  const std::string_view path(name, read_text(layout, string, name, memory));
  return {string, hash_of(name, path.size()), cpython::origin_of(path),
          path.ends_with("/torch/nn/modules/module.py")};
}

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
  const auto users = std::find_if(frames.begin(), frames.end(), [](uint64_t frame) {
    return (frame & protocol::kPythonFrame) != 0 && (frame & protocol::kUsersFrame) != 0;
  });
  constexpr size_t kDeepest = 12;
  for (const auto& [depth, most_nodes] :
       {std::pair(kDeepest, kAll / 8 * 7), {2, kAll / 32 * 31}, {0, kAll}}) {
    uint64_t kept[kDeepest + 1];
    size_t count = std::min(depth, frames.size());
    std::copy_n(frames.begin(), count, kept);
    if (users != frames.end() && std::cmp_greater_equal(users - frames.begin(), count))
      kept[count++] = *users;
    if (const uint32_t node = add_stack(tables, {kept, count}, most_nodes); node != kNoRoom)
      return node;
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
                                 const PythonFrame& frame, const SourceFile& file,
                                 SafeMemory& memory) {
  const uint64_t position =
      static_cast<uint64_t>(frame.first_line) << 32 ^ static_cast<uint32_t>(frame.instruction);
  const uint64_t key = mix(hash_of_code(layout, frame, file, memory), position);
  if (const uint32_t known = lines_.find(key)) return known;

  const Locked locked(lock_, tables.header);
  if (!locked) return 0;
  if (const uint32_t known = lines_.find(key)) return known;
  // The last eighth of each table is for the user's own lines.
  const uint32_t eighths = file.origin == cpython::Origin::kUser ? 8 : 7;
  if (lines_.count() + 1 >= protocol::kMaxPythonLines / 8 * eighths ||
      texts_.count() + 2 >= protocol::kMaxPythonLines / 8 * eighths ||
      text_used_ + 2 * (kLongestText + 1) > protocol::kMaxTextBytes / 8 * eighths) {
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
  char* const text = tables.text + offset;
  const size_t length = read_text(layout, string, {text, kLongestText}, memory);
  const uint64_t hash = mix(0, hash_of(text, length));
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
