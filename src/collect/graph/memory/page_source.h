// Where the reader gets another process's memory. Tests build heaps of their own behind this.
#pragma once

#include <bitset>
#include <cstdint>
#include <set>
#include <vector>

#include "collect/descriptor.h"
#include "collect/proc.h"
#include "common/machine/memory.h"

namespace memwhy::graph {

using Address = uint64_t;

inline constexpr uint64_t kPage = machine::kPageSize;
inline constexpr uint64_t kPagesInChunk = 512;
inline constexpr uint64_t kChunk = kPage * kPagesInChunk;

class PageSource {
 public:
  struct Residency {
    std::bitset<kPagesInChunk> present;
    std::bitset<kPagesInChunk> swapped;
  };

  virtual ~PageSource() = default;
  virtual std::vector<proc::Mapping> mappings() = 0;
  virtual Residency residency(Address chunk) = 0;
  virtual bool read(Address page, void* into) = 0;
  [[nodiscard]] virtual bool has_ended() const = 0;
};

// It reads /proc/PID/mem. process_vm_readv would pin each page, and so copy one that a forked
// child shares with its parent.
class ProcessPages final : public PageSource {
 public:
  ProcessPages(int pid, Descriptor memory);

  std::vector<proc::Mapping> mappings() override;
  Residency residency(Address chunk) override;
  bool read(Address page, void* into) override;
  [[nodiscard]] bool has_ended() const override { return has_ended_; }

 private:
  bool may_touch(Address page);

  int pid_;
  Descriptor memory_;
  Descriptor pagemap_;
  bool uses_swap_;
  bool has_ended_ = false;

  // Where the kernel is emulated.
  std::vector<proc::Mapping> sizes_;
  std::set<Address> chunks_read_;
  int blank_chunks_ = 0;
};

// Closed if we may not read it, with the reason in errno.
Descriptor open_memory(int pid);

}  // namespace memwhy::graph
