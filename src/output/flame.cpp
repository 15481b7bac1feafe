#include "output/flame.h"

#include <algorithm>
#include <tuple>

namespace memwhy {

std::vector<FlameNode> flame_graph(const Evidence& evidence, const StackSizes& sizes) {
  constexpr size_t kMostNodes = 3000;
  std::vector<Bytes> totals(evidence.stacks.size());
  for (const auto& [stack, bytes] : sizes) totals[stack] += bytes;
  for (size_t id = totals.size(); id-- > 1;) totals[evidence.stacks[id].caller] += totals[id];

  // Two calls from one function, or one line, are one box.
  std::vector<FlameNode> all{{.bytes = totals[0]}};
  std::vector<size_t> node_of(totals.size());
  std::map<std::tuple<size_t, std::string_view, std::string_view, int>, size_t> known;
  for (size_t id = 1; id < totals.size(); ++id) {
    if (totals[id] == 0) continue;
    const Frame& frame = evidence.frames[evidence.stacks[id].frame];
    const size_t caller = node_of[evidence.stacks[id].caller];
    const auto [entry, added] =
        known.try_emplace({caller, frame.function, frame.file, frame.line}, all.size());
    if (added) all.push_back({caller, &frame});
    all[node_of[id] = entry->second].bytes += totals[id];
  }

  // The largest. Of equals the caller goes first, so none is kept without it.
  std::vector<size_t> order(all.size());
  for (size_t at = 0; at < order.size(); ++at) order[at] = at;
  std::ranges::stable_sort(order, std::greater(), [&](size_t at) { return all[at].bytes; });
  order.resize(std::min(order.size(), kMostNodes));
  std::vector<FlameNode> kept;
  std::vector<size_t> place(all.size());
  for (const size_t at : order) {
    place[at] = kept.size();
    kept.push_back({place[all[at].caller], all[at].frame, all[at].bytes});
  }
  return kept;
}

}  // namespace memwhy
