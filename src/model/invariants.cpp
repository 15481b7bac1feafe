#include "model/invariants.h"

#include <algorithm>

#include "trace/assertion.h"

namespace memwhy {

void assert_fits(const Evidence& evidence, const Period& period) {
  MEMWHY_ASSERT(period.end >= evidence.duration());
  MEMWHY_ASSERT(evidence.periods.empty() || period.id > evidence.periods.back().id);
  const Account* previous = nullptr;
  for (const Account& account : period.accounts) {
    MEMWHY_ASSERT(account.process < evidence.processes.size());
    MEMWHY_ASSERT(previous == nullptr || previous->process < account.process);
    MEMWHY_ASSERT(std::ranges::min(account.ledger.parts) >= 0);
    previous = &account;
  }
  for (const Usage& usage : period.usage) {
    MEMWHY_ASSERT(usage.process < evidence.processes.size());
    MEMWHY_ASSERT(usage.stack < evidence.stacks.size());
  }
  for (const Death& death : period.deaths) {
    MEMWHY_ASSERT(death.process < evidence.processes.size());
    MEMWHY_ASSERT(death.stack < evidence.stacks.size());
    MEMWHY_ASSERT(0 <= death.born && death.born < period.id);
  }
}

void assert_fits(const Evidence& evidence, const Search& search) {
  MEMWHY_ASSERT(search.process < evidence.processes.size());
  for (const Module& module : search.modules)
    MEMWHY_ASSERT(!module.hop || *module.hop < search.hops.size());
  for (const Target& target : search.targets) {
    MEMWHY_ASSERT(target.stack < evidence.stacks.size());
    MEMWHY_ASSERT(!target.hop || *target.hop < search.hops.size());
    MEMWHY_ASSERT(!target.other_hop || *target.other_hop < search.hops.size());
  }
}

}  // namespace memwhy
