// When each task of the recording loop is due. The recorder's own schedule paces the readings.
#pragma once

#include <map>

#include "collect/recorder.h"

namespace memwhy {

class Pacing {
 public:
  enum class Task : uint8_t { kRequests, kWindowRequests, kWriting, kWarning };

  explicit Pacing(const Recorder& recorder) : recorder_(recorder) {}

  [[nodiscard]] Seconds next_reading() const { return next_reading_; }
  [[nodiscard]] bool is_reading_due() const { return recorder_.clock().now() >= next_reading_; }
  void note_reading(Seconds next);

  // Someone in the job is waiting, so the next reading and the windows come soon.
  void note_question();

  // A task rests for a multiple of the processor time that it took, within its own bounds.
  template <typename Work>
  void if_due(Task task, Work work) {
    if (last_reading_ < due_[task]) return;
    const Seconds before = work_done();
    work();
    due_[task] = last_reading_ + rest_after(task, work_done() - before);
  }

 private:
  [[nodiscard]] Seconds rest_after(Task task, Seconds cost) const;

  const Recorder& recorder_;
  Seconds last_reading_ = 0;
  Seconds next_reading_ = 0.02;
  std::map<Task, Seconds> due_;
};

}  // namespace memwhy
