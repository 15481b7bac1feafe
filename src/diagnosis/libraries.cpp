#include "diagnosis/libraries.h"

#include <algorithm>

namespace memwhy {
namespace {

bool names(const Library& library, const Frame& frame) {
  return frame.language == Language::kNative &&
         std::ranges::any_of(library.functions, [&](std::string_view part) {
           return frame.function.find(part) != std::string::npos;
         });
}

}  // namespace

const std::vector<Library>& known_libraries() {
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
        "For changing shapes, give it an input_signature or reduce_retracing=True."},
       32 * kMiB},
      {{"GetOrCreateKernelAndDevice", "KernelAndDeviceOp::Init"},
       "",
       false,
       0.5,
       {"cache", "in TensorFlow's kernel cache",
        "Eager execution keeps a kernel for each distinct operation and set of attributes.",
        "No setting bounds it. Make the attributes repeat, or move the loop's body into one "
        "tf.function."}},
      {{"dnnl_primitive_create", "dnnl_primitive_desc_create", "dnnl::primitive::primitive",
        "dnnl::impl::primitive_create", "::create_primitive"},
       "",
       false,
       0.5,
       {"cache", "in oneDNN's primitive cache",
        "oneDNN compiles a kernel for each new shape, and keeps the latest 1,024.",
        "Pad inputs to a few shapes, or set ONEDNN_PRIMITIVE_CACHE_CAPACITY=16 (and "
        "LRU_CACHE_CAPACITY=16 for PyTorch)."}},
      {{"cudnnBackendFinalize", "cudnn_frontend::"},
       "",
       false,
       0.5,
       {"cache", "in cuDNN's execution plans",
        "PyTorch keeps a plan for each new convolution shape, up to 10,000.",
        "Pad inputs to a few shapes, or set TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT=100."}},
      {{"torch::profiler::impl::", "torch::autograd::profiler::"},
       "",
       false,
       0.5,
       {"held", "in the events of PyTorch's profiler",
        "The profiler keeps an event for every operation until it is stopped.",
        "Profile only a few steps, or give it a schedule with repeat=1 and call its step()."}},
      {{},
       "/libarrow.so",
       true,
       0.5,
       {"unknown", "in Arrow's memory pool",
        "pyarrow has a pool of its own. memwhy sees its size, but not which of its bytes are in "
        "use.",
        "Run again with ARROW_DEFAULT_MEMORY_POOL=system to see each buffer. "
        "pyarrow.default_memory_pool().release_unused() returns the free ones."}},
      {{"::BFCAllocator::Extend"},
       "",
       true,
       0.5,
       {"unknown", "in TensorFlow's pool",
        "TensorFlow takes large tensors from a pool that does not shrink. memwhy sees its size, "
        "but not which of its bytes are in use.",
        "Run again with TF_ONEDNN_USE_SYSTEM_ALLOCATOR=1 to see each tensor."}},
      {{"onnxruntime::BFCArena"},
       "onnxruntime",
       true,
       0.5,
       {"cache", "in ONNX Runtime's arena",
        "ONNX Runtime's arena grows to fit its largest run, and does not shrink. memwhy cannot see "
        "which of its bytes are in use.",
        "Set SessionOptions.enable_cpu_mem_arena = False, and enable_mem_pattern = False if shapes "
        "vary."}},
  };
  return all;
}

Pool pool_under(const Frame& frame) {
  for (const Library& library : known_libraries()) {
    if (library.is_pool && library.has(frame))
      return names(library, frame) ? Pool::kYes : Pool::kIfMapped;
  }
  return Pool::kNo;
}

bool Library::has(const Frame& frame) const {
  return names(*this, frame) || (frame.language == Language::kNative && !file.empty() &&
                                 frame.library.find(file) != std::string::npos);
}

}  // namespace memwhy
