#include "injected/agent/answer.h"

#include <algorithm>

#include "injected/agent/frames.h"
#include "injected/agent/names.h"
#include "injected/agent/sandbox.h"

namespace memwhy::agent {
namespace {

using protocol::Hop;
using protocol::kNoHop;
using protocol::kNoLength;
using protocol::Link;

constexpr uint8_t kKeysQuoted = 3;

}  // namespace

Answer::Answer(Python& python, const Walk& walk, const Roots& roots, Unreached& unreached,
               Budget& budget, protocol::SearchResult& result)
    : python_(python),
      nodes_(walk.nodes()),
      trails_(walk.trails()),
      roots_(roots),
      unreached_(unreached),
      result_(result),
      hops_(budget) {
  // Only the pages of nodes on a path are ever touched.
  budget.allow_more(2 * sizeof(uint32_t) * (nodes_.size() + 4096));
  hops_.resize(nodes_.size());
}

bool Answer::write(const Targets& targets) {
  if (hops_.size() != nodes_.size()) return false;
  for (const Targets::Target& target : targets.all()) {
    uint32_t hop = kNoHop;
    if (target.node != kNoNode) attempt([&] { hop = hop_for(target.node); });
    if (alarm_has_rung()) return false;
    // One that was reached but has no path must not pass for one that nothing reaches.
    if (target.node != kNoNode && hop == kNoHop) continue;
    result_.targets[result_.target_count++] = {target.stack, hop, target.end - target.begin,
                                               target.weight, target.viewed};
  }
  return true;
}

uint32_t Answer::hop_for(uint32_t node) {
  if (hops_[node] == 0) hops_[node] = write_hop(node) + 1;
  return hops_[node] - 1;
}

bool Answer::holds_attributes(uint32_t node) const {
  const Node& dict = nodes_[node];
  if (dict.role != Node::kObject) return dict.role == Node::kModule;
  const Node& owner = nodes_[dict.parent];
  return owner.role != Node::kFrame && owner.role != Node::kNative &&
         is_attribute_dict(python_, owner.address, dict.address);
}

uint32_t Answer::write_hop(uint32_t node) {
  const Node& child = nodes_[node];
  if (child.parent == kNoNode) return write_root(child);
  const uint32_t parent_hop = hop_for(child.parent);
  uint32_t root = node;
  while (nodes_[root].parent != kNoNode) root = nodes_[root].parent;
  // For garbage, the cycle is the holder. Where in it a block hangs does not matter.
  if (parent_hop == kNoHop || nodes_[root].role == Node::kGarbage || holds_attributes(node))
    return parent_hop;
  if (child.role == Node::kNative) return write_native(child, parent_hop);

  const Node& parent = nodes_[child.parent];
  Hop hop{parent_hop, Link::kUnnamed};
  describe(child.address, hop);
  Text label(hop.label);
  if (child.role == Node::kElided) {
    hop.link = Link::kChain;
  } else if (parent.role == Node::kFrame) {
    hop.link = Link::kLocal;
    label.add(python_, Frame(python_, parent.address).variable_name(child.detail));
  } else if (holds_attributes(child.parent)) {
    hop.link = name_attribute(python_, parent.address, child.address, child.detail, label);
  } else if (parent.role != Node::kNative) {
    const bool may_quote = children_[parent_hop] < kKeysQuoted;
    if (may_quote) ++children_[parent_hop];
    hop.link = name_link(python_, parent.address, child.address, child.detail, may_quote, label);
  }
  return append(hop);
}

uint32_t Answer::write_root(const Node& node) {
  if (node.role == Node::kGarbage) return write_cycle(node.address);
  Hop hop{kNoHop, Link::kOutside, kNoLength};
  Text label(hop.label);
  if (node.role == Node::kModule) {
    hop.link = Link::kModule;
    label.add(python_, python_.look_up(node.address, "__name__"));
  } else if (node.role == Node::kFrame) {
    hop.link = Link::kFrame;
    label.add(python_, Frame(python_, node.address).function_name());
  } else {
    describe(node.address, hop);
    if (const uintptr_t frame = roots_.frame_computing(node.address))
      label.add(python_, Frame(python_, frame).function_name());
  }
  return append(hop);
}

uint32_t Answer::write_native(const Node& node, uint32_t parent) {
  Hop hop{parent, Link::kNative, kNoLength};
  Text classes(hop.type);
  for (uint32_t trail = node.detail; trail != 0; trail = trails_[trail].before) {
    if (!classes.empty()) classes.add(" ");
    classes.add_class(trails_[trail].mangled);
  }
  return append(hop);
}

uint32_t Answer::write_cycle(Object garbage) {
  Object members[6];
  const size_t length = unreached_.cycle_above(garbage, members);
  Hop first{kNoHop, Link::kGarbage};
  describe(length != 0 ? members[0] : garbage, first);
  uint32_t last = append(first);
  for (size_t at = 0; at < length && at + 1 < std::size(members) && last != kNoHop; ++at) {
    const Object from = members[at];
    const Object to = members[(at + 1) % length];
    if (is_attribute_dict(python_, from, to)) continue;
    uint32_t position = 0;
    if (const Kind kind = python_.kind_of(from); kind == Kind::kList || kind == Kind::kTuple) {
      const Object* items = kind == Kind::kList ? load<const Object*>(from + 24)
                                                : python_.items_of_tuple(from).data();
      position = static_cast<uint32_t>(std::find(items, items + size_of(from), to) - items);
    }
    Hop hop{last};
    describe(to, hop);
    Text label(hop.label);
    hop.link = at > 0 && is_attribute_dict(python_, members[at - 1], from)
                   ? name_attribute(python_, from, to, 0, label)
                   : name_link(python_, from, to, position, false, label);
    last = append(hop);
  }
  return last;
}

void Answer::describe(Object object, Hop& hop) {
  Text type(hop.type);
  name_type(python_, object, type);
  hop.length = python_.length_of(object);
}

uint32_t Answer::append(const Hop& hop) {
  if (result_.hop_count == protocol::kMaxSearchHops) return kNoHop;
  result_.hops[result_.hop_count] = hop;
  return result_.hop_count++;
}

}  // namespace memwhy::agent
