// oneDNN, which runs PyTorch's and TensorFlow's kernels on the CPU.
#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

const Rule kRule(
    420, "onednn-primitives",
    Library{.functions = {"dnnl_primitive_create", "_primitive_desc_create",
                          "dnnl::primitive::primitive", "dnnl::impl::primitive_create",
                          "::create_primitive"},
            .is_pool = false,
            .least_share = kMost,
            .explanation =
                {cause::kCache, Variant("onednn-primitives"), "in oneDNN's primitive cache",
                 "oneDNN compiles a kernel for each new shape, and keeps the latest 1,024.",
                 "Pad inputs to a few shapes, or set ONEDNN_PRIMITIVE_CACHE_CAPACITY=16 (and "
                 "LRU_CACHE_CAPACITY=16 for PyTorch)."},
            .is_bounded = true});

}  // namespace
}  // namespace memwhy
