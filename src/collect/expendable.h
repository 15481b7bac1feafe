// Work in a forked process that the kernel kills before any other when memory runs out. No check of
// the room that is left can promise as much, since a job may take it all between two looks.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collect/descriptor.h"
#include "model/units.h"

namespace memwhy {

// Makes this process the OOM killer's first choice.
void become_expendable();

class ExpendableProcess {
 public:
  struct Ending {
    std::optional<std::string> output;  // What the work returned.
    bool was_killed = false;            // Not by us, so most likely for memory.
  };

  // Of the open descriptors, `work` has only `kept`. Throws std::system_error if it cannot fork.
  ExpendableProcess(const char* name, int kept, const std::function<std::string()>& work);
  ExpendableProcess(const ExpendableProcess&) = delete;
  ~ExpendableProcess() { finish(); }

  // Whether the work has returned or died. It waits for that for so long at most.
  [[nodiscard]] bool is_done(Seconds patience = 0) const;

  // It kills a process that is not done.
  Ending finish();

 private:
  int pid_ = 0;
  Descriptor output_;
};

}  // namespace memwhy
