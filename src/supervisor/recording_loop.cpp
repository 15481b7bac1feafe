#include "supervisor/recording_loop.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "diagnosis/diagnose.h"
#include "recording/writer.h"
#include "report/sentences.h"
#include "supervisor/failure.h"
#include "supervisor/questions.h"
#include "supervisor/steering.h"
#include "supervisor/warnings.h"
#include "trace/log.h"

namespace memwhy {
namespace {

// Runs a task again once it has rested for a multiple of the work that it took.
class Paced {
 public:
  template <typename Task>
  void if_due(Seconds now, Seconds shortest_rest, Seconds longest_rest, Task task) {
    if (now < due_) return;
    const Seconds before = work_done();
    task();
    due_ = now + std::clamp((work_done() - before) * 200, shortest_rest, longest_rest);
  }

  void hurry() { due_ = 0; }

 private:
  Seconds due_ = 0;
};

void act_on(const Evidence& evidence, Recorder& recorder) {
  const Requests requests = steer(evidence);
  for (const ProcessId process : requests.sample_small_objects) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_small_objects();
  }
  for (const ProcessId process : requests.sample_finely) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_finely();
  }
  for (const auto& [process, order] : requests.searches) {
    ProbeLink* link = recorder.link_to(process);
    if (link != nullptr && !link->is_searching()) link->request_search(order);
  }
}

void warn(const Evidence& evidence, Warnings& warnings) {
  const Diagnosis diagnosis = diagnose(evidence);
  for (const Finding* finding : warnings.due(diagnosis, evidence.duration()))
    say(warning_of(*finding, evidence, diagnosis));
}

// If a reader holds the file, or the disk is full, the next write catches up.
bool try_writing(RecordingWriter& writer, const Evidence& evidence) {
  try {
    writer.write(evidence);
    return true;
  } catch (const DatabaseError& error) {
    trace::log("put off writing the recording: {}", error.what());
    return false;
  }
}

}  // namespace

void record(Listener* listener, Recorder& recorder, const std::string& path, int until,
            Manners manners) {
  RecordingWriter writer(path);
  Warnings warnings;
  Questions questions;
  Paced windows;
  Paced writing;
  Paced steering;
  Paced warning;
  const RunClock& clock = recorder.clock();
  for (Seconds reading_due = 0.02;;) {
    std::array<pollfd, 2> sources{
        {{until, POLLIN, 0}, {listener != nullptr ? listener->descriptor() : -1, POLLIN, 0}}};
    poll(sources.data(), sources.size(),
         static_cast<int>(std::max(0.0, reading_due - clock.now()) * 1000) + 1);
    if (sources[0].revents != 0 || (listener == nullptr && recorder.has_ended()) ||
        (manners.longest && clock.now() >= *manners.longest))
      break;
    Listener::Callers callers = listener != nullptr ? listener->accept_all() : Listener::Callers();
    for (Listener::Arrival& arrival : callers.arrivals) recorder.welcome(std::move(arrival));
    for (const Listener::Question& question : std::exchange(callers.questions, {})) {
      questions.answer(question, recorder);
      reading_due = std::min(reading_due, clock.now() + 0.05);
      windows.hurry();
    }
    if (clock.now() < reading_due) continue;
    reading_due = recorder.take_reading();
    const Seconds now = clock.now();
    const Seconds patience = 2 + now / 20;
    steering.if_due(now, std::min(0.2 + now / 100, 2.0), patience,
                    [&] { act_on(recorder.evidence(), recorder); });
    // Someone is waiting for these, so they may cost more.
    windows.if_due(now, 0.2, 0.3 + recorder.since_close_look() / 20, [&] {
      for (const Evidence& window : questions.open_windows(recorder.evidence()))
        act_on(window, recorder);
    });
    writing.if_due(now, std::min(0.3 + now / 40, 1.5), 3,
                   [&] { try_writing(writer, recorder.evidence()); });
    if (!manners.is_quiet)
      warning.if_due(now, std::min(0.5 + now / 30, 10.0), patience,
                     [&] { warn(recorder.evidence(), warnings); });
  }
  recorder.take_reading();
  writer.be_patient();
  writer.write(recorder.evidence());
}

}  // namespace memwhy
