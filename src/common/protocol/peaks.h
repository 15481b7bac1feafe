// Which blocks were live at the highest instant, however brief, and when a request was refused.
//
// Nothing is copied at a new high. Each memory counts its highs, each sample notes that count when
// it is born and when it is freed, and a freed one keeps its slot until the next high:
//
//     event        live   highs   a        b        c
//     a = 40 MiB     40     1     from 0
//     b = 300 MiB   340     2     from 0   from 1
//     free b         40     2     from 0   1 to 2
//     c = 10 MiB     50     2     from 0   1 to 2   from 2
//
// High 2 had a and b. All this is in the shared tables, so it outlasts a SIGKILL.
#pragma once

#include <atomic>
#include <cstdint>

namespace memwhy::protocol {

// Both are values of HighWater::count.
struct Lifetime {
  uint64_t born;
  uint64_t freed;  // 0 while it lives.

  [[nodiscard]] bool has_ended() const { return freed != 0; }
  [[nodiscard]] bool spans(uint64_t high) const {
    return born < high && (!has_ended() || freed >= high);
  }
};

// Of the host's memory, or of one GPU's.
struct HighWater {
  std::atomic<uint64_t> count;
  std::atomic<uint64_t> time_ns;  // Of the latest.
  // The recorder sets it to the count that it has read, and the probe then starts from the present
  // level. Otherwise one large block that was never touched would hide every later peak.
  std::atomic<uint64_t> taken;
};

// The latest request that failed. It counts as a high, which stands until it is taken.
struct Refusal {
  std::atomic<uint32_t> version;  // Odd while it is being written.
  std::atomic<uint32_t> seen;     // The version that the recorder has done with.
  std::atomic<uint8_t> went_on;   // The same thread has had a large block of that memory since.
  uint8_t device;
  uint32_t stack;
  uint64_t time_ns;
  uint64_t requested;
  uint64_t allocated;  // These two are PyTorch's, for a GPU.
  uint64_t reserved;
};

}  // namespace memwhy::protocol
