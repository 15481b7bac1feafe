// Apache Arrow.
#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

const Rule kRule(600, "arrow-pool",
                 Library{
                     .file = "/libarrow.so",
                     .is_pool = true,
                     .least_share = kMost,
                     .explanation = {
                         cause::kUnknown, Variant("arrow-pool"), "in Arrow's memory pool",
                         "pyarrow has a pool of its own. memwhy sees its size, but not which of "
                         "its bytes are in "
                         "use.",
                         "Run again with ARROW_DEFAULT_MEMORY_POOL=system to see each buffer. "
                         "pyarrow.default_memory_pool().release_unused() returns the free ones."}});

}  // namespace
}  // namespace memwhy
