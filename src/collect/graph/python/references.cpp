#include "collect/graph/python/references.h"

#include <algorithm>

#include "collect/graph/frameworks/classes.h"
#include "collect/graph/frameworks/numpy.h"
#include "collect/graph/python/frame.h"

namespace memwhy::graph {
namespace {

using To = Reference::Kind;

// These offsets are the same in every supported version.
constexpr uint64_t kWeakCallback = 24;
constexpr uint64_t kCacheLinkKey = 40;  // After its two neighbours, which it does not own.
constexpr uint64_t kFrameBack = 16;
constexpr uint64_t kViewManager = 24;
constexpr uint64_t kManagerExporter = 40;

void add_object(Address object, Slot slot, References& out) {
  if (object != 0) out.emplace_back(To::kObject, object, slot);
}

bool is_wrapper_of(const Type& type, NativeHeap& heap, Address block) {
  if (type.kind == Kind::kTensor) return role_of(heap.class_at(block)) == ClassRole::kTensor;
  return type.name.starts_with("pyarrow.lib.") &&
         role_of(heap.class_at(block)) == ClassRole::kArrow;
}

}  // namespace

ReferenceReader::ReferenceReader(Python& python, Targets& targets, uint64_t batch_size)
    : python_(python), memory_(python.memory), targets_(targets), batch_size_(batch_size) {
  const cpython::Layout& layout = python.layout;
  for (const Address interpreter : python.interpreters()) {
    for (const auto& [offset, size] : {std::pair(layout.type_cache, layout.type_cache_size),
                                       std::pair(layout.free_lists, layout.free_lists_size)})
      stale_tables_.push_back({interpreter + offset, interpreter + offset + size});
  }
}

// A container that grows is moved now and then. If that happens while it is read, it is read again.
// If it dies meanwhile, what was read of it is the last that it had.
bool ReferenceReader::of_object(Address object, const Type& type, uint64_t batch, References& out) {
  constexpr int kMostTries = 4;
  constexpr uint64_t kFewItems = 256;
  constexpr uint64_t kMostBytesForItem = 48;
  const size_t first = out.size();
  const auto can_move = [&] {
    return (type.kind == Kind::kList || type.kind == Kind::kDict) &&
           python_.item_count(object) > kFewItems && python_.type_of(object) == &type;
  };
  const Address buffer =
      object + (type.kind == Kind::kList ? python_.layout.list_items : python_.layout.dict_keys);
  bool has_more = false;
  if (!can_move()) has_more = add_contents(object, type, batch, out);
  for (int tries = 0; tries < kMostTries && can_move(); ++tries) {
    out.erase(out.begin() + static_cast<ptrdiff_t>(first), out.end());
    const Address before = memory_.load(buffer);
    memory_.expire_before(object,
                          {before, before + kMostBytesForItem * python_.item_count(object)});
    has_more = add_contents(object, type, batch, out);
    memory_.expire({object, buffer + 8});
    if (memory_.load(buffer) == before) break;
  }
  if (batch > 0) return has_more;
  add_attributes(object, type, out);
  add_fields(object, type, unknown_fields(object, type), out);
  if (type.has(type_flag::kHeapType)) add_object(type.address, Place::kClass, out);
  return has_more;
}

bool ReferenceReader::add_contents(Address object, const Type& type, uint64_t batch,
                                   References& out) {
  const cpython::Layout& layout = python_.layout;
  const auto add_buffer = [&](Address buffer, uint64_t size) {
    if (batch == 0 && memory_.is_heap(buffer)) out.emplace_back(To::kBuffer, buffer, Slot{}, size);
  };
  const auto add_field = [&](uint64_t offset) {
    add_object(memory_.load(object + offset), {Place::kField, offset}, out);
  };
  switch (type.kind) {
    case Kind::kList: {
      const Items items{memory_.load(object + layout.list_items), python_.item_count(object)};
      if (items.count > 0) memory_.expect(items.first);
      add_buffer(items.first, memory_.load(object + layout.list_items + 8) % kMostItems * 8);
      return add_items(items, batch, out);
    }
    case Kind::kTuple:
      return add_items({object + layout.tuple_items, python_.item_count(object)}, batch, out);
    case Kind::kSet: {
      const Items table{memory_.load(object + layout.set_table),
                        (memory_.load(object + layout.set_mask) + 1) % kMostItems};
      memory_.expect(table.first);
      if (table.first - object >= type.basic_size) add_buffer(table.first, table.count * 16);
      return add_items(table, batch, out, 16);
    }
    case Kind::kDict: {
      const Entries entries = python_.entries_of(object);
      const Address keys = memory_.load(object + layout.dict_keys);
      if (entries.values == 0 && entries.count > 0)
        add_buffer(keys, entries.key_at(entries.count * 5 / 4) - keys);
      return add_entries(entries, batch, out);
    }
    case Kind::kDeque: return add_deque(object, batch, out);
    case Kind::kArray: return add_array(object, batch, out);
    case Kind::kWeakReference: add_field(kWeakCallback); break;
    case Kind::kCacheLink: add_field(kCacheLinkKey), add_field(kCacheLinkKey + 8); break;
    case Kind::kMemoryView: add_field(kViewManager); break;
    case Kind::kViewManager: add_field(kManagerExporter); break;
    case Kind::kFrame:
    case Kind::kGenerator:
      if (layout.minor == 10 && type.kind == Kind::kFrame) {
        add_field(layout.frame_previous);
        of_frame(object, out);
      } else if (const Address frame = PythonFrame::inside(python_, object, type)) {
        if (type.kind == Kind::kFrame) add_field(kFrameBack);
        out.emplace_back(To::kFrame, frame, Place::kFrame);
      }
      break;
    default: break;
  }
  return false;
}

// The part of an object that `add_contents` does not cover.
Range ReferenceReader::unknown_fields(Address object, const Type& type) {
  const cpython::Layout& layout = python_.layout;
  switch (type.kind) {
    case Kind::kList:
    case Kind::kDict:
    case Kind::kSet:
    case Kind::kDeque:
    case Kind::kArray:
    case Kind::kFloat:
    case Kind::kString:
    case Kind::kWeakReference: return {type.known_size, type.basic_size};
    case Kind::kInteger:
    case Kind::kBytes:
    case Kind::kTuple:
    case Kind::kCacheLink:
    case Kind::kMemoryView:
    case Kind::kViewManager:
    case Kind::kFrame: return {};
    case Kind::kGenerator:
      // Up to its exception. The words after that are not always cleared.
      return {16, layout.minor == 10 ? type.basic_size : layout.generator_frame - 24};
    case Kind::kType:
      // A static type is only the first part of what its own type describes.
      if ((memory_.load(object + type_field::kFlags) & type_flag::kHeapType) == 0) return {};
      return {type_field::kBase, type.basic_size};
    default: {
      constexpr uint64_t kMostFields = 1 << 16;
      const uint64_t items = type.item_size == 8 ? python_.item_count(object) % kMostFields : 0;
      return {16, type.basic_size + 8 * items};
    }
  }
}

void ReferenceReader::add_fields(Address object, const Type& type, Range offsets, References& out) {
  // pybind11 puts a signature and its documentation behind each of many thousands of functions.
  if (type.name.starts_with("pybind11_detail_function_record")) return;
  const bool has_native_parts = type.kind == Kind::kOther || type.kind == Kind::kModule ||
                                type.kind == Kind::kTensor || type.kind == Kind::kDict ||
                                type.kind == Kind::kArray;
  for (uint64_t offset = offsets.begin; offset + 8 <= offsets.end; offset += 8) {
    const Address word = memory_.load(object + offset);
    if (word == 0 || std::cmp_equal(offset, type.weak_list_offset) ||
        std::cmp_equal(offset, type.dict_offset))
      continue;
    if (python_.type_of(word) != nullptr) {
      out.emplace_back(To::kObject, word, Slot{Place::kField, offset});
    } else if (type.kind == Kind::kByteBuffer) {
      add_payload(word, 0, out);
    } else if (const size_t before = out.size();
               has_native_parts && of_word(object + offset, out) && out.size() > before &&
               is_wrapper_of(type, python_.heap, out.back().to)) {
      out.back().slot = Place::kNative;
    }
  }
}

void ReferenceReader::add_attributes(Address object, const Type& type, References& out) {
  if (type.dict_offset == 0 && !type.has(type_flag::kManagedDict)) return;
  add_object(python_.dict_of(object, type), Place::kAttributes, out);
  const Entries attributes = python_.attributes_of(object, type);
  if (attributes.values == 0) return;
  // Up to 3.12 they have a block of their own, which begins with their order.
  if (python_.layout.minor < 13)
    out.emplace_back(To::kBuffer, attributes.values, Slot{}, 8 * attributes.count + 16);
  for (uint64_t at = 0; at < attributes.count; ++at)
    add_object(memory_.load(attributes.value_at(at)), {Place::kAttribute, at}, out);
}

// A count that was misread would send us through memory that is not there.
bool ReferenceReader::add_items(Items items, uint64_t batch, References& out, uint64_t stride) {
  const uint64_t end = std::min(items.count, (batch + 1) * batch_size_);
  if (items.count == 0 || !memory_.is_readable(items.first + (items.count - 1) * stride))
    return false;
  const Place place = stride == 8 ? Place::kItem : Place::kOther;
  for (uint64_t at = batch * batch_size_; at < end; ++at)
    add_object(memory_.load(items.first + at * stride), {place, at}, out);
  return end < items.count;
}

bool ReferenceReader::add_entries(const Entries& entries, uint64_t batch, References& out) {
  const uint64_t at_once = batch_size_ / 2;
  const uint64_t end = std::min(entries.count, (batch + 1) * at_once);
  if (entries.count == 0 || !memory_.is_readable(entries.key_at(entries.count - 1))) return false;
  for (uint64_t at = batch * at_once; at < end; ++at) {
    const Address value = memory_.load(entries.value_at(at));
    if (value == 0) continue;
    add_object(value, {Place::kValue, at}, out);
    if (entries.values == 0) add_object(memory_.load(entries.key_at(at)), {Place::kKey, at}, out);
  }
  return end < entries.count;
}

// A list of blocks, each with 64 items between its two links.
bool ReferenceReader::add_deque(Address deque, uint64_t batch, References& out) {
  constexpr uint64_t kItems = 64;
  const auto [first_block, last_block, skipped] = memory_.load<std::array<uint64_t, 3>>(deque + 24);
  const uint64_t count = python_.item_count(deque);
  const uint64_t end = std::min(count, (batch + 1) * batch_size_);
  Address block = first_block;
  for (uint64_t index = 0, at = skipped % kItems; index < end; at = 0) {
    if (!memory_.is_heap(block)) return false;
    const uint64_t here = std::min(kItems - at, end - index);
    if (index + here > batch * batch_size_) {
      out.emplace_back(To::kBuffer, block, Slot{}, 8 * (kItems + 2));
      for (uint64_t each = 0; each < here; ++each)
        add_object(memory_.load(block + 8 * (1 + at + each)), {Place::kItem, index + each}, out);
    }
    index += here;
    if (block == last_block) return false;
    block = memory_.load(block + 8 * (1 + kItems));
  }
  return end < count;
}

bool ReferenceReader::add_array(Address object, uint64_t batch, References& out) {
  const NumpyArray array(memory_, object);
  const Address base = array.base();
  if (base == 0 && array.has_objects()) {
    const Items items{array.data(), array.count() % kMostItems};
    if (batch == 0) out.emplace_back(To::kBuffer, items.first, Slot{}, 8 * items.count);
    return add_items(items, batch, out);
  }
  add_object(base, {Place::kField, NumpyArray::kBaseField}, out);
  if (array.has_text_in_type())
    add_object(array.element_type(), {Place::kField, NumpyArray::kTypeField}, out);
  // Any other base may keep the buffer in a way that we cannot follow.
  if (!python_.is(Kind::kArray, base) && !python_.is(Kind::kTensor, base))
    add_payload(array.data(), base == 0 ? array.bytes() : 0, out);
  return false;
}

// `size` is for an allocator that has no headers, and 0 if the pointer may be into the middle.
void ReferenceReader::add_payload(Address data, uint64_t size, References& out) {
  const Targets::Target* target = targets_.at(data);
  if (target != nullptr && target->is_pool) {
    // An mmap object has all of its mapping, and an array the slices that it covers.
    const Address end = size == 0 && data == target->pool.begin ? target->pool.end : data + size;
    const Targets::Target* last = &targets_.all().back();
    do {
      out.emplace_back(To::kPayload, target->block.address, Place::kNative, target->block.size);
    } while (target++ != last && target->block.address < end);
  } else if (target != nullptr) {
    const bool is_object = python_.type_of(target->block.address) != nullptr;
    out.emplace_back(is_object ? To::kObject : To::kPayload, target->block.address, Place::kNative,
                     target->block.size);
  } else if (const Block block = python_.heap.block_at(data)) {
    out.emplace_back(To::kPayload, data, Place::kNative, block.size);
  } else if (size != 0 && memory_.is_heap(data) && memory_.is_heap((data + size - 1) / 8 * 8)) {
    out.emplace_back(To::kPayload, data, Place::kNative, size);
  }
}

void ReferenceReader::of_frame(Address address, References& out) {
  const PythonFrame frame(python_, address);
  if (!frame.is_valid()) return;
  const uint64_t variables = frame.variable_count();
  const std::optional<uint64_t> used = frame.slots_in_use();
  for (uint64_t at = 0; at < used.value_or(frame.slot_count()); ++at) {
    const Place place = at < variables ? Place::kVariable : used ? Place::kOperand : Place::kGuess;
    add_object(frame.slot(at), {place, at}, out);
  }
  add_object(frame.field(python_.layout.frame_function), Place::kOther, out);
  add_object(frame.field(python_.layout.frame_namespace), Place::kOther, out);
  // A greenlet that is switched out has an object for its innermost frame alone.
  if (frame.is_part_of_thread() && frame.caller() != 0)
    out.emplace_back(To::kFrame, frame.caller(), Place::kOther);
}

void ReferenceReader::of_block(Block block, References& out) {
  if (const auto entries = python_.heap.entries_of_table(block.address)) {
    for (const Range& entry : *entries) add_words(entry, ClassRole::kUnknown, false, out);
    return;
  }
  if (memory_.load(block.address) == kStartOfJemallocCache) return;
  const std::string& name = python_.heap.class_in(block);
  const ClassRole role = role_of(name);
  if (role >= ClassRole::kAllocator) return note_arenas(block, role);
  if (role == ClassRole::kArrowBuffer) {
    const auto [data, size] = buffer_of_arrow(memory_, block.address);
    return add_payload(data, size, out);
  }
  if (role == ClassRole::kStorage) {
    const auto [data, size] = buffer_of_storage(memory_, block.address);
    return add_payload(data, size, out);
  }
  // A guessed size can reach into the next block, and what that holds would then seem shared.
  constexpr uint64_t kTensorsPointers = 48;
  uint64_t size = block.size;
  if (python_.heap.guesses_sizes() && role == ClassRole::kTensor) size = kTensorsPointers;
  if (python_.heap.guesses_sizes() && name == "torch::autograd::AutogradMeta")
    size = 2 * kTensorsPointers;
  for (uint64_t at = 32; python_.heap.guesses_sizes() && is_owner(role) && at < size; at += 16) {
    if (is_owner(role_of(python_.heap.class_at(block.address + at)))) size = at;
  }
  const size_t first = out.size();
  add_words({block.address, block.address + size}, role, true, out);
  // A graph ends at a weight. Whatever else seems to follow there is a neighbour's.
  if (name != "torch::autograd::AccumulateGrad" || !python_.heap.guesses_sizes()) return;
  const auto is_stray = [this](const Reference& one) {
    return role_of(python_.heap.class_at(one.to)) != ClassRole::kTensor;
  };
  out.erase(std::remove_if(out.begin() + static_cast<ptrdiff_t>(first), out.end(), is_stray),
            out.end());
}

void ReferenceReader::note_arenas(Block allocator, ClassRole role) {
  const auto note = [this](Block arena) {
    if (std::ranges::count(arenas_, arena.address, &Block::address) == 0) arenas_.push_back(arena);
  };
  if (role == ClassRole::kArena) return note(allocator);
  const Range words{allocator.address, allocator.address + allocator.size};
  python_.heap.for_each_word(words, [&](Address slot, uint64_t /*word*/) {
    const Block inner = python_.heap.block_behind(slot);
    if (inner && role_of(python_.heap.class_in(inner)) == ClassRole::kArena) note(inner);
    return static_cast<bool>(inner);
  });
}

// A graph's node keeps its inputs and its hooks in vectors, which count as parts of it.
void ReferenceReader::add_words(Range range, ClassRole role, bool may_have_vectors,
                                References& out) {
  python_.heap.for_each_word(range, [&](Address slot, uint64_t word) {
    // A small vector points into its own block.
    if (range.contains(word)) return true;
    const size_t before = out.size();
    const bool is_pointer = of_word(slot, out);
    if (out.size() == before || !is_owner(role)) return is_pointer;
    Reference& found = out.back();
    if (found.kind == To::kObject) {
      if (role == ClassRole::kPythonGraph && !python_.is(Kind::kType, found.to))
        found.slot = Place::kNative;
    } else if (found.kind == To::kBlock) {
      const auto [end, capacity] = memory_.load<std::array<Address, 2>>(slot + 8);
      if (is_owner(role_of(python_.heap.class_in({found.to, found.size()})))) {
        found.slot = Place::kNative;
      } else if (may_have_vectors && word <= end && end <= capacity &&
                 capacity - word <= found.size()) {
        found.kind = To::kBuffer;
        add_words({word, end}, role, false, out);
      }
    }
    return true;
  });
}

bool ReferenceReader::of_word(Address slot, References& out) {
  const Address word = memory_.load(slot);
  const Targets::Target* target = targets_.at(word);
  if (target == nullptr && !memory_.is_heap(word)) return memory_.is_readable(word & ~Address{7});
  if (std::ranges::any_of(stale_tables_, [slot](Range table) { return table.contains(slot); }))
    return true;
  if (target != nullptr && !target->may_have_pointers) {
    out.emplace_back(To::kPayload, target->block.address, Place::kGuess, target->block.size);
    return true;
  }
  const Address start = target != nullptr ? target->block.address : word;
  for (const Address candidate : {word, start}) {
    if (python_.type_of(candidate) == nullptr) continue;
    out.emplace_back(To::kObject, candidate, Place::kGuess);
    return true;
  }
  Block block = python_.heap.block_behind(slot);
  if (target != nullptr) block = target->block;
  // The collector's links lead from each object to the next, and keep none of them.
  if (block && !python_.is_behind_links(block.address) && !python_.is_behind_links(word))
    out.emplace_back(To::kBlock, block.address, Place::kGuess, block.size);
  return true;
}

}  // namespace memwhy::graph
