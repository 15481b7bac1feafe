// PyTorch.
#include "analyze/causes/rule.h"
#include "analyze/frameworks/known.h"
#include "analyze/frameworks/pytorch/gpu.h"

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

  [[nodiscard]] bool is_loader_worker(const Process& process) const override {
    return process.name == "pt_data_worker";
  }

  void check(const History& history, Findings& findings, Dismissals& dismissed) const override {
    check_devices(history, findings, dismissed);
    check_failed_allocations(history, findings);
  }
};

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

const Rule kPlansRule(
    430, "cudnn-plans",
    Library{.functions = {"cudnnBackendFinalize", "cudnn_frontend::"},
            .is_pool = false,
            .least_share = kMost,
            .explanation = {
                cause::kCache, Variant("cudnn-plans"), "in cuDNN's execution plans",
                "PyTorch keeps a plan for each new convolution shape, up to 10,000.",
                "Pad inputs to a few shapes, or set TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT=100."}});

const Rule kProfilerRule(
    450, "pytorch-profiler",
    Library{
        .functions = {"torch::profiler::impl::", "torch::autograd::profiler::"},
        .is_pool = false,
        .least_share = kMost,
        .explanation = {
            cause::kHeld, Variant("pytorch-profiler"), "in the events of PyTorch's profiler",
            "The profiler keeps an event for every operation until it is stopped.",
            "Profile only a few steps, or give it a schedule with repeat=1 and call its step()."}});

}  // namespace

const Framework& pytorch_framework() {
  static const PyTorch instance;
  return instance;
}

}  // namespace memwhy
