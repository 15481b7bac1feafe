#include "supervise/recording/pacing.h"

#include <algorithm>

namespace memwhy {

void Pacing::note_reading(Seconds next) {
  last_reading_ = recorder_.clock().now();
  next_reading_ = next;
}

void Pacing::note_question() {
  next_reading_ = std::min(next_reading_, recorder_.clock().now() + 0.05);
  due_[Task::kWindowRequests] = 0;
}

// The bounds widen with age: a short run needs its answer soon, and a long one needs it cheaply.
Seconds Pacing::rest_after(Task task, Seconds cost) const {
  const Seconds age = last_reading_;
  const Seconds rest = cost * std::clamp(age * 20, 200.0, 800.0);
  const Seconds longest = 2 + age / 20;
  switch (task) {
    case Task::kRequests: return std::clamp(rest, std::min(0.2 + age / 100, 2.0), longest);
    // Someone is waiting for these, so they may cost more.
    case Task::kWindowRequests:
      return std::clamp(cost * 200, 0.2, 0.3 + recorder_.since_close_look() / 20);
    case Task::kWriting: return std::clamp(rest, std::min(0.3 + age / 40, 1.5), 3.0);
    case Task::kWarning: return std::clamp(rest, std::min(0.5 + age / 30, 10.0), longest);
  }
  return longest;
}

}  // namespace memwhy
