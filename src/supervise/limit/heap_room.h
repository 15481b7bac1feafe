// Tells the heaps in the job how near it is to --limit, so that their caches give way.
#pragma once

#include <optional>
#include <string>

#include "collect/descriptor.h"
#include "model/units.h"

namespace memwhy {

class HeapRoom {
 public:
  explicit HeapRoom(Bytes limit);

  // For kHeapRoomVariable.
  [[nodiscard]] std::string path() const;

  void publish(Bytes used, Seconds now);

  // The job passed the limit so soon after it came near that its heaps may not have looked yet.
  [[nodiscard]] bool may_yet_give_way(Bytes used, Seconds now) const;

 private:
  Bytes limit_;
  Descriptor file_;
  std::optional<Seconds> near_since_;
};

}  // namespace memwhy
