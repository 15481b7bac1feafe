#include "supervise/recording/inbox.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

namespace memwhy {

std::optional<Listener::Callers> Inbox::wait(Seconds deadline) const {
  const RunClock& clock = recorder.clock();
  std::array<pollfd, 2> sources{
      {{until, POLLIN, 0}, {listener != nullptr ? listener->descriptor() : -1, POLLIN, 0}}};
  poll(sources.data(), sources.size(),
       static_cast<int>(std::max(0.0, deadline - clock.now()) * 1000) + 1);
  if ((sources[0].revents != 0 && !is_last_look_wanted()) || (duration && clock.now() >= *duration))
    return std::nullopt;
  if (listener != nullptr) return listener->accept_all();
  // Nobody tells us when a job that we did not start has ended.
  if (recorder.has_ended()) return std::nullopt;
  return Listener::Callers();
}

bool Inbox::is_last_look_wanted() const {
  char byte = 0;
  return recv(until, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}

void Inbox::end_last_look() const {
  char byte = 0;
  if (recv(until, &byte, 1, MSG_DONTWAIT) == 1) send(until, &byte, 1, MSG_NOSIGNAL);
}

}  // namespace memwhy
