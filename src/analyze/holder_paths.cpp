#include "analyze/holder_paths.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

constexpr int kChainRepeats = 6;

std::string_view frame_attribute(const Step& owner) {
  if (owner.type == "generator") return ".gi_frame";
  if (owner.type == "coroutine") return ".cr_frame";
  return owner.type == "async_generator" ? ".ag_frame" : "";
}

}  // namespace

bool is_a(const Step& step, std::string_view type) {
  return (' ' + step.type + ' ').find(fmt::format(" {} ", type)) != std::string::npos;
}

std::string short_type(const Step& step) {
  const std::string own = step.type.substr(0, step.type.find(' '));
  return own.substr(own.rfind('.') + 1);
}

Paths::Paths(const Search& search, const Paths* earlier)
    : search(search), facts_(search.steps.size()) {
  for (size_t at = 0; at < facts_.size(); ++at) {
    const Step& step = search.steps[at];
    facts_[at].text = spell(step);
    if (step.parent) ++facts_[*step.parent].children;
  }
  for (const Target& target : search.targets) {
    for (auto step = target.step; step; step = search.steps[*step].parent) {
      facts_[*step].weight += target.weight;
      ++facts_[*step].targets;
    }
  }
  if (earlier != nullptr) compare_with(*earlier);
}

void Paths::compare_with(const Paths& earlier) {
  std::map<std::string_view, int64_t> lengths;
  std::map<std::string_view, Bytes> weights;
  for (size_t at = 0; at < earlier.facts_.size(); ++at) {
    const Facts& facts = earlier.facts_[at];
    weights.try_emplace(facts.text, facts.weight);
    if (const auto length = earlier.search.steps[at].length)
      lengths.try_emplace(facts.text, *length);
  }
  const Seconds between = search.time - earlier.search.time;
  for (size_t at = 0; at < facts_.size(); ++at) {
    Facts& facts = facts_[at];
    if (const auto before = weights.find(facts.text); before != weights.end())
      facts.gain = facts.weight - before->second;
    const auto length = search.steps[at].length;
    if (const auto before = lengths.find(facts.text);
        length && before != lengths.end() && between > 0)
      facts.growth = static_cast<double>(*length - before->second) / between;
  }
}

std::string Paths::spell(const Step& step) const {
  constexpr size_t kLongestText = 400;
  std::string before = step.parent ? facts_[*step.parent].text : "";
  if (before.size() > kLongestText) return before;
  const Step* parent = step.parent ? &search.steps[*step.parent] : &step;
  // Python cannot spell some references, as those inside a C iterator.
  if (parent->link == Link::kUnnamed && parent != &step && !step.label.empty())
    before += " -> " + short_type(*parent);
  switch (step.link) {
    case Link::kModule:
      return step.label == "__main__" || step.label == "__mp_main__" ? "" : step.label;
    case Link::kFrame: return step.label + "(): ";
    case Link::kGarbage: return short_type(step);
    case Link::kFinalizer: return "(finalizers)";
    case Link::kManaged: return "(.NET objects)";
    case Link::kOutside:
      return step.label.empty()
                 ? fmt::format("(a {} that native code holds)", short_type(step))
                 : fmt::format("{}(): (an unnamed {})", step.label, short_type(step));
    case Link::kAttribute:
      // A variable that a closure shares is in a cell, which the source does not show.
      if (parent->link == Link::kLocal && parent->type == "cell") return before;
      return before.empty() ? step.label : before + '.' + step.label;
    case Link::kLocal:
      if (parent->link == Link::kFrame) return before + step.label;
      return fmt::format("{}{}.f_locals['{}']", before, frame_attribute(*parent), step.label);
    case Link::kIndex:
    case Link::kKey: return fmt::format("{}[{}]", before, step.label.empty() ? "..." : step.label);
    default: return before;
  }
}

std::vector<uint32_t> Paths::path_to(uint32_t step) const {
  std::vector<uint32_t> path;
  for (std::optional at = step; at; at = search.steps[*at].parent) path.push_back(*at);
  std::ranges::reverse(path);
  return path;
}

std::vector<std::string> Paths::patterns_of(uint32_t step) const {
  std::vector<std::string> patterns;
  const std::string& text = text_of(step);
  for (const uint32_t at : path_to(step)) {
    const Step& here = search.steps[at];
    const bool is_subscript = here.link == Link::kIndex || here.link == Link::kKey;
    if (is_subscript && here.parent && text.starts_with(text_of(at)))
      patterns.push_back(text_of(*here.parent) + "[...]" + text.substr(text_of(at).size()));
  }
  return patterns;
}

bool Paths::descends(uint32_t step, uint32_t next) const {
  const Step& here = search.steps[step];
  const Step& there = search.steps[next];
  if (there.link == Link::kNative || there.link == Link::kChain ||
      any_framework(&Framework::is_value, here))
    return false;
  if (here.link == Link::kModule || here.link == Link::kFrame) return true;

  const Facts& facts = facts_[step];
  if (facts.growth.value_or(0) > 0 && facts_[next].growth.value_or(0) <= 0 && facts.children > 1)
    return false;
  const bool dominates = facts_[next].weight >= facts.weight * 7 / 10;
  const bool is_named =
      there.link == Link::kAttribute || there.link == Link::kLocal || there.label.starts_with('\'');
  if (is_named) return dominates || facts.children <= 8;
  // Too few samples to tell one item of a long container from all of them.
  if (facts.targets < 3 && here.length.value_or(0) >= 8) return false;
  // A few containers that all grow, in one that does not.
  return dominates || (facts.growth == 0.0 && here.length <= 4 && facts_[next].targets >= 3);
}

uint32_t Paths::holder_of(const Target& target) const {
  std::vector<uint32_t> path = path_to(target.step.value_or(0));
  if (search.steps[path.front()].link == Link::kGarbage) return path.back();

  // A linked list is held by whatever has its head.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, std::pair<size_t, int>>
      repeats;
  size_t length = path.size();
  for (size_t at = 1; at < path.size(); ++at) {
    const Step& step = search.steps[path[at]];
    auto& [first, count] =
        repeats.try_emplace({search.steps[path[at - 1]].type, step.label, step.type}, at, 0)
            .first->second;
    if (++count == kChainRepeats) length = std::min(length, first);
  }
  size_t at = 0;
  while (at + 1 < length && descends(path[at], path[at + 1])) ++at;
  return path[at];
}

}  // namespace memwhy
