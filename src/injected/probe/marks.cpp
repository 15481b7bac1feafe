// Takes the steps, phases and notebook cells that the Python API and the adapters announce.

#include <cstring>

#include "injected/probe/lifecycle.h"
#include "injected/probe/next.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

protocol::Mark* find_or_add(protocol::Tables& tables, const char* name) {
  for (protocol::Mark& mark : tables.marks) {
    if (mark.is_named == 0) {
      std::strncpy(mark.name, name, sizeof mark.name - 1);
      mark.is_named = 1;
    }
    if (std::strncmp(mark.name, name, sizeof mark.name - 1) == 0) return &mark;
  }
  return nullptr;
}

}  // namespace

// `change` is 1 where a phase begins, -1 where it ends, and 0 for a step.
MEMWHY_HOOK void memwhy_mark(const char* name, int change) {
  if (t_thread.in_probe) return;
  const InProbe in_probe;
  protocol::Tables* tables = current_tables();
  if (tables == nullptr) return;
  const Locked locked(g_image.marking, tables->header);
  protocol::Mark* mark = locked ? find_or_add(*tables, name) : nullptr;
  if (mark == nullptr) return;
  if (change >= 0) ++mark->count;
  if (change > 0 && mark->depth++ == 0) mark->open_since_ns = now_ns();
  if (change < 0 && mark->depth > 0 && --mark->depth == 0)
    mark->closed_ns += now_ns() - mark->open_since_ns.exchange(0);
}

// `cell` is laid out as protocol::Cells says.
MEMWHY_HOOK void memwhy_cell(const char* cell, unsigned size) {
  if (t_thread.in_probe) return;
  const InProbe in_probe;
  protocol::Tables* tables = current_tables();
  if (tables == nullptr) return;
  const Locked locked(g_image.marking, tables->header);
  const size_t used = tables->cells.used;
  if (!locked || used + size > sizeof tables->cells.text) return;
  std::memcpy(tables->cells.text + used, cell, size);
  tables->cells.used += size;
}

}  // namespace memwhy::probe
