#include "model/thinning.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace memwhy {
namespace {

std::vector<Account> merge_accounts(const Period& first, const Period& second) {
  const bool first_is_higher = ledger_of(first).total() >= ledger_of(second).total();
  std::map<ProcessId, Account> merged;
  for (const Account& account : (first_is_higher ? first : second).accounts) {
    merged[account.process] = account;
  }
  // A process that is absent from the higher reading is dropped, or short-lived ones would pile up.
  for (const Account& other : (first_is_higher ? second : first).accounts) {
    const auto found = merged.find(other.process);
    if (found == merged.end()) continue;
    Account& account = found->second;
    for (size_t part = 0; part < kPartNames.size(); ++part) {
      account.lowest.parts[part] = std::min(account.lowest.parts[part], other.lowest.parts[part]);
    }
    account.threads = std::min(account.threads, other.threads);
    account.descriptors = std::min(account.descriptors, other.descriptors);
    account.work = std::max(account.work, other.work);
    account.asleep = std::max(account.asleep, other.asleep);
  }
  std::vector<Account> accounts;
  accounts.reserve(merged.size());
  for (const auto& [process, account] : merged) accounts.push_back(account);
  return accounts;
}

std::vector<Usage> merge_usage(const std::vector<Usage>& first, const std::vector<Usage>& second) {
  std::vector<Usage> merged;
  auto earlier = first.begin();
  for (Usage later : second) {
    for (; earlier != first.end() && earlier->key() < later.key(); ++earlier)
      merged.push_back(*earlier);
    if (earlier != first.end() && earlier->key() == later.key()) {
      later.low = std::min(later.low, earlier->low);
      later.high = std::max(later.high, earlier->high);
      later.fresh = std::min(later.fresh + earlier->fresh, Bytes{1} << 46);
      ++earlier;
    }
    merged.push_back(later);
  }
  merged.insert(merged.end(), earlier, first.end());
  return merged;
}

// A block that was born in the first and freed in the second never outlived the merged period.
std::vector<Death> merge_deaths(const Period& first, const Period& second) {
  std::vector<Death> merged = first.deaths;
  std::ranges::copy_if(second.deaths, std::back_inserter(merged),
                       [&](const Death& death) { return death.born < first.id; });
  group_by_age(merged, first.id);
  return merged;
}

std::vector<DeviceAccount> merge_devices(const std::vector<DeviceAccount>& first,
                                         std::vector<DeviceAccount> second) {
  for (const DeviceAccount& earlier : first) {
    const auto later = std::ranges::find_if(second, [&](const DeviceAccount& account) {
      return account.process == earlier.process && account.device == earlier.device;
    });
    if (later == second.end()) {
      second.push_back(earlier);
      continue;
    }
    const Bytes reserved = std::max(earlier.reserved(), later->reserved());
    later->live = std::max(earlier.live, later->live);
    later->cached = reserved - later->live;
    later->other = std::min(earlier.other, later->other);
    later->lowest_live = std::min(earlier.lowest_live, later->lowest_live);
  }
  return second;
}

// The pair that is shortest for its age. Beyond an eighth of the run, age stops counting, so most
// of the run ends up evenly spaced.
void merge_one_pair(std::vector<Period>& periods) {
  const Seconds now = periods.back().end;
  const auto cost = [&](size_t at) {
    const Seconds begin = at == 0 ? 0 : periods[at - 1].end;
    return (periods[at + 1].end - begin) / std::min(now - begin, now / 8);
  };
  size_t best = 0;
  for (size_t at = 1; at + 1 < periods.size(); ++at) {
    if (cost(at) < cost(best)) best = at;
  }
  periods[best] = merge(periods[best], periods[best + 1]);
  periods.erase(periods.begin() + static_cast<ptrdiff_t>(best) + 1);
}

size_t rows_in(const std::vector<Period>& periods) {
  size_t rows = 0;
  for (const Period& period : periods)
    rows += period.usage.size() + period.deaths.size() + period.marks.size() +
            period.devices.size() + 3 * period.accounts.size();
  return rows;
}

// Drops the rows of blocks that came and went, and left their stack as it was.
void drop_ripples(std::vector<Period>& periods, Bytes height) {
  const auto key_of = [](const auto& row) { return uint64_t{row.process} << 40 ^ row.source(); };
  std::unordered_map<uint64_t, Bytes> levels;
  for (Period& period : periods) {
    std::vector<Usage> kept;
    std::unordered_set<uint64_t> dropped;
    for (const Usage& usage : period.usage) {
      const Bytes before = std::exchange(levels[key_of(usage)], usage.last);
      if (usage.last != before || usage.high - usage.low >= height) {
        kept.push_back(usage);
      } else {
        dropped.insert(key_of(usage));
      }
    }
    period.usage = std::move(kept);
    std::erase_if(period.deaths,
                  [&](const Death& death) { return dropped.contains(key_of(death)); });
  }
}

}  // namespace

Ledger ledger_of(const Period& period) {
  Ledger ledger;
  for (const Account& account : period.accounts) ledger += account.ledger;
  return ledger;
}

void group_by_age(std::vector<Death>& deaths, int64_t period) {
  const auto group_of = [period](const Death& death) {
    return std::tuple(death.process, death.source(),
                      std::bit_width(static_cast<uint64_t>(period - death.born)));
  };
  std::ranges::sort(deaths, {}, [](const Death& death) {
    return std::tuple(death.process, death.source(), death.born);
  });
  std::vector<Death> groups;
  for (const Death& death : deaths) {
    if (groups.empty() || group_of(groups.back()) != group_of(death)) {
      groups.push_back(death);
    } else {
      groups.back().bytes = std::min(groups.back().bytes + death.bytes, Bytes{1} << 46);
    }
  }
  deaths = std::move(groups);
}

Period merge(const Period& first, const Period& second) {
  return {first.id,
          second.end,
          merge_accounts(first, second),
          merge_usage(first.usage, second.usage),
          second.marks,
          merge_devices(first.devices, second.devices),
          merge_deaths(first, second)};
}

void thin(std::vector<Period>& periods) {
  while (periods.size() > kMostPeriods) merge_one_pair(periods);
  if (rows_in(periods) <= kMostRows) return;
  // Well under the bound, so that this is seldom needed.
  const auto fits = [&] { return rows_in(periods) <= kMostRows * 3 / 4; };
  for (Bytes height = kMiB; height <= 16 * kMiB && !fits(); height *= 4)
    drop_ripples(periods, height);
  while (periods.size() > kFewestPeriods && !fits()) merge_one_pair(periods);
  for (Bytes height = 16 * kMiB; height <= 1024 * kGiB && !fits(); height *= 4)
    drop_ripples(periods, height);
}

}  // namespace memwhy
