// Checks what memwhy's own code guarantees, in every build. Not for code in the job.
//
// A failure throws instead of aborting, so that it ends the recording or the report and the job
// runs on. For the same reason, the code that waits for the job and passes its signals on has no
// assertions. What comes from the job or from a file can be anything: handle it, do not assert it.
#pragma once

#include <stdexcept>

namespace memwhy::trace {

// Its message tells the user that the bug is memwhy's.
struct AssertionFailure : std::logic_error {
  using logic_error::logic_error;
};

// Logs, and throws AssertionFailure.
[[noreturn]] void fail_assertion(const char* condition, const char* file, int line);

}  // namespace memwhy::trace

#define MEMWHY_ASSERT(condition) \
  ((condition) ? void() : ::memwhy::trace::fail_assertion(#condition, __FILE__, __LINE__))
