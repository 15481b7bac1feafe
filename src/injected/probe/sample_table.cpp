#include "injected/probe/sample_table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "injected/probe/sampler.h"

namespace memwhy::probe {
namespace {

using protocol::Block;
using protocol::BlockKind;
using protocol::Tables;

bool is_mapping(BlockKind kind) {
  return kind != BlockKind::kMalloc && kind != BlockKind::kSmallObject &&
         kind != BlockKind::kDeviceTensor;
}

uint64_t live_bytes(const Block& block) {
  return protocol::counts_as_live(block.kind) ? block.weight : 0;
}

// The job can scribble on a sample, and this is an index.
uint8_t device_of(const Block& block) { return block.device % (1 + protocol::kMaxDevices); }

uint64_t scaled(uint64_t bytes, double factor) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * factor);
}

Block part_of(Block block, uintptr_t begin, uintptr_t end) {
  block.weight =
      scaled(block.weight, static_cast<double>(end - begin) / static_cast<double>(block.size));
  block.address = begin;
  block.size = end - begin;
  return block;
}

}  // namespace

bool SampleTable::holds(Tables& tables, uintptr_t address) {
  const auto walk = [&] {
    Slot slot = buckets_[bucket_of(address)].load(std::memory_order_acquire);
    for (uint32_t steps = 0; slot != 0 && steps < protocol::kMaxSamples; ++steps) {
      if (tables.samples[slot].block.address == address) return true;
      slot = chain_[slot].load(std::memory_order_acquire);
    }
    return false;
  };
  const uint32_t removals = removals_.load(std::memory_order_acquire);
  if (walk()) return true;
  if (removals == removals_.load(std::memory_order_acquire)) return false;
  const Locked locked(lock_, tables.header);
  return locked && walk();
}

void SampleTable::add(Tables& tables, Block block, double probability, uint64_t now_ns) {
  const Locked locked(lock_, tables.header);
  if (!locked) return;
  // A free that we missed (from a library bound straight to libc) must not live on as a leak.
  if (!is_mapping(block.kind)) {
    if (const Slot stale = unlink(tables, block.address)) free_slot(tables, stale);
  }
  Slot slot = take_slot(tables);
  if (slot == 0) {
    thin(tables);
    slot = take_slot(tables);
  }
  if (slot == 0) return;
  block.weight = scaled(block.weight, 1 / probability);
  follow_recorder(tables, block.device);
  tables.samples[slot].write(block, {.born = tables.high_water[block.device].count});
  probability_[slot] = static_cast<float>(probability);
  link(tables, slot);
  Level& level = levels_[block.device];
  level.live += live_bytes(block);
  if (level.live > level.highest) note_high(tables, block.device, now_ns);
}

void SampleTable::hold_high(Tables& tables, uint8_t device, uint64_t now_ns) {
  const Locked locked(lock_, tables.header);
  if (!locked) return;
  note_high(tables, device, now_ns);
  levels_[device].highest = UINT64_MAX;
}

// The count changes before any slot is reused, so a reader can tell that its copy is torn.
void SampleTable::note_high(Tables& tables, uint8_t device, uint64_t now_ns) {
  protocol::HighWater& mark = tables.high_water[device];
  mark.time_ns.store(now_ns, std::memory_order_relaxed);
  mark.count.store(mark.count + 1, std::memory_order_release);
  levels_[device].highest = levels_[device].live;
  reuse_freed(levels_[device]);
}

// The time is left at 0, which stands for that of the recorder's reading.
void SampleTable::follow_recorder(Tables& tables, uint8_t device) {
  if (tables.high_water[device].taken == tables.high_water[device].count)
    note_high(tables, device, 0);
}

void SampleTable::reuse_freed(Level& level) {
  if (level.freed_first == 0) return;
  chain_[level.freed_last].store(free_slots_, std::memory_order_release);
  free_slots_ = std::exchange(level.freed_first, 0);
}

// For a live sample that changes.
void SampleTable::write(Tables& tables, Slot slot, const Block& block) {
  protocol::Sample& sample = tables.samples[slot];
  levels_[device_of(block)].live += live_bytes(block) - live_bytes(sample.block);
  sample.write(block, sample.lifetime);
}

SampleTable::Slot SampleTable::detach(Tables& tables, uintptr_t address) {
  const Locked locked(lock_, tables.header);
  if (!locked) return 0;
  const Slot slot = unlink(tables, address);
  probability_[slot] = -probability_[slot];
  return slot;
}

void SampleTable::release(Tables& tables, Slot slot) {
  const Locked locked(lock_, tables.header);
  if (!locked) return;
  free_slot(tables, slot);
}

void SampleTable::reattach(Tables& tables, Slot slot) {
  const Locked locked(lock_, tables.header);
  if (!locked) return;
  probability_[slot] = -probability_[slot];
  link(tables, slot);
}

