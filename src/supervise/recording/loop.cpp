#include "supervise/recording/loop.h"

#include <utility>

#include "analyze/diagnose.h"
#include "analyze/search_policy.h"
#include "analyze/warnings.h"
#include "model/recording/writer.h"
#include "output/sentences.h"
#include "supervise/failure.h"
#include "supervise/recording/api_server.h"
#include "supervise/recording/inbox.h"
#include "supervise/recording/pacing.h"
#include "supervise/recording/peak_searches.h"
#include "supervise/recording/requests.h"

namespace memwhy {

void record(Listener* listener, Recorder& recorder, const std::string& path, int until,
            const RecordingOptions& options) {
  using Task = Pacing::Task;
  const Evidence& evidence = recorder.evidence();
  const Inbox inbox{recorder, listener, until, options.duration};
  RecordingWriter writer(path);
  Pacing pacing(recorder);
  ApiServer api_server;
  PeakSearches peak_searches(recorder);
  Warnings warnings;
  std::optional<LastWords> last_words;
  if (listener != nullptr) last_words.emplace(options.termination_message, options.is_quiet);

  while (auto callers = inbox.wait(pacing.next_reading())) {
    for (Listener::Arrival& arrival : callers->arrivals) recorder.welcome(std::move(arrival));
    // Each asker waits until its question is destroyed, so none is kept through the reading.
    for (const Listener::Question& question : std::exchange(callers->questions, {})) {
      api_server.answer(question, recorder);
      pacing.note_question();
    }
    // The job waits for these two.
    peak_searches.serve_refusals();
    if (inbox.is_last_look_wanted()) {
      peak_searches.take_last_look();
      inbox.end_last_look();
    }
    if (!pacing.is_reading_due()) continue;

    // Record. What the probes were asked for earlier arrives here too.
    pacing.note_reading(recorder.take_reading());

    // Ask for more: about the peak, the whole run, and each window that the Python API has opened.
    peak_searches.after_reading();
    pacing.if_due(Task::kRequests, [&] { send_requests(plan_requests(evidence), recorder); });
    pacing.if_due(Task::kWindowRequests, [&] {
      for (const Evidence& window : api_server.open_windows(evidence))
        send_requests(plan_requests(window), recorder);
    });

    pacing.if_due(Task::kWriting, [&] { writer.try_write(evidence); });

    // Diagnose, and warn of what is new.
    if (last_words) last_words->after_reading(evidence);
    if (options.is_quiet) continue;
    pacing.if_due(Task::kWarning, [&] {
      const Diagnosis diagnosis = diagnose_growth(evidence);
      for (const Finding* finding : warnings.due(diagnosis, evidence.duration())) {
        say(warning_of(*finding, evidence, diagnosis));
        recorder.note(record_of(*finding, evidence.duration()));
      }
    });
  }

  recorder.take_reading();
  recorder.finish_searches();
  writer.be_patient();
  writer.write(evidence);
}

}  // namespace memwhy
