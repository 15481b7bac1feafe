#include "model/invariants.h"

#include <algorithm>

#include "trace/assertion.h"

namespace memwhy {

void assert_fits(const Evidence& evidence, const Moment& moment) {
  MEMWHY_ASSERT(moment.end >= evidence.duration());
  MEMWHY_ASSERT(evidence.moments.empty() || moment.id > evidence.moments.back().id);
  const Account* previous = nullptr;
  for (const Account& account : moment.accounts) {
    MEMWHY_ASSERT(account.process < evidence.processes.size());
    MEMWHY_ASSERT(previous == nullptr || previous->process < account.process);
    MEMWHY_ASSERT(std::ranges::min(account.ledger.parts) >= 0);
    previous = &account;
  }
  for (const Usage& usage : moment.usage) {
    MEMWHY_ASSERT(usage.process < evidence.processes.size());
    MEMWHY_ASSERT(usage.stack < evidence.stacks.size());
  }
}

void assert_fits(const Evidence& evidence, const Search& search) {
  MEMWHY_ASSERT(search.process < evidence.processes.size());
  for (const Target& target : search.targets) {
    MEMWHY_ASSERT(target.stack < evidence.stacks.size());
    MEMWHY_ASSERT(!target.step || *target.step < search.steps.size());
  }
}

}  // namespace memwhy
