// ONNX Runtime.
#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

const Rule kRule(440, "onnx-arena",
                 Library{.functions = {"onnxruntime::BFCArena"},
                         .file = "onnxruntime",
                         .is_pool = true,
                         .least_share = kMost,
                         .explanation = {cause::kCache, Variant("onnx-arena"),
                                         "in ONNX Runtime's arena",
                                         "ONNX Runtime's arena grows to fit its largest run, and "
                                         "does not shrink. memwhy cannot see "
                                         "which of its bytes are in use.",
                                         "Set SessionOptions.enable_cpu_mem_arena = False, and "
                                         "enable_mem_pattern = False if shapes "
                                         "vary."}});

}  // namespace
}  // namespace memwhy
