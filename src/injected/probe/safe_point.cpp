#include "injected/probe/safe_point.h"

#include "injected/probe/agent_thread.h"
#include "injected/probe/integrations/import_hook.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

// The GIL guards these.
cpython::Allocator g_below;
bool g_is_in_allocator;

int at_pending_call(void* /*unused*/) {
  const InProbe in_probe;
  g_image.is_call_pending = false;
  install_import_hook();
  start_search_if_wanted();
  return 0;
}

// It takes itself out again, unless another hook has come on top of it.
void* at_next_object(void* context, size_t size) {
  const InProbe in_probe;
  cpython::Allocator top{};
  g_program.python.get_allocator(cpython::kObjectDomain, &top);
  if (top.malloc == at_next_object) {
    g_program.python.set_allocator(cpython::kObjectDomain, &g_below);
    g_is_in_allocator = false;
  }
  start_search_if_wanted();
  return g_below.malloc(context, size);
}

// Before 3.12, only the main thread runs pending calls, and it may be waiting for the others. The
// making of an object is a safe point too, but only a thread with the GIL may hook that.
void wait_for_next_object() {
  const cpython::Interpreter& python = g_program.python;
  const void* thread = python.this_thread();
  if (thread == nullptr) return;
  if (thread != python.running_thread()) {
    t_thread.sampler.look_at_next();
  } else if (!g_is_in_allocator) {
    python.get_allocator(cpython::kObjectDomain, &g_below);
    cpython::Allocator hooked = g_below;
    hooked.malloc = at_next_object;
    python.set_allocator(cpython::kObjectDomain, &hooked);
    g_is_in_allocator = true;
  }
}

}  // namespace

void follow_requests(const protocol::Tables& tables) {
  const cpython::Interpreter& python = g_program.python;
  const bool wants_search = tables.control.search.serial != g_image.search_serial;
  if ((!wants_search && !g_program.wants_import_hook) || !python.is_running()) return;
  // The queue is short, and the job may need it too.
  if (!g_image.is_call_pending.exchange(true) &&
      python.add_pending_call(python.main_interpreter(), at_pending_call, nullptr, 0) != 0) {
    g_image.is_call_pending = false;
  }
  if (wants_search && python.layout->minor < 12) wait_for_next_object();
}

}  // namespace memwhy::probe
