#include "supervisor/recording_loop.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "diagnosis/diagnose.h"
#include "recording/writer.h"
#include "report/sentences.h"
#include "supervisor/failure.h"
#include "supervisor/steering.h"
#include "supervisor/warnings.h"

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

 private:
  Seconds due_ = 0;
};

void act_on_evidence(Recorder& recorder) {
  const Requests requests = steer(recorder.evidence());
  for (const ProcessId process : requests.sample_small_objects) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_small_objects();
  }
  for (const ProcessId process : requests.sample_finely) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_finely();
  }
  for (const auto& [process, order] : requests.searches) {
    ProbeLink* link = recorder.link_to(process);
    if (link != nullptr && !link->is_searching()) link->request_search(order.stacks, order.budget);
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
  } catch (const DatabaseError&) {
    return false;
  }
}

}  // namespace

void record(Listener& listener, Recorder& recorder, const std::string& path, int until,
            bool quiet) {
  RecordingWriter writer(path);
  Warnings warnings;
  Paced writing;
  Paced steering;
  Paced warning;
  const RunClock& clock = recorder.clock();
  for (Seconds reading_due = 0.02;;) {
    std::array<pollfd, 2> sources{{{until, POLLIN, 0}, {listener.descriptor(), POLLIN, 0}}};
    poll(sources.data(), sources.size(),
         static_cast<int>(std::max(0.0, reading_due - clock.now()) * 1000) + 1);
    if (sources[0].revents != 0) break;
    for (Listener::Arrival& arrival : listener.accept_all()) recorder.welcome(std::move(arrival));
    if (clock.now() < reading_due) continue;
    reading_due = recorder.take_reading();
    const Seconds now = clock.now();
    const Seconds patience = 2 + now / 20;
    steering.if_due(now, 0.2, patience, [&] { act_on_evidence(recorder); });
    writing.if_due(now, 0.3, 3, [&] { try_writing(writer, recorder.evidence()); });
    if (!quiet) warning.if_due(now, 0.5, patience, [&] { warn(recorder.evidence(), warnings); });
  }
  recorder.take_reading();
  writer.be_patient();
  writer.write(recorder.evidence());
}

}  // namespace memwhy
