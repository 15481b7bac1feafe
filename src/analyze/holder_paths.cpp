#include "analyze/holder_paths.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

constexpr int kChainRepeats = 6;

std::string_view frame_attribute(const Hop& owner) {
  if (owner.type == "generator") return ".gi_frame";
  if (owner.type == "coroutine") return ".cr_frame";
  return owner.type == "async_generator" ? ".ag_frame" : "";
}

}  // namespace

bool is_a(const Hop& hop, std::string_view type) {
  return (' ' + hop.type + ' ').find(fmt::format(" {} ", type)) != std::string::npos;
}

std::string short_type(const Hop& hop) {
  const std::string own = hop.type.substr(0, hop.type.find(' '));
  return own.substr(own.rfind('.') + 1);
}

std::optional<std::string> why_incomplete(SearchOutcome outcome) {
  switch (outcome) {
    case SearchOutcome::kComplete: break;
    case SearchOutcome::kOutOfTime: return "the search ran out of time";
    case SearchOutcome::kOutOfMemory:
      return "too little memory was left under the limit for the search";
    case SearchOutcome::kFailed: return "the process ended or changed too much during the search";
    case SearchOutcome::kSwappedOut:
      return "some of its pages are in swap, and reading would bring them back";
    case SearchOutcome::kNoRuntime: return "it runs no Python or .NET that memwhy can read";
    case SearchOutcome::kNoAccess: return "memwhy was not allowed to read the process's memory";
  }
  return std::nullopt;
}

Paths::Paths(const Search& search, const Paths* earlier)
    : search(search), facts_(search.hops.size()) {
  for (size_t at = 0; at < facts_.size(); ++at) {
    const Hop& hop = search.hops[at];
    facts_[at].text = spell(hop);
    if (hop.parent)
      facts_[*hop.parent].children += static_cast<int>(std::min<int64_t>(hop.count, 1 << 16));
  }
  for (const Target& target : search.targets) {
    for (auto hop = target.hop; hop; hop = search.hops[*hop].parent) {
      facts_[*hop].weight += target.weight;
      ++facts_[*hop].targets;
      ++facts_[*hop].targets_by_stack[target.stack];
    }
    if (!target.hop || !target.other_hop) continue;
    const std::vector<uint32_t> own = path_to(*target.hop);
    for (auto hop = target.other_hop; hop && std::ranges::count(own, *hop) == 0;
         hop = search.hops[*hop].parent) {
      facts_[*hop].weight += target.weight;
      facts_[*hop].shared += target.weight;
      ++facts_[*hop].targets;
    }
  }
  if (earlier != nullptr) compare_with(*earlier);
}

// Many hops can read alike, as do the roots of many cycles.
std::map<std::string_view, Bytes> Paths::weights_by_text() const {
  std::map<std::string_view, Bytes> weights;
  for (size_t at = 0; at < facts_.size(); ++at) {
    const auto parent = search.hops[at].parent;
    if (!parent || text_of(*parent) != facts_[at].text)
      weights[facts_[at].text] += facts_[at].weight;
  }
  return weights;
}

void Paths::compare_with(const Paths& earlier) {
  std::map<std::string_view, int64_t> lengths;
  for (size_t at = 0; at < earlier.facts_.size(); ++at) {
    if (const auto length = earlier.search.hops[at].length)
      lengths.try_emplace(earlier.facts_[at].text, *length);
  }
  const auto weights = earlier.weights_by_text();
  auto own_weights = weights_by_text();
  const Seconds between = search.time - earlier.search.time;
  for (size_t at = 0; at < facts_.size(); ++at) {
    Facts& facts = facts_[at];
    if (const auto before = weights.find(facts.text); before != weights.end())
      facts.gain = own_weights[facts.text] - before->second;
    const auto length = search.hops[at].length;
    if (const auto before = lengths.find(facts.text);
        length && before != lengths.end() && between > 0)
      facts.growth = static_cast<double>(*length - before->second) / between;
  }
}

std::string Paths::spell(const Hop& hop) const {
  constexpr size_t kLongestText = 400;
  std::string before = hop.parent ? facts_[*hop.parent].text : "";
  if (before.size() > kLongestText) return before;
  const Hop* parent = hop.parent ? &search.hops[*hop.parent] : &hop;
  // Python cannot spell some references, as those inside a C iterator.
  if (parent->link == Link::kUnnamed && parent != &hop && !hop.label.empty())
    before += " -> " + short_type(*parent);
  switch (hop.link) {
    case Link::kModule:
      return hop.label == "__main__" || hop.label == "__mp_main__" ? "" : hop.label;
    case Link::kFrame: return hop.label + "(): ";
    case Link::kGarbage: return short_type(hop);
    case Link::kFinalizer: return "(finalizers)";
    case Link::kManaged: return fmt::format("({})", hop.label.empty() ? ".NET objects" : hop.label);
    case Link::kVariable:
      if (hop.label == "_PyRuntime") return "(the interpreter's own tables)";
      return hop.label.empty() ? fmt::format("(a variable of {})", hop.type) : hop.label;
    case Link::kStack: return "(a thread's native stack)";
    case Link::kIdle: return "(the idle part of a pool)";
    case Link::kOutside:
      return hop.label.empty() ? fmt::format("(a {} that native code holds)", short_type(hop))
                               : fmt::format("{}(): (an unnamed {})", hop.label, short_type(hop));
    case Link::kAttribute:
      // A variable that a closure shares is in a cell, which the source does not show.
      if (parent->link == Link::kLocal && parent->type == "cell") return before;
      return before.empty() ? hop.label : before + '.' + hop.label;
    case Link::kLocal:
      if (parent->link == Link::kFrame) return before + hop.label;
      return fmt::format("{}{}.f_locals['{}']", before, frame_attribute(*parent), hop.label);
    case Link::kIndex:
    case Link::kKey: return fmt::format("{}[{}]", before, hop.label.empty() ? "..." : hop.label);
    default: return before;
  }
}

