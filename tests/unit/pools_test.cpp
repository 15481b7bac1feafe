// The regions of an arena of ONNX Runtime's kind, whose table is built word by word.

#include "collect/graph/pools.h"

#include <gtest/gtest.h>

#include "built_heap.h"

namespace memwhy::graph {
namespace {

constexpr uint64_t kRegion = 8 << 20;
constexpr StackId kArenas = 1;
constexpr StackId kAnother = 2;

class PoolsTest : public testing::Test {
 protected:
  // The table lists one region, whose first MiB is in use.
  PoolsTest() {
    constexpr uint64_t kNone = UINT64_MAX;
    constexpr uint64_t kUsed = 1 << 20;
    const std::vector<uint64_t> rows{
        kUsed,           kUsed, 1,     listed_,         kNone, 1,     0,
        kRegion - kUsed, 0,     kNone, listed_ + kUsed, 0,     kNone, 0};
    const Address table = heap_.malloc(8 * rows.size());
    for (size_t at = 0; at < rows.size(); ++at) heap_.put(table + 8 * at, rows[at]);
    heap_.put(arena_.address + 8, table);
    heap_.put(arena_.address + 16, table + 8 * rows.size());
    heap_.put(arena_.address + 24, table + 8 * rows.size());
  }

  DividedSamples divide_with(StackId stack_of_unlisted) {
    Memory memory(heap_);
    return divide_pools({{{unlisted_, kRegion}, kRegion, stack_of_unlisted},
                         {{listed_, kRegion}, kRegion, kArenas}},
                        memory, NativeHeap(memory), {&arena_, 1});
  }

  BuiltHeap heap_;
  Block arena_{heap_.malloc(32), 32};
  Address listed_ = heap_.malloc(kRegion);
  Address unlisted_ = heap_.malloc(kRegion);
};

TEST_F(PoolsTest, ARegionIsDividedAndAnotherStacksBlockIsLeftWhole) {
  const auto [samples, idle] = divide_with(kAnother);
  EXPECT_EQ(idle, (std::map<StackId, Bytes>{{kArenas, 7 * kMiB}}));
  ASSERT_EQ(samples.size(), 2);
  EXPECT_EQ(std::tuple(samples[0].block.address, samples[0].weight), std::tuple(listed_, kMiB));
  EXPECT_FALSE(samples[1].is_pool);
}

TEST_F(PoolsTest, ARegionThatTheTableLacksIsNotTakenForOneBlock) {
  const Sample last = divide_with(kArenas).samples.at(1);
  EXPECT_EQ(last.block.address, unlisted_);
  EXPECT_TRUE(last.is_pool);
}

}  // namespace
}  // namespace memwhy::graph
