#include "injected/agent/workspace.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace memwhy::agent {
namespace {

uint64_t read_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

}  // namespace

uint64_t now_ns() { return read_ns(CLOCK_MONOTONIC); }

Budget::Budget(Time time, uint64_t bytes, std::atomic<uint64_t>& held)
    : start_(now_ns()), time_(time), bytes_(bytes), held_(held) {}

Budget::~Budget() {
  for (const Mapping& mapping : mappings_) {
    if (mapping.address != nullptr) syscall(SYS_munmap, mapping.address, mapping.size);
  }
  held_ = 0;
}

double Budget::used() const {
  const double paused =
      static_cast<double>(now_ns() - start_) / static_cast<double>(time_.pause_ns);
  if (time_.work_ns >= time_.pause_ns) return paused;  // The other clock takes a system call.
  return std::max(paused, static_cast<double>(read_ns(CLOCK_THREAD_CPUTIME_ID)) /
                              static_cast<double>(time_.work_ns));
}

uint64_t Budget::pause_left_ns() const {
  return time_.pause_ns - std::min(time_.pause_ns, now_ns() - start_);
}

// Raw system calls, or the probe would take these for the job's mappings.
void* Budget::remap(void* old, size_t size) {
  Mapping* mapping = std::ranges::find(mappings_, old, &Mapping::address);
  long address = -1;
  if (mapping != std::end(mappings_) && held_ + size - mapping->size <= bytes_) {
    address = old != nullptr ? syscall(SYS_mremap, old, mapping->size, size, MREMAP_MAYMOVE)
                             : syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
  }
  if (address == -1) {
    outcome_ = protocol::SearchOutcome::kOutOfMemory;
    return nullptr;
  }
  held_ += size - mapping->size;
  *mapping = {reinterpret_cast<void*>(address), size};
  return mapping->address;
}

uint64_t* AddressSet::word_for(uintptr_t address, bool create) {
  if (index_.size() == 0) return nullptr;
  const auto megabyte = static_cast<uint32_t>(address >> 20) + 1;
  size_t at = megabyte % kSlots;
  while (index_[at].megabyte != megabyte) {
    if (index_[at].megabyte != 0) {
      at = (at + 1) % kSlots;
      continue;
    }
    // The memory budget runs out long before the slots do.
    const uint32_t page = pages_.size();
    if (!create || !pages_.resize(page + kPageWords)) return nullptr;
    index_[at] = {megabyte, page};
  }
  return &pages_[index_[at].page + (address >> 10) % kPageWords];
}

bool AddressSet::insert(uintptr_t address) {
  uint64_t* word = word_for(address, true);
  const uint64_t bit = uint64_t{1} << (address >> 4) % 64;
  if (word == nullptr || (*word & bit) != 0) return false;
  *word |= bit;
  return true;
}

bool AddressSet::contains(uintptr_t address) {
  const uint64_t* word = word_for(address, false);
  return word != nullptr && (*word >> (address >> 4) % 64 & 1) != 0;
}

}  // namespace memwhy::agent
