#include "output/processes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "analyze/frameworks/framework.h"
#include "output/sentences.h"

namespace memwhy {
namespace {

constexpr size_t kMostListed = 4;
constexpr size_t kMostLines = 8;

using ByRank = std::map<int, Bytes>;

bool is_loader_worker(const Process& process) {
  return any_framework(&Framework::is_loader_worker, process);
}

// "rank 1", "ranks 0-3, 6"
std::string ranks_text(const std::set<int>& ranks) {
  std::vector<std::string> runs;
  for (auto at = ranks.begin(); at != ranks.end();) {
    const int first = *at;
    int last = first;
    while (++at != ranks.end() && *at - 1 == last) last = *at;
    runs.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return fmt::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", fmt::join(runs, ", "));
}

struct Outlier {
  int rank;
  Bytes bytes;
  Bytes usual;
};

// The furthest from the median, if by more than `share` of it. Of two, it is the larger.
std::optional<Outlier> outlier_of(const ByRank& sizes, double share, Bytes least) {
  if (sizes.size() < 2) return std::nullopt;
  std::vector<Bytes> sorted;
  for (const auto& [rank, bytes] : sizes) sorted.push_back(bytes);
  std::ranges::sort(sorted);
  const Bytes usual = sorted[(sorted.size() - 1) / 2];
  const auto distance = [usual](const auto& entry) { return std::abs(entry.second - usual); };
  const auto furthest = std::ranges::max_element(sizes, {}, distance);
  if (distance(*furthest) < std::max(least, static_cast<Bytes>(share * static_cast<double>(usual))))
    return std::nullopt;
  return Outlier{furthest->first, furthest->second, usual};
}

std::optional<Outlier> odd_peak(const Diagnosis& diagnosis) {
  return outlier_of(diagnosis.rank_peaks, 0.25, 64 * kMiB);
}

std::string among_ranks(const ByRank& sizes, size_t all) {
  std::set<int> ranks;
  for (const auto& [rank, bytes] : sizes) ranks.insert(rank);
  if (ranks.size() < all) return fmt::format("{} only, of {}", ranks_text(ranks), all);
  std::string text = all == 2 ? "both ranks" : fmt::format("all {} ranks", all);
  if (const auto odd = outlier_of(sizes, 0.6, kMaterial)) {
    text += fmt::format("; rank {} has {}, against about {}", odd->rank, size_text(odd->bytes),
                        size_text(odd->usual));
  }
  return text;
}

std::vector<std::string> at_most(std::vector<std::string> lines, std::string_view what) {
  if (lines.size() <= kMostLines) return lines;
  lines[kMostLines - 1] =
      fmt::format("{} more {} in `memwhy report --json`.", lines.size() - kMostLines + 1, what);
  lines.resize(kMostLines);
  return lines;
}

}  // namespace

std::string name_of(const Process& process) {
  const std::string rank = process.rank ? fmt::format("rank {}", *process.rank) : "";
  if (is_loader_worker(process)) return "loader worker" + (process.rank ? " of " + rank : "");
  return process.rank && !any_framework(&Framework::named, process) ? rank : process.name;
}

std::string devices_of(const Finding& finding) {
  if (finding.devices.empty()) return "";
  if (finding.devices.size() > 1) return fmt::format(" on {} GPUs", finding.devices.size());
  return " on " + device_name(*finding.devices.begin());
}

std::string members_of(const Finding& finding, const Diagnosis& diagnosis) {
  ByRank sizes;
  std::set<std::string> hosts;
  std::set<std::pair<std::string, std::string>> named;
  bool are_ranks = diagnosis.rank_peaks.size() > 1;
  bool are_workers = true;
  for (const auto& [host, process, device, bytes] : finding.members) {
    if (process.rank) sizes[*process.rank] += bytes;
    are_ranks &= process.rank.has_value();
    are_workers &= is_loader_worker(process);
    hosts.insert(host);
    named.emplace(fmt::format("{} (pid {})", name_of(process), process.pid), host);
  }
  if (named.empty()) return "";
  const std::string where =
      !diagnosis.nodes.empty() && hosts.size() == 1 ? ", on " + *hosts.begin() : "";
  if (are_ranks) {
    const bool is_all = sizes.size() == diagnosis.rank_peaks.size();
    return (are_workers ? "loader workers of " : "") +
           among_ranks(sizes, diagnosis.rank_peaks.size()) + (is_all ? "" : where);
  }
  if (named.size() > kMostListed)
    return fmt::format("{} {}{}", named.size(), are_workers ? "loader workers" : "processes",
                       where);
  std::vector<std::string> names;
  names.reserve(named.size());
  for (const auto& [name, host] : named)
    names.push_back(hosts.size() > 1 ? fmt::format("{} on {}", name, host) : name);
  return fmt::format("{}{}", fmt::join(names, ", "), where);
}

std::optional<int> odd_rank(const Diagnosis& diagnosis) {
  const auto odd = odd_peak(diagnosis);
  return odd ? std::optional(odd->rank) : std::nullopt;
}

std::vector<std::string> rank_remarks(const Diagnosis& diagnosis) {
  const auto odd = odd_peak(diagnosis);
  if (!odd) return {};
  return {fmt::format("Rank {} differs from the rest: it peaks at {}, against about {}.", odd->rank,
                      size_text(odd->bytes), size_text(odd->usual))};
}

std::vector<std::string> device_lines(const Diagnosis& diagnosis) {
  std::vector<std::string> lines;
  for (const auto& [member, top, time_to_full, peak] : diagnosis.devices) {
    const std::string owner =
        diagnosis.processes > 1
            ? fmt::format(", {} (pid {})", name_of(member.process), member.process.pid)
            : "";
    const std::string parts =
        top.reserved() == 0 ? ""
                            : fmt::format(": live {}, cached {}, other {}", size_text(top.live),
                                          size_text(top.cached), size_text(top.other));
    lines.push_back(fmt::format("{}{}: {}{} at most{}.", device_name(member.device), owner,
                                size_text(top.total()),
                                top.capacity > 0 ? " of " + size_text(top.capacity) : "", parts));
  }
  return at_most(lines, "devices");
}

std::vector<std::string> node_lines(const Diagnosis& diagnosis) {
  std::vector<Node> nodes = diagnosis.nodes;
  std::ranges::stable_sort(nodes, {}, &Node::verdict);
  std::vector<std::string> lines;
  for (const Node& node : nodes) {
    const std::optional<Exit>& exit = node.run.exit;
    const std::string ending = exit && exit->out_of_memory ? "; it ran out of memory"
                               : node.run.from_outside || (exit && exit->code == 0)
                                   ? ""
                                   : "; it " + exit_of(exit);
    lines.push_back(fmt::format("{} ({}{}): {}{}, {} at most{}.", node.recording, node.run.host,
                                node.ranks.empty() ? "" : ", " + ranks_text(node.ranks),
                                name_of(node.verdict),
                                node.per_second > 0 ? " by " + rate_text(node.per_second) : "",
                                size_text(node.peak), ending));
  }
  return at_most(lines, "recordings");
}

}  // namespace memwhy
