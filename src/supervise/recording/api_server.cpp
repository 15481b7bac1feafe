#include "supervise/recording/api_server.h"

#include <unistd.h>

#include "analyze/diagnose.h"
#include "model/window.h"
#include "output/json.h"
#include "output/terminal.h"
#include "trace/log.h"

namespace memwhy {
namespace {

// The JSON report, a NUL, and the text.
void write_answer(const Descriptor& file, const Evidence& evidence) {
  const Diagnosis diagnosis = diagnose(evidence);
  const std::string answer = json_report(evidence, diagnosis) + '\0' +
                             terminal_report(evidence, diagnosis, {.tells_ending = false});
  if (pwrite(file.get(), answer.data(), answer.size(), 0) < 0) return;  // The asker sees no answer.
}

}  // namespace

void ApiServer::answer(const Listener::Question& question, Recorder& recorder) {
  if (!recorder.is_member(question.pid)) return;
  trace::log("pid {} asked the question '{}'", question.pid, question.word);
  recorder.take_reading();
  const Evidence& whole = recorder.evidence();
  const std::optional<ProcessId> asker = recorder.id_of(question.pid);
  if (question.word == "whole") return write_answer(question.answer, whole);
  if (!asker) return;
  if (question.word == "watch") {
    windows_[*asker] = whole.duration();
    recorder.look_closely();
  } else if (const auto window = windows_.extract(*asker)) {
    write_answer(question.answer, window_of(whole, *asker, window.mapped()));
  }
}

std::vector<Evidence> ApiServer::open_windows(const Evidence& whole) {
  std::erase_if(windows_,
                [&](const auto& entry) { return whole.processes[entry.first].ended.has_value(); });
  std::vector<Evidence> windows;
  windows.reserve(windows_.size());
  for (const auto& [process, since] : windows_) windows.push_back(window_of(whole, process, since));
  return windows;
}

}  // namespace memwhy
