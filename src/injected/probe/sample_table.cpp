#include "injected/probe/sample_table.h"

#include <algorithm>
#include <cstring>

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

void SampleTable::add(Tables& tables, Block block, double probability) {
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
  tables.samples[slot].write(block);
  probability_[slot] = static_cast<float>(probability);
  link(tables, slot);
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
    tables.samples[slot].write(keeps_head ? part_of(block, block.address, begin)
                                          : part_of(block, end, block_end));
    if (const Slot tail = keeps_head && keeps_tail ? take_slot(tables) : 0) {
      tables.samples[tail].write(part_of(block, end, block_end));
      probability_[tail] = probability_[slot];
      link(tables, tail);
    }
    ++at;
  }
  return first;
}

SampleTable::Slot SampleTable::take_slot(Tables& tables) {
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
  tables.samples[slot].write({});
  probability_[slot] = 0;
  chain_[slot].store(free_slots_, std::memory_order_release);
  free_slots_ = slot;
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
  }
}

SampleTable::Slot SampleTable::unlink(Tables& tables, uintptr_t address) {
  for (std::atomic<Slot>* link = &buckets_[bucket_of(address)]; *link != 0; link = &chain_[*link]) {
    const Slot slot = *link;
    if (tables.samples[slot].block.address != address) continue;
    link->store(chain_[slot], std::memory_order_release);
    // Before the slot is reused: a reader that stands on it would be led into another chain.
    removals_.fetch_add(1);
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
      tables.samples[slot].write(block);
      probability_[slot] *= static_cast<float>(survival);
    } else if (is_mapping(block.kind)) {
      remove_mapping(tables, first_mapping_after(tables, block.address));
    } else {
      unlink(tables, block.address);
      free_slot(tables, slot);
    }
  }
}

}  // namespace memwhy::probe
