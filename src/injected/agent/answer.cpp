#include "injected/agent/answer.h"

#include <algorithm>

#include "injected/agent/frames.h"
#include "injected/agent/names.h"
#include "injected/agent/sandbox.h"

namespace memwhy::agent {
namespace {

using protocol::kNoLength;
using protocol::kNoStep;
using protocol::Link;
using protocol::Step;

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
      steps_(budget) {
  // Only the pages of nodes on a path are ever touched.
  budget.allow_more(2 * sizeof(uint32_t) * (nodes_.size() + 4096));
  steps_.resize(nodes_.size());
}

bool Answer::write(const Targets& targets) {
  if (steps_.size() != nodes_.size()) return false;
  for (const Targets::Target& target : targets.all()) {
    uint32_t step = kNoStep;
    if (target.node != kNoNode) attempt([&] { step = step_for(target.node); });
    if (alarm_has_rung()) return false;
    // One that was reached but has no path must not pass for one that nothing reaches.
    if (target.node != kNoNode && step == kNoStep) continue;
    result_.targets[result_.target_count++] = {target.stack, step, target.end - target.begin,
                                               target.weight, target.viewed};
  }
  return true;
}

uint32_t Answer::step_for(uint32_t node) {
  if (steps_[node] == 0) steps_[node] = write_step(node) + 1;
  return steps_[node] - 1;
}

bool Answer::holds_attributes(uint32_t node) const {
  const Node& dict = nodes_[node];
  if (dict.role != Node::kObject) return dict.role == Node::kModule;
  const Node& owner = nodes_[dict.parent];
  return owner.role != Node::kFrame && owner.role != Node::kNative &&
         is_attribute_dict(python_, owner.address, dict.address);
}

uint32_t Answer::write_step(uint32_t node) {
  const Node& child = nodes_[node];
  if (child.parent == kNoNode) return write_root(child);
  const uint32_t parent_step = step_for(child.parent);
  uint32_t root = node;
  while (nodes_[root].parent != kNoNode) root = nodes_[root].parent;
  // For garbage, the cycle is the holder. Where in it a block hangs does not matter.
  if (parent_step == kNoStep || nodes_[root].role == Node::kGarbage || holds_attributes(node))
    return parent_step;
  if (child.role == Node::kNative) return write_native(child, parent_step);

  const Node& parent = nodes_[child.parent];
  Step step{parent_step, Link::kUnnamed};
  describe(child.address, step);
  Text label(step.label);
  if (child.role == Node::kElided) {
    step.link = Link::kChain;
  } else if (parent.role == Node::kFrame) {
    step.link = Link::kLocal;
    label.add(python_, Frame(python_, parent.address).variable_name(child.detail));
  } else if (holds_attributes(child.parent)) {
    step.link = name_attribute(python_, parent.address, child.address, child.detail, label);
  } else if (parent.role != Node::kNative) {
    const bool may_quote = children_[parent_step] < kKeysQuoted;
    if (may_quote) ++children_[parent_step];
    step.link = name_link(python_, parent.address, child.address, child.detail, may_quote, label);
  }
  return append(step);
}

uint32_t Answer::write_root(const Node& node) {
  if (node.role == Node::kGarbage) return write_cycle(node.address);
  Step step{kNoStep, Link::kOutside, kNoLength};
  Text label(step.label);
  if (node.role == Node::kModule) {
    step.link = Link::kModule;
    label.add(python_, python_.look_up(node.address, "__name__"));
  } else if (node.role == Node::kFrame) {
    step.link = Link::kFrame;
    label.add(python_, Frame(python_, node.address).function_name());
  } else {
    describe(node.address, step);
    if (const uintptr_t frame = roots_.frame_computing(node.address))
      label.add(python_, Frame(python_, frame).function_name());
  }
  return append(step);
}

uint32_t Answer::write_native(const Node& node, uint32_t parent) {
  Step step{parent, Link::kNative, kNoLength};
  Text classes(step.type);
  for (uint32_t trail = node.detail; trail != 0; trail = trails_[trail].before) {
    if (!classes.empty()) classes.add(" ");
    classes.add_class(trails_[trail].mangled);
  }
  return append(step);
}

uint32_t Answer::write_cycle(Object garbage) {
  Object members[6];
  const size_t length = unreached_.cycle_above(garbage, members);
  Step first{kNoStep, Link::kGarbage};
  describe(length != 0 ? members[0] : garbage, first);
  uint32_t last = append(first);
  for (size_t at = 0; at < length && at + 1 < std::size(members) && last != kNoStep; ++at) {
    const Object from = members[at];
    const Object to = members[(at + 1) % length];
    if (is_attribute_dict(python_, from, to)) continue;
    uint32_t position = 0;
    if (const Kind kind = python_.kind_of(from); kind == Kind::kList || kind == Kind::kTuple) {
      const Object* items = kind == Kind::kList ? load<const Object*>(from + 24)
                                                : python_.items_of_tuple(from).data();
      position = static_cast<uint32_t>(std::find(items, items + size_of(from), to) - items);
    }
    Step step{last};
    describe(to, step);
    Text label(step.label);
    step.link = at > 0 && is_attribute_dict(python_, members[at - 1], from)
                    ? name_attribute(python_, from, to, 0, label)
                    : name_link(python_, from, to, position, false, label);
    last = append(step);
  }
  return last;
}

void Answer::describe(Object object, Step& step) {
  Text type(step.type);
  name_type(python_, object, type);
  step.length = python_.length_of(object);
}

uint32_t Answer::append(const Step& step) {
  if (result_.step_count == protocol::kMaxSearchSteps) return kNoStep;
  result_.steps[result_.step_count] = step;
  return result_.step_count++;
}

}  // namespace memwhy::agent
