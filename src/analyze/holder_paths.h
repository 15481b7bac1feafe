// Reads a search's paths: which object holds each block, and what a person would call it.
#pragma once

#include <cstdint>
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

class Paths {
 public:
  // `earlier` is a previous search of the same process, if any. It shows which containers grow.
  Paths(const Search& search, const Paths* earlier);

  const Search& search;

  // From the root.
  [[nodiscard]] std::vector<uint32_t> path_to(uint32_t hop) const;

  // The hop at which paths like this target's fan out. The target must have been reached.
  [[nodiscard]] uint32_t holder_of(const Target& target) const;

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
    int targets = 0;
    int children = 0;
    std::optional<double> growth;
    std::optional<Bytes> gain;
  };

  void compare_with(const Paths& earlier);
  [[nodiscard]] std::string spell(const Hop& hop) const;
  [[nodiscard]] bool descends(uint32_t hop, uint32_t next) const;

  std::vector<Facts> facts_;
};

}  // namespace memwhy