Block SampleTable::unmap(Tables& tables, uintptr_t begin, uintptr_t end) {
  const Locked locked(lock_, tables.header);
  if (!locked) return {};
  Block first{};
  for (uint32_t at = first_mapping_after(tables, begin); at < mapping_count_;) {
    const Slot slot = mappings_[at];
    const Block block = tables.samples[slot].block;
    const uintptr_t block_end = block.address + block.size;
    if (block.address >= end) break;
    if (first.kind == BlockKind::kNone) first = block;

    const bool keeps_head = block.address < begin;
    const bool keeps_tail = block_end > end;
    if (!keeps_head && !keeps_tail) {
      remove_mapping(tables, at);
      continue;
    }
    write(tables, slot,
          keeps_head ? part_of(block, block.address, begin) : part_of(block, end, block_end));
    if (const Slot tail = keeps_head && keeps_tail ? take_slot(tables) : 0) {
      tables.samples[tail].write({}, tables.samples[slot].lifetime);
      write(tables, tail, part_of(block, end, block_end));
      probability_[tail] = probability_[slot];
      link(tables, tail);
    }
    ++at;
  }
  return first;
}

SampleTable::Slot SampleTable::take_slot(Tables& tables) {
  // Live blocks matter more than what was live at a high.
  if (free_slots_ == 0 && tables.header.sample_slots_used >= protocol::kMaxSamples) {
    for (Level& level : levels_) reuse_freed(level);
  }
  if (const Slot slot = free_slots_) {
    free_slots_ = chain_[slot];
    return slot;
  }
  const Slot slot = std::max(1U, tables.header.sample_slots_used.load(std::memory_order_relaxed));
  if (slot >= protocol::kMaxSamples) return 0;
  tables.header.sample_slots_used.store(slot + 1, std::memory_order_release);
  return slot;
}

void SampleTable::free_slot(Tables& tables, Slot slot) {
  protocol::Sample& sample = tables.samples[slot];
  const uint8_t device = device_of(sample.block);
  follow_recorder(tables, device);
  Level& level = levels_[device];
  level.live -= live_bytes(sample.block);
  probability_[slot] = 0;
  const uint64_t high = tables.high_water[device].count;
  const bool was_at_high = sample.lifetime.spans(high);
  sample.write(was_at_high ? sample.block : Block{}, {sample.lifetime.born, high});
  if (was_at_high && level.freed_first == 0) level.freed_last = slot;
  chain_[slot].store(std::exchange(was_at_high ? level.freed_first : free_slots_, slot),
                     std::memory_order_release);
}

void SampleTable::link(Tables& tables, Slot slot) {
  const Block& block = tables.samples[slot].block;
  if (is_mapping(block.kind)) {
    const uint32_t at = first_mapping_after(tables, block.address);
    std::memmove(mappings_ + at + 1, mappings_ + at, (mapping_count_++ - at) * sizeof(Slot));
    mappings_[at] = slot;
  } else {
    std::atomic<Slot>& bucket = buckets_[bucket_of(block.address)];
    chain_[slot].store(bucket.load(std::memory_order_relaxed), std::memory_order_release);
    bucket.store(slot, std::memory_order_release);
    update_in_use(bucket_of(block.address));
  }
}

void SampleTable::update_in_use(size_t bucket) {
  std::atomic<uint64_t>& word = in_use_[bucket / 64];
  const uint64_t bit = uint64_t{1} << bucket % 64;
  word.store(buckets_[bucket] != 0 ? word | bit : word & ~bit, std::memory_order_release);
}

SampleTable::Slot SampleTable::unlink(Tables& tables, uintptr_t address) {
  for (std::atomic<Slot>* link = &buckets_[bucket_of(address)]; *link != 0; link = &chain_[*link]) {
    const Slot slot = *link;
    if (tables.samples[slot].block.address != address) continue;
    link->store(chain_[slot], std::memory_order_release);
    // Before the slot is reused: a reader that stands on it would be led into another chain.
    removals_.fetch_add(1);
    update_in_use(bucket_of(address));
    return slot;
  }
  return 0;
}

// The position of the first mapping that ends after the address.
uint32_t SampleTable::first_mapping_after(const Tables& tables, uintptr_t address) const {
  const Slot* found = std::partition_point(mappings_, mappings_ + mapping_count_, [&](Slot slot) {
    const Block& block = tables.samples[slot].block;
    return block.address + block.size <= address;
  });
  return static_cast<uint32_t>(found - mappings_);
}

void SampleTable::remove_mapping(Tables& tables, uint32_t position) {
  free_slot(tables, mappings_[position]);
  std::memmove(mappings_ + position, mappings_ + position + 1,
               (--mapping_count_ - position) * sizeof(Slot));
}

// Doubles the interval, and keeps each sample with just the chance that makes it one taken at the
// new interval. So a full table costs precision, and adds no bias.
void SampleTable::thin(Tables& tables) {
  const uint64_t interval = tables.header.interval = tables.header.interval * 2;
  for (Slot slot = 1; slot < protocol::kMaxSamples; ++slot) {
    if (probability_[slot] <= 0) continue;
    Block block = tables.samples[slot].block;
    const double probability = inclusion_probability(Sampler::charged(block.size), interval);
    const double survival = std::min(1.0, probability / probability_[slot]);
    if (next_uniform(random_) <= survival) {
      block.weight = scaled(block.weight, 1 / survival);
      write(tables, slot, block);
      probability_[slot] *= static_cast<float>(survival);
    } else if (is_mapping(block.kind)) {
      tables.samples[slot].lifetime.born = UINT64_MAX;  // The others' weights stand for it now.
      remove_mapping(tables, first_mapping_after(tables, block.address));
    } else {
      tables.samples[slot].lifetime.born = UINT64_MAX;
      unlink(tables, block.address);
      free_slot(tables, slot);
    }
  }
}

}  // namespace memwhy::probe