std::vector<uint32_t> Paths::path_to(uint32_t hop) const {
  std::vector<uint32_t> path;
  for (std::optional at = hop; at; at = search.hops[*at].parent) path.push_back(*at);
  std::ranges::reverse(path);
  return path;
}

std::vector<std::string> Paths::patterns_of(uint32_t hop) const {
  std::vector<std::string> patterns;
  const std::string& text = text_of(hop);
  for (const uint32_t at : path_to(hop)) {
    const Hop& here = search.hops[at];
    const bool is_subscript = here.link == Link::kIndex || here.link == Link::kKey;
    if (is_subscript && here.parent && text.starts_with(text_of(at)))
      patterns.push_back(text_of(*here.parent) + "[...]" + text.substr(text_of(at).size()));
    if (!here.parent || search.hops[*here.parent].link != Link::kModule) continue;
    for (const Framework* framework : frameworks()) {
      if (auto family = framework->family_of(here.label)) patterns.push_back(std::move(*family));
    }
  }
  return patterns;
}

bool Paths::descends(uint32_t hop, uint32_t next, StackId stack) const {
  const Hop& here = search.hops[hop];
  const Hop& there = search.hops[next];
  if (there.link == Link::kNative || there.link == Link::kChain || here.link == Link::kFinalizer ||
      any_framework(&Framework::is_value, here))
    return false;
  if (here.link == Link::kModule || here.link == Link::kFrame) return true;

  const Facts& facts = facts_[hop];
  if (facts.growth.value_or(0) > 0 && facts_[next].growth.value_or(0) <= 0 && facts.children > 1)
    return false;
  const bool dominates = facts_[next].weight >= facts.weight * 7 / 10;
  const bool is_named =
      there.link == Link::kAttribute || there.link == Link::kLocal || there.label.starts_with('\'');
  if (is_named) return dominates || facts.children <= 8;
  // One item has all of this stack's blocks, and the others only what the search sought beside
  // them.
  constexpr int kManyTargets = 8;
  const auto own = facts_[next].targets_by_stack.find(stack);
  if (own != facts_[next].targets_by_stack.end() && own->second >= kManyTargets &&
      facts.targets_by_stack.contains(stack) && own->second == facts.targets_by_stack.at(stack))
    return true;
  // Too few samples to tell one item of a long container from all of them.
  if (facts.targets < 3 && here.length.value_or(0) >= 8) return false;
  // A few containers that all grow, in one that does not.
  return dominates || (facts.growth == 0.0 && here.length <= 4 && facts_[next].targets >= 3);
}

uint32_t Paths::holder_of(const Target& target) const {
  const std::vector<uint32_t> path = path_to(target.hop.value_or(0));
  return search.hops[path.front()].link == Link::kGarbage ? path.back()
                                                          : path[fan_out_on(path, 0, target.stack)];
}

std::string Paths::other_holder_of(const Target& target) const {
  const std::vector<uint32_t> own = path_to(target.hop.value_or(0));
  const std::vector<uint32_t> other = path_to(target.other_hop.value_or(0));
  const auto common = static_cast<size_t>(std::ranges::mismatch(other, own).in1 - other.begin());
  return text_of(other[fan_out_on(other, std::min(common, other.size() - 1), target.stack)]);
}

// A linked list is held by whatever has its head.
size_t Paths::length_before_chain(const std::vector<uint32_t>& path) const {
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, std::pair<size_t, int>>
      repeats;
  size_t length = path.size();
  for (size_t at = 1; at < path.size(); ++at) {
    const Hop& hop = search.hops[path[at]];
    auto& [first, count] =
        repeats.try_emplace({search.hops[path[at - 1]].type, hop.label, hop.type}, at, 0)
            .first->second;
    if (++count == kChainRepeats) length = std::min(length, first);
  }
  return length;
}

size_t Paths::fan_out_on(const std::vector<uint32_t>& path, size_t first, StackId stack) const {
  const size_t length = length_before_chain(path);
  size_t at = first;
  while (at + 1 < length && descends(path[at], path[at + 1], stack)) ++at;
  return at;
}

}  // namespace memwhy
