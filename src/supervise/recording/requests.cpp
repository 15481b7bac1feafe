#include "supervise/recording/requests.h"

namespace memwhy {

void send_requests(const Requests& requests, Recorder& recorder) {
  for (const ProcessId process : requests.sample_small_objects) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_small_objects();
  }
  for (const ProcessId process : requests.sample_finely) {
    if (ProbeLink* link = recorder.link_to(process)) link->sample_finely();
  }
  if (requests.search) recorder.start_search(*requests.search);
}

}  // namespace memwhy
