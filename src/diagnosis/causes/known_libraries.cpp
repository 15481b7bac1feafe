#include <algorithm>
#include <string_view>
#include <vector>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

// A library that keeps memory by design, known by the native frames under which it allocates.
struct Library {
  std::vector<std::string_view> functions;  // Parts of their names.
  std::string_view file;                    // Part of its name, for a library without symbols.
  bool is_pool;  // What is in a pool may be live, so a holder is the better answer.
  double least_share;
  Explanation explanation;
};

const std::vector<Library>& libraries() {
  static const std::vector<Library> all{
      // Much of a traced graph is Python objects, made under no native frame.
      {{"TF_FinishOperation", "TF_GraphToFunction", "TFE_ContextAddFunction",
        "KernelAndDeviceFunc::Init", "::InstantiateMultiDevice"},
       "",
       false,
       0.15,
       {"cache", "in traced TensorFlow graphs",
        "A tf.function is traced again and again, and every graph is kept.",
        "Pass tensors instead of Python numbers, and define the function once, outside the loop. "
        "For changing shapes, "
        "give it an input_signature or reduce_retracing=True."}},
      {{"GetOrCreateKernelAndDevice", "KernelAndDeviceOp::Init"},
       "",
       false,
       kMost,
       {"cache", "in TensorFlow's kernel cache",
        "Eager execution keeps a kernel for each distinct operation and set of attributes.",
        "No setting bounds it. Make the attributes repeat, or move the loop's body into one "
        "tf.function."}},
      {{"dnnl_primitive_create", "dnnl_primitive_desc_create", "dnnl::primitive::primitive",
        "dnnl::impl::primitive_create", "::create_primitive"},
       "",
       false,
       kMost,
       {"cache", "in oneDNN's primitive cache",
        "oneDNN compiles a kernel for each new shape, and keeps the latest 1,024.",
        "Pad inputs to a few shapes, or set ONEDNN_PRIMITIVE_CACHE_CAPACITY=16 (and "
        "LRU_CACHE_CAPACITY=16 for PyTorch)."}},
      {{"cudnnBackendFinalize", "cudnn_frontend::"},
       "",
       false,
       kMost,
       {"cache", "in cuDNN's execution plans",
        "PyTorch keeps a plan for each new convolution shape, up to 10,000.",
        "Pad inputs to a few shapes, or set TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT=100."}},
      {{},
       "/libarrow.so",
       true,
       kMost,
       {"unknown", "in Arrow's memory pool",
        "pyarrow has a pool of its own. memwhy sees it grow, but not which of its bytes are in "
        "use.",
        "Run again with ARROW_DEFAULT_MEMORY_POOL=system to see each buffer. "
        "pyarrow.default_memory_pool().release_unused() returns the free ones."}},
      {{"onnxruntime::BFCArena"},
       "onnxruntime",
       true,
       kMost,
       {"cache", "in ONNX Runtime's arena",
        "A session's arena grows to fit its largest run, and does not shrink. memwhy cannot see "
        "which of its bytes are in use.",
        "Set SessionOptions.enable_cpu_mem_arena = False, and enable_mem_pattern = False if shapes "
        "vary."}},
  };
  return all;
}

bool is_in(const Library& library, const Frame& frame) {
  const auto in_function = [&](std::string_view part) {
    return frame.function.find(part) != std::string::npos;
  };
  return frame.language == Language::kNative &&
         (std::ranges::any_of(library.functions, in_function) ||
          (!library.file.empty() && frame.library.find(library.file) != std::string::npos));
}

std::optional<Explanation> explain(const Fault& fault) {
  const bool has_growing_holder = fault.holder && fault.holder->object().length;
  for (const Library& library : libraries()) {
    if (library.is_pool && has_growing_holder) continue;
    const auto is_its = [&](const Frame& frame) { return is_in(library, frame); };
    if (fault.share_under(is_its) < library.least_share) continue;
    // Any of a library's objects may point at its global cache.
    Explanation explanation = library.explanation;
    explanation.blames_holder = library.is_pool || has_growing_holder;
    return explanation;
  }
  return std::nullopt;
}

const Rule kRule(Rule::Rank::kLibrary, explain);

}  // namespace
}  // namespace memwhy
