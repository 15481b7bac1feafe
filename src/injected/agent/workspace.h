// The search's memory and time. It maps its own pages, so it leaves no mark on the job's heap.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "common/protocol/search.h"

namespace memwhy::agent {

uint64_t now_ns();

class Budget {
 public:
  struct Time {
    uint64_t work_ns;   // Of the sandbox's processor time.
    uint64_t pause_ns;  // By the clock.
  };

  // `held` is where the recorder sees how much memory is ours.
  Budget(Time time, uint64_t bytes, std::atomic<uint64_t>& held);

  // Gives back every mapping, also those that a fault made the search forget.
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  // Resizes a mapping, or makes one from null. It returns null once the budget is spent.
  void* remap(void* old, size_t size);

  // Call it for each piece of work. It reads the clock only now and then.
  bool is_spent() {
    if (++work_ % 1024 == 0 && used() >= 1) outcome_ = protocol::SearchOutcome::kOutOfTime;
    return outcome_ != protocol::SearchOutcome::kComplete;
  }

  // The share of the time that has passed, of whichever kind will run out first.
  [[nodiscard]] double used() const;
  [[nodiscard]] uint64_t pause_left_ns() const;
  [[nodiscard]] protocol::SearchOutcome outcome() const { return outcome_; }
  void run_out_of_time() { outcome_ = protocol::SearchOutcome::kOutOfTime; }

  // Lets the answer be written, whatever the search has spent.
  void allow_more(uint64_t bytes) { bytes_ = held_ + bytes; }

 private:
  struct Mapping {
    void* address;
    size_t size;
  };

  uint64_t start_;
  Time time_;
  uint64_t bytes_;
  std::atomic<uint64_t>& held_;
  uint32_t work_ = 0;
  protocol::SearchOutcome outcome_ = protocol::SearchOutcome::kComplete;
  Mapping mappings_[32] = {};
};

// A growing array of plain values. Growing moves it, so hold indexes and not references.
template <typename Item>
class Array {
 public:
  explicit Array(Budget& budget) : budget_(budget) {}

  // New items are zero. False if the budget is spent.
  bool resize(size_t size) {
    if (size > capacity_) {
      const size_t capacity = size + size / 4 + 4096;
      void* grown = budget_.remap(items_, capacity * sizeof(Item));
      if (grown == nullptr) return false;
      items_ = static_cast<Item*>(grown);
      capacity_ = capacity;
    }
    size_ = size;
    return true;
  }

  bool push(const Item& item) {
    if (!resize(size_ + 1)) return false;
    items_[size_ - 1] = item;
    return true;
  }

  Item pop() { return items_[--size_]; }

  Item& operator[](size_t at) const { return items_[at]; }
  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(size_); }
  Item* begin() const { return items_; }
  Item* end() const { return items_ + size_; }

 private:
  Budget& budget_;
  Item* items_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// From an address to a small value that is dear to work out. A collision only forgets.
template <typename Value>
class Memo {
 public:
  explicit Memo(Budget& budget) : entries_(budget) { entries_.resize(kEntries); }

  template <typename Compute>
  Value get(uintptr_t key, Compute&& compute) {
    if (entries_.size() == 0) return compute(key);
    Entry& entry = entries_[key * 0x9e3779b97f4a7c15 >> 50];
    if (entry.key != key) entry = {key, compute(key)};
    return entry.value;
  }

 private:
  static constexpr size_t kEntries = 1 << 14;
  struct Entry {
    uintptr_t key;
    Value value;
  };
  Array<Entry> entries_;
};

// One bit for every 16 bytes of the megabytes that have any. Neighbours share cache lines, which
// makes it several times faster than a hash set.
class AddressSet {
 public:
  explicit AddressSet(Budget& budget) : index_(budget), pages_(budget) { index_.resize(kSlots); }

  // False if it was there already, or there is no room.
  bool insert(uintptr_t address);
  bool contains(uintptr_t address);

 private:
  static constexpr size_t kSlots = 1 << 16;
  static constexpr size_t kPageWords = 1024;
  struct Slot {
    uint32_t megabyte;  // Plus one.
    uint32_t page;
  };
  uint64_t* word_for(uintptr_t address, bool create);

  Array<Slot> index_;
  Array<uint64_t> pages_;
};

}  // namespace memwhy::agent
