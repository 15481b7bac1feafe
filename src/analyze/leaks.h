// Joins growing lines to their holders. One leak is one finding, however many lines it has.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analyze/culprit.h"
#include "analyze/history.h"
#include "analyze/holder.h"
#include "analyze/identity.h"
#include "analyze/suspects.h"

namespace memwhy {

enum class Reach : uint8_t {
  kHeld,
  kUnreached,  // A completed search found nothing that refers to the blocks.
  kScattered,  // Many objects hold a few each.
  kCutShort,
  kNotSearched,
};

struct Leak {
  const Evidence* evidence = nullptr;
  Suspect suspect;  // The largest of its lines, with the shares of all.
  Bytes bytes = 0;
  double per_second = 0;
  std::set<ProcessId> processes;
  bool passes = false;  // It ends with its short-lived process.
  Reach reach = Reach::kNotSearched;
  bool is_partly_reached = false;  // Many blocks have a holder that was taken for a bystander.
  bool is_being_made = false;      // A buffer that the call which allocated it is still filling.
  double share_unreached = 0;      // Of its line's bytes, if a search looked everywhere.
  std::optional<Holder> holder;
  Conditions holder_conditions;
  const Search* search = nullptr;  // The one that says most of it.
  std::optional<Culprit> culprit;
  std::optional<Bytes> size_when_full;  // If its holder has a capacity.

  [[nodiscard]] const Process& process() const { return evidence->processes[suspect.process]; }
  [[nodiscard]] bool is_on_device() const { return suspect.largest().device != kHost; }
  // The search sought the blocks in its pool, and not mere slices of that.
  [[nodiscard]] bool is_in_divided_pool() const {
    return search != nullptr && search->has_divided(suspect.largest().stack);
  }
  // The job did not choose it, and would have to grow several times over to reach it.
  [[nodiscard]] bool has_far_bound_of_library() const {
    return culprit && size_when_full > std::max(4 * bytes, kGiB);
  }
  // It must stop, and will do so below the limit.
  [[nodiscard]] bool fits() const {
    const std::optional<Bytes> bound = suspect.fills_up_to ? suspect.fills_up_to : size_when_full;
    return bound && !has_far_bound_of_library() &&
           (evidence->run.memory_limit == 0 || *bound < evidence->run.memory_limit);
  }
  [[nodiscard]] bool is_rooted_in(Link link) const { return holder && holder->root().link == link; }

  // The share of its bytes that were allocated under such a frame.
  [[nodiscard]] double share_under(const std::function<bool(const Frame&)>& matches) const;
};

class Leaks {
 public:
  Leaks(const History& history, Dismissals& dismissed);
  Leaks(const Leaks&) = delete;
  Leaks& operator=(const Leaks&) = delete;

  [[nodiscard]] const std::vector<Leak>& all() const { return leaks_; }

 private:
  [[nodiscard]] std::optional<Bytes> size_when_full(const Leak& leak) const;
  [[nodiscard]] bool is_being_made(const Suspect& suspect) const;
  [[nodiscard]] Identity identify(const Leak& leak) const;
  [[nodiscard]] bool can_merge(const Leak& kept, const Leak& other) const;

  const History& history_;
  std::deque<Paths> searches_;
  std::deque<Paths> peak_searches_;
  std::vector<Leak> leaks_;
};

}  // namespace memwhy
