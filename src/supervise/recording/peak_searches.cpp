#include "supervise/recording/peak_searches.h"

#include <algorithm>

#include "trace/log.h"

namespace memwhy {
namespace {

constexpr Seconds kPatience = 2.2;  // A probe waits for 3 s.

// A job may try larger and larger batches until one fails, or be refused in every step.
constexpr Seconds kFirstPauses = 5;
constexpr double kShareOfPauses = 0.005;

}  // namespace

void PeakSearches::after_reading() {
  recorder_.allow_pauses(paused_ < kFirstPauses + kShareOfPauses * recorder_.clock().now());
  if (recorder_.is_searching_for_peak()) return;
  if (const auto order = policy_.next(recorder_.evidence())) recorder_.start_search(*order);
}

void PeakSearches::search_stopped(ProcessId process) {
  const auto order = policy_.for_stopped(recorder_.evidence(), process);
  if (!order) return;
  recorder_.finish_search_for_peak(0);
  recorder_.start_search(*order);
  recorder_.finish_search_for_peak(kPatience);
}

// Where every rank is refused at once, the first stands for all.
void PeakSearches::serve_refusals() {
  const std::vector<ProcessId> waiting = recorder_.paused();
  if (waiting.empty()) return;
  const Seconds start = recorder_.clock().now();
  recorder_.take_reading();
  search_stopped(waiting.front());
  paused_ += recorder_.clock().now() - start;
  trace::log("process {} was refused memory, and waited for {}", waiting.front(),
             duration_text(recorder_.clock().now() - start));
  after_reading();
  for (const ProcessId process : waiting) {
    if (ProbeLink* link = recorder_.link_to(process)) link->high_water().resume();
  }
}

void PeakSearches::take_last_look() {
  recorder_.take_reading();
  const std::vector<Account>& accounts = recorder_.evidence().periods.back().accounts;
  if (accounts.empty()) return;
  search_stopped(std::ranges::max(accounts, {}, [](const Account& one) {
                   return one.ledger.total();
                 }).process);
}

}  // namespace memwhy
