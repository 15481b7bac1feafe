#include "supervise/limit/heap_room.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include "collect/proc.h"

namespace memwhy {

HeapRoom::HeapRoom(Bytes limit) : limit_(limit), file_(memfd_create("memwhy-room", MFD_CLOEXEC)) {}

std::string HeapRoom::path() const {
  return proc::path(getpid(), fmt::format("fd/{}", file_.get()));
}

// The width is fixed, so each text replaces all of the last.
void HeapRoom::publish(Bytes used, Seconds now) {
  const std::string text = fmt::format("limit: {:20}\nused: {:20}\n", limit_, used);
  const bool is_told = pwrite(file_.get(), text.data(), text.size(), 0) > 0;
  const bool is_near = is_told && limit_ - used < limit_ / 10;
  near_since_ = is_near ? std::optional(near_since_.value_or(now)) : std::nullopt;
}

// A heap looks ten times a second. A job that is running away must not get far meanwhile.
bool HeapRoom::may_yet_give_way(Bytes used, Seconds now) const {
  constexpr Seconds kLongestWait = 0.5;
  return near_since_ && now - *near_since_ < kLongestWait && used - limit_ < limit_ / 4;
}

}  // namespace memwhy
