#include "collect/graph/dotnet/roots.h"

#include <algorithm>
#include <set>

#include "collect/graph/dotnet/torchsharp.h"

namespace memwhy::graph {
namespace {

// A segment of a handle table has a page of bookkeeping, and then blocks of handles. The handles of
// a block are all of one type.
constexpr size_t kBlocks = 120;
constexpr size_t kBlockBytes = 512;
constexpr size_t kBlockTypes = 1560;  // One byte for each block.
constexpr size_t kValueBlocks = kBlockTypes + kBlocks;
enum class HandleType : uint8_t { kStrong = 2, kPinned = 3, kCounted = 5, kDependent = 6 };

class RootFinder {
 public:
  RootFinder(const Methods& methods, ManagedWalk& walk)
      : methods_(methods), walk_(walk), memory_(walk.memory()) {}

  void add_static_fields() {
    std::map<Address, NodeId> classes;
    for (const auto& [slot, field] : walk_.static_fields()) {
      const auto [entry, is_new] = classes.try_emplace(field.owner);
      if (is_new) {
        entry->second = walk_.add_root(
            {field.is_of_framework ? Root::Kind::kLibraryModule : Root::Kind::kScript,
             walk_.classes().of_type(field.owner).name},
            field.owner);
      }
      walk_.follow(memory_.load(slot), entry->second, {Place::kAttribute, slot % kStaticOffsets});
    }
  }

  // A word belongs to the method of the nearest return address below it. A variable is passed down
  // from the method that declares it, so the outermost frames come first.
  void add_stack(Range stack) {
    std::vector<std::pair<Address, NodeId>> variables;
    NodeId frame = kNoNode;
    walk_.for_each_word(stack, [&](Address at) {
      const Address word = memory_.load(at);
      if (const CompiledMethod* method = method_at(methods_, word - 1))
        frame = walk_.add_root({Root::Kind::kUserFrame, method->function}, word - 1);
      if (walk_.is_object(word)) variables.emplace_back(word, frame);
    });
    for (auto variable = variables.rbegin(); variable != variables.rend(); ++variable) {
      const auto [object, its_frame] = *variable;
      on_stacks_.insert(object);
      // A stale word can point at an array that a list has outgrown, which has most of its items.
      walk_.follow(object, its_frame != kNoNode ? its_frame : other("a thread's stack"),
                   walk_.is_array(object) ? Place::kGuess : Place::kVariable);
    }
  }

  void add_words(Range range, const char* name) {
    walk_.for_each_word(range, [&](Address at) {
      const Address word = memory_.load(at);
      if (walk_.is_object(word)) walk_.follow(word, other(name), Place::kOther);
    });
  }

  void add_handles(Address segment) {
    const auto block_at = [segment](size_t index) { return segment + kPage + index * kBlockBytes; };
    for (size_t index = 0; index < kBlocks; ++index) {
      const Address block = block_at(index);
      const auto type = memory_.load<HandleType>(segment + kBlockTypes + index);
      if (type == HandleType::kStrong || type == HandleType::kPinned ||
          type == HandleType::kCounted)
        add_words({block, block + kBlockBytes}, "a handle or a thread-static field");
      if (type != HandleType::kDependent) continue;
      const Address values = block_at(memory_.load<uint8_t>(segment + kValueBlocks + index));
      for (size_t at = 0; at < kBlockBytes; at += 8) {
        if (const Address key = memory_.load(block + at))
          dependents_.emplace_back(key, memory_.load(values + at));
      }
    }
  }

  // A value is live if its key is, and may be the key of another.
  void add_dependents() {
    do {
      std::erase_if(dependents_, [this](const auto& entry) {
        if (!walk_.has_seen(entry.first)) return false;
        walk_.follow(entry.second, other("a ConditionalWeakTable"), Place::kOther);
        return true;
      });
    } while (walk_.drain());
  }

  // A call leaves words behind that point into the objects that it has worked on. So a field names
  // an object better than a word does. Not so for a scope and its tensors, which all have fields.
  void prefer_fields_to_words() {
    Graph& graph = walk_.graph();
    const auto is_a = [&](Address object, std::string_view name) {
      return walk_.is_object(object) && walk_.classes().of(object).name == name;
    };
    const auto is_owner = [&](NodeId from) {
      const Node& node = graph.nodes[from];
      return node.kind == Reference::Kind::kObject &&
             (node.slot.place() != Place::kAttributes ||
              !is_a(graph.nodes[node.parent].address, torchsharp::kSetOfScope));
    };
    std::set<Address> owned;
    const auto each_reference = [&](auto visit) {
      for (Node& node : graph.nodes) {
        if (node.parent != kNoNode) visit(node.parent, node.slot, node.address);
      }
      for (Edge& edge : graph.edges) visit(edge.from, edge.slot, edge.to);
    };
    each_reference([&](NodeId from, Slot& /*slot*/, Address to) {
      if (on_stacks_.contains(to) && is_owner(from) && !is_a(to, torchsharp::kScope))
        owned.insert(to);
    });
    each_reference([&](NodeId /*from*/, Slot& slot, Address to) {
      if (slot.place() == Place::kVariable && owned.contains(to)) slot = kLastResort;
    });
  }

 private:
  NodeId other(std::string_view name) {
    const auto [entry, is_new] = others_.try_emplace(name);
    if (is_new) entry->second = walk_.add_root({Root::Kind::kRuntime, std::string(name)}, 0);
    return entry->second;
  }

  const Methods& methods_;
  ManagedWalk& walk_;
  Memory& memory_;
  std::map<std::string_view, NodeId> others_;
  std::set<Address> on_stacks_;
  std::vector<std::pair<Address, Address>> dependents_;
};

}  // namespace

const CompiledMethod* method_at(const Methods& methods, Address address) {
  const auto method = methods.upper_bound(address);
  return method != methods.end() && method->second.begin <= address ? &method->second : nullptr;
}

// The hook keeps a marker behind each kind, and one that is missed means that the layout differs.
bool walk_roots(const protocol::DotnetTables& tables, const Methods& methods, Process& process,
                ManagedWalk& walk) {
  RootFinder roots(methods, walk);
  roots.add_static_fields();
  for (const Range& stack : process.stacks()) roots.add_stack(stack);
  // From .NET 9, [ThreadStatic] fields are reached from here.
  for (const auto& [library, block] : process.thread_locals()) {
    if (library->name == "libcoreclr.so") roots.add_words(block, "a thread-static field");
  }
  const uint32_t segments = tables.handle_segment_count;
  for (uint32_t at = 0; at < std::min(segments, protocol::kMaxHandleSegments); ++at)
    roots.add_handles(tables.handle_segments[at]);
  walk.drain();
  roots.add_dependents();
  roots.prefer_fields_to_words();
  return segments <= protocol::kMaxHandleSegments && walk.markers() >= protocol::kMarkers;
}

}  // namespace memwhy::graph
