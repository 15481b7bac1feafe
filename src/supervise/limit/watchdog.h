// Tells when the job is near its limit, or over it. It runs in the supervisor, so it works whatever
// becomes of the recorder.
#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "collect/memory_limit.h"
#include "collect/tree_memory.h"

namespace memwhy {

class Watchdog {
 public:
  enum class State : uint8_t { kSafe, kNear, kOver };

  // `limit` is one that memwhy enforces. The job needs `notice` to save its work.
  Watchdog(std::optional<Bytes> limit, Seconds notice) : limit_(limit), notice_(notice) {}

  State look(const Members& members, Seconds now);

  [[nodiscard]] Seconds rest() const { return rest_; }
  [[nodiscard]] Bytes used() const { return used_; }
  [[nodiscard]] Bytes room() const { return room_; }

 private:
  State judge(Bytes headroom, double per_second);
  [[nodiscard]] double recent_rate(Seconds now, Bytes at_most);

  std::optional<Bytes> limit_;
  Seconds notice_;
  std::deque<std::pair<Seconds, Bytes>> recent_;
  State last_ = State::kSafe;
  Bytes used_ = 0;
  Bytes room_ = 0;
  Seconds rest_ = 0;
};

}  // namespace memwhy
