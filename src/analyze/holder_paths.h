// Reads a search's paths: which object holds each block, and what a person would call it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

// Whether a hop's type or one of its bases, or one of its C++ classes, has this in its name.
inline bool mentions(const Hop& hop, std::string_view part) {
  return hop.type.find(part) != std::string::npos;
}

// Whether the type is this one or extends it. The name is given in full, with its module.
bool is_a(const Hop& hop, std::string_view type);

// "Batch" for "__main__.Batch base.Record".
std::string short_type(const Hop& hop);

inline bool is_dominated_at(const Target& target, size_t depth) {
  return (target.dominators >> std::min<size_t>(depth, 63) & 1) != 0;
}

// It follows "as": "too little memory was left for the search". Empty for a complete one.
std::optional<std::string> why_incomplete(SearchOutcome outcome);

class Paths {
 public:
  // `earlier` is a previous search of the same process, if any. It shows which containers grow.
  Paths(const Search& search, const Paths* earlier);

  const Search& search;

  // From the root.
  [[nodiscard]] std::vector<uint32_t> path_to(uint32_t hop) const;

  // The hop at which paths like this target's fan out. The target must have been reached.
  [[nodiscard]] uint32_t holder_of(const Target& target) const;
  // The text of the same on its second path, which it must have.
  [[nodiscard]] std::string other_holder_of(const Target& target) const;
  // How many of a path's hops come before the links of a linked list.
  [[nodiscard]] size_t length_before_chain(const std::vector<uint32_t>& path) const;

  // Of the targets whose own path passes it.
  [[nodiscard]] Bytes weight_of(uint32_t hop) const {
    return facts_[hop].weight - facts_[hop].shared;
  }

  // As Python would have it: `trainer.metrics[0].predictions`, `main(): outputs`.
  [[nodiscard]] const std::string& text_of(uint32_t hop) const { return facts_[hop].text; }

  // Its text with one subscript left open, for each subscript: `trainer.metrics[...].predictions`.
  [[nodiscard]] std::vector<std::string> patterns_of(uint32_t hop) const;

  // Items a second since the earlier search, if that saw the same container.
  [[nodiscard]] std::optional<double> growth_of(uint32_t hop) const { return facts_[hop].growth; }

  // How much more of the sought memory is behind it than in the earlier search, if that saw it.
  [[nodiscard]] std::optional<Bytes> gain_of(uint32_t hop) const { return facts_[hop].gain; }

 private:
  struct Facts {
    std::string text;
    Bytes weight = 0;
    Bytes shared = 0;  // The part of that which it has by second paths.
    int targets = 0;
    std::map<StackId, int> targets_by_stack;
    int children = 0;
    std::optional<double> growth;
    std::optional<Bytes> gain;
  };

  [[nodiscard]] std::map<std::string_view, Bytes> weights_by_text() const;
  void compare_with(const Paths& earlier);
  [[nodiscard]] std::string spell(const Hop& hop) const;
  [[nodiscard]] size_t fan_out_on(const std::vector<uint32_t>& path, size_t first,
                                  StackId stack) const;
  [[nodiscard]] bool descends(uint32_t hop, uint32_t next, StackId stack) const;

  std::vector<Facts> facts_;
};

}  // namespace memwhy
