// An object at which the paths to some sampled blocks fan out.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analyze/holder_paths.h"

namespace memwhy {

inline constexpr size_t kFewTargets = 3;

struct Holder {
  const Paths* paths;
  uint32_t hop;  // One of them, if the text stands for several.
  std::string text;
  std::vector<const Target*> targets;
  // It stands for many globals of a package, and its text lists their modules.
  bool is_many = false;

  [[nodiscard]] const Hop& object() const { return paths->search.hops[hop]; }
  [[nodiscard]] const Hop& root() const { return paths->search.hops[paths->path_to(hop).front()]; }

  // Paths that read alike can begin at different objects, as in many calls of one function.
  [[nodiscard]] size_t count_roots() const;

  [[nodiscard]] bool is_by_native_words() const;
  // A stale word in some library's object can point into a large block by chance.
  [[nodiscard]] bool is_doubtful() const {
    return targets.size() < kFewTargets && is_by_native_words();
  }

  // The share of its bytes that dropping it would free.
  [[nodiscard]] double share_retained() const;
  // What else holds most of its bytes, if anything does.
  [[nodiscard]] std::optional<std::string> sharer() const;

  // The most items that it will take: its own bound, or that of the queue or cache that it is in.
  [[nodiscard]] std::optional<int64_t> capacity() const;

  // A few of its keys, where they are plain numbers or shapes.
  [[nodiscard]] std::vector<std::string> keys() const;

  // The share of its bytes whose path, from the root to the block, has such a hop.
  [[nodiscard]] double share_through(const std::function<bool(const Hop&)>& matches) const;
};

// An array or a tensor keeps it, and shows a third of it or less.
inline bool is_behind_small_view(const Target& target) {
  return target.viewed > 0 && target.viewed <= target.size / 3;
}

Bytes weight_of(const std::vector<const Target*>& targets);

// 0 if the whole is.
double share(Bytes part, Bytes whole);

}  // namespace memwhy
