#include "injected/probe/refusal.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "injected/probe/lifecycle.h"
#include "injected/probe/stacks/capture.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

void wait_for_recorder(protocol::Tables& tables, uint32_t version) {
  constexpr uint64_t kLongestWaitNs = 3'000'000'000;
  const bool can_be_searched =
      g_program.python.is_running() || (tables.header.flags & protocol::kHasDotnetHook) != 0;
  if (tables.control.pauses_when_refused == 0 || !can_be_searched || !wake_recorder()) return;
  for (const uint64_t end = now_ns() + kLongestWaitNs;
       static_cast<int32_t>(version - tables.refusal.seen) > 0;) {
    if (now_ns() > end) {
      tables.control.pauses_when_refused = 0;  // A recorder that hangs may cost this only once.
      return;
    }
    const timespec nap{0, 2'000'000};
    syscall(SYS_nanosleep, &nap, nullptr);  // nanosleep() is a cancellation point.
  }
}

}  // namespace

void note_refusal(uint8_t device, uint64_t requested, uint64_t allocated, uint64_t reserved) {
  if (t_thread.in_probe || !g_program.has_started) return;
  const InProbe in_probe;
  protocol::Tables* tables = current_tables();
  if (tables == nullptr) return;
  protocol::Refusal& refusal = tables->refusal;
  uint32_t version = 0;
  if (const Locked locked(g_image.marking, tables->header); locked) {
    ++refusal.version;
    refusal.went_on = 0;
    refusal.device = device;
    refusal.time_ns = now_ns();
    refusal.stack =
        (device != 0 ? capture_stack_quickly(*tables, refusal.time_ns) : capture_stack(*tables))
            .stack;
    refusal.requested = requested;
    refusal.allocated = allocated;
    refusal.reserved = reserved;
    g_image.samples.hold_high(*tables, device, refusal.time_ns);
    version = ++refusal.version;
  }
  t_thread.was_refused = true;
  if (version != 0) wait_for_recorder(*tables, version);
}

// Printing a traceback takes small blocks, and arenas for them.
void note_recovery(protocol::Tables& tables, const protocol::Block& block) {
  constexpr uint64_t kLargeBlock = 2 << 20;
  if (block.device != tables.refusal.device || block.size < kLargeBlock ||
      block.kind == protocol::BlockKind::kFileMapping)
    return;
  tables.refusal.went_on = 1;
  t_thread.was_refused = false;
}

}  // namespace memwhy::probe
