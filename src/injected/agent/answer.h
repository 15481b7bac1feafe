// Writes the path to each target into the shared tables.
#pragma once

#include <cstdint>

#include "common/protocol/search.h"
#include "injected/agent/roots.h"
#include "injected/agent/unreached.h"
#include "injected/agent/walk.h"

namespace memwhy::agent {

class Answer {
 public:
  Answer(Python& python, const Walk& walk, const Roots& roots, Unreached& unreached, Budget& budget,
         protocol::SearchResult& result);

  // False if there was no time for all of them.
  bool write(const Targets& targets);

 private:
  uint32_t hop_for(uint32_t node);
  uint32_t write_hop(uint32_t node);
  uint32_t write_root(const Node& node);
  uint32_t write_native(const Node& node, uint32_t parent);
  uint32_t write_cycle(Object garbage);
  [[nodiscard]] bool holds_attributes(uint32_t node) const;
  void describe(Object object, protocol::Hop& hop);
  uint32_t append(const protocol::Hop& hop);

  Python& python_;
  const Array<Node>& nodes_;
  const Array<Trail>& trails_;
  const Roots& roots_;
  Unreached& unreached_;
  protocol::SearchResult& result_;
  Array<uint32_t> hops_;  // By node, plus one.
  uint8_t children_[protocol::kMaxSearchHops] = {};
};

}  // namespace memwhy::agent
