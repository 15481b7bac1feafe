#include "collect/graph/frameworks/modules.h"

#include <algorithm>
#include <map>
#include <utility>

namespace memwhy::graph {
namespace {

constexpr uint64_t kMostChildren = 4096;

struct Layer {
  std::optional<uint32_t> hop;
  std::vector<std::pair<std::string, Address>> children;
  bool is_child = false;
};

// 0 for an object that is not one of PyTorch's modules after all.
Address children_of(Python& python, const Node& node) {
  if (python.type_of(node.address) != node.type) return 0;
  const Address dict = python.dict_of(node.address, *node.type);
  const Address children =
      dict != 0 ? python.look_up(dict, "_modules")
                : python.look_up(python.attributes_of(node.address, *node.type), "_modules");
  return python.is(Kind::kDict, children) ? children : 0;
}

}  // namespace

std::vector<Module> nest_modules(Python& python, const Graph& graph, std::span<const NodeId> layers,
                                 std::span<const std::optional<uint32_t>> hops) {
  std::map<Address, Layer> unplaced;
  for (size_t at = 0; at < layers.size(); ++at) {
    const Node& node = graph.nodes[layers[at]];
    const Address children = children_of(python, node);
    if (children == 0) continue;
    Layer& layer = unplaced[node.address] = {hops[at]};
    const Entries entries = python.entries_of(children);
    for (uint64_t entry = 0; entry < std::min(entries.count, kMostChildren); ++entry) {
      layer.children.emplace_back(python.text_of(python.memory.load(entries.key_at(entry))),
                                  python.memory.load(entries.value_at(entry)));
    }
  }
  for (const auto& [address, layer] : unplaced) {
    for (const auto& [name, child] : layer.children) {
      if (const auto found = unplaced.find(child); found != unplaced.end())
        found->second.is_child = true;
    }
  }

  std::vector<Module> modules;
  for (const auto& [address, layer] : unplaced) {
    if (!layer.is_child)
      modules.push_back({.address = static_cast<int64_t>(address), .hop = layer.hop});
  }
  for (uint32_t at = 0; at < modules.size(); ++at) {
    for (const auto& [name, address] : unplaced.at(modules[at].address).children) {
      const auto child = unplaced.find(address);
      if (child != unplaced.end() && std::exchange(child->second.is_child, false))
        modules.push_back({static_cast<int64_t>(address), at, name, child->second.hop});
    }
  }
  return modules;
}

}  // namespace memwhy::graph
