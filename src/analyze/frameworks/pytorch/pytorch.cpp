// PyTorch.
#include "analyze/causes/rule.h"
#include "analyze/frameworks/known.h"
#include "analyze/frameworks/pytorch/gpu.h"
#include "analyze/frameworks/pytorch/roles.h"

namespace memwhy {
namespace {

class PyTorch final : public Framework {
 public:
  [[nodiscard]] bool generated(std::string_view file) const override {
    return has_any(file, {"/torchinductor_"});
  }

  [[nodiscard]] bool calls_model(const Frame& frame) const override {
    return frame.function == "_call_impl" && frame.file.ends_with("/torch/nn/modules/module.py");
  }

  [[nodiscard]] bool is_value(const Hop& object) const override {
    return mentions(object, "torch._C.TensorBase") || mentions(object, "torch._C._TensorBase");
  }

  [[nodiscard]] bool has_hooks(const Hop& object) const override {
    return mentions(object, "torch.Tensor");
  }

  [[nodiscard]] std::optional<std::string> how_to_copy_views(const Leak& leak) const override {
    if (leak.is_on_device())
      return "Keep a .clone() of each slice, or move it to the host with .cpu().";
    return copy_into_one("tensor", ".clone()");
  }

  [[nodiscard]] std::optional<std::string> how_to_unregister(const Holder& holder) const override {
    const auto is_its = [](const Hop& hop) {
      return mentions(hop, "torch.") ||
             (hop.link == Link::kModule && hop.label.starts_with("torch."));
    };
    if (holder.share_through(is_its) < kMost) return std::nullopt;
    return "Register once, or unregister each when done: handle.remove() for a PyTorch hook.";
  }

  [[nodiscard]] bool is_loader_worker(const Process& process) const override {
    return process.name == "pt_data_worker";
  }

  void check(const History& history, Findings& findings, Dismissals& dismissed) const override {
    check_devices(history, findings, dismissed);
    check_failed_allocations(history, findings);
  }

  void assign_roles(const History& history, std::vector<Piece>& pieces) const override {
    assign_pytorch_roles(history.evidence, pieces);
  }

  [[nodiscard]] std::vector<Remedy> remedies(const PeakFacts& facts) const override {
    return pytorch_remedies(facts);
  }
};

// A function that takes buffers from the cache holds nearly all of them just before it returns, so
// every search must agree.
double least_share_held(const Leak& leak) {
  if (!leak.holder || leak.is_rooted_in(Link::kVariable)) return 0;
  std::set<StackId> stacks;
  for (const auto& [track, grew] : leak.suspect.shares) stacks.insert(track->stack);
  double least = 1;
  for (const auto* searches : {&leak.evidence->searches, &leak.evidence->peak_searches}) {
    for (const Search& search : *searches) {
      const bool would_find_it = &search == leak.search || !leak.is_rooted_in(Link::kModule);
      if (search.process != leak.suspect.process || !would_find_it) continue;
      Bytes sought = 0;
      Bytes held = 0;
      for (const Target& target : search.targets) {
        if (!stacks.contains(target.stack)) continue;
        const Hop* root = search.root_of(target);
        sought += target.weight;
        if (root != nullptr && root->link != Link::kVariable) held += target.weight;
      }
      if (sought > 0)
        least = std::min(least, static_cast<double>(held) / static_cast<double>(sought));
    }
  }
  return least;
}

// The driver maps pinned memory as shared, but nobody can unlink it.
std::optional<Explanation> in_pinned_memory(const Leak& leak, Conditions& conditions) {
  const auto pins = [](const Frame& frame) {
    return has_any(frame.function, {"cudaHostAlloc", "CachingHostAllocator"});
  };
  if (!conditions.at_least("share that is pinned", Unit::kShare, leak.share_under(pins), kMost))
    return std::nullopt;
  constexpr double kNearlyAll = 0.8;
  const double held = least_share_held(leak);
  conditions.note("least share that Python's variables held", Unit::kShare, held);
  if (held >= kNearlyAll) {
    return Explanation{
        cause::kHeld, Variant("pinned-tensors"), "in pinned tensors that are kept",
        "The job can still reach these tensors, and their pages cannot be swapped.",
        "Keep an unpinned copy of what you need, so that each buffer is used again."};
  }
  Explanation explanation{
      cause::kRetention, Variant("pinned-cache"), "in PyTorch's cache of pinned memory",
      "PyTorch keeps each pinned buffer after its tensor is freed, rounded up to a power of two, "
      "and the job's variables do not keep these.",
      "Call torch.accelerator.empty_host_cache() after a phase that pins more than the rest, or "
      "torch._C._host_emptyCache() in a release that lacks it. Or pin fewer buffers at a time."};
  explanation.blames_holder = false;
  return explanation;
}

const Rule kPinnedRule(325, "pinned-memory", in_pinned_memory);

std::optional<Explanation> in_shared_tensors(const Leak& leak, Conditions& conditions) {
  const auto maps_tensor = [](const Frame& frame) {
    return frame.function.starts_with("at::MapAllocator");
  };
  if (!conditions.holds("it is in shared mappings",
                        leak.suspect.largest().kind == BlockKind::kSharedMapping) ||
      !conditions.at_least("share mapped for tensors", Unit::kShare, leak.share_under(maps_tensor),
                           kMost))
    return std::nullopt;
  return Explanation{cause::kSharedMemory, Variant(), "in shared memory",
                     "Each tensor from another process is a segment in /dev/shm, with an open "
                     "descriptor, and these are kept.",
                     "Keep only what you need, such as .item() or a .clone() of a small part, so "
                     "that the batch itself is freed."};
}

const Rule kSharedTensorsRule(330, "shared-tensors", in_shared_tensors);

}  // namespace

const Framework& pytorch_framework() {
  static const PyTorch instance;
  return instance;
}

}  // namespace memwhy
