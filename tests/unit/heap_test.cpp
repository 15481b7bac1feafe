// The heap's core, on real memory. It is also built with sanitizers.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "injected/heap/core/heap.h"

namespace memwhy::heap {
namespace {

#ifdef __SANITIZE_THREAD__
constexpr uintptr_t kBase = 0x10'0000'0000;
#else
constexpr uintptr_t kBase = 0x3000'0000'0000;
#endif
constexpr size_t kShardSize = 4096 * kMiB;
constexpr int64_t kSlack = 9 * kMiB;  // The heap's own, and its tables.
constexpr int64_t kClearedAhead = ClearedChunks::kPlaces * kChunkSize;

// Bears its number on each page, so that a lost, moved or shared page shows.
struct Block {
  char* address = nullptr;
  size_t size = 0;
  uint32_t number = 0;

  template <typename Visit>
  void each_mark(Visit visit) const {
    for (size_t at = 0; at + 4 <= size; at += kPageSize)
      visit(*reinterpret_cast<uint32_t*>(address + at), number + static_cast<uint32_t>(at));
  }
  void write() const {
    each_mark([](uint32_t& mark, uint32_t value) { mark = value; });
  }
  [[nodiscard]] bool holds(bool zeros) const {
    bool intact = true;
    each_mark([&](uint32_t mark, uint32_t value) { intact &= mark == (zeros ? 0 : value); });
    return intact;
  }
};

size_t random_size(std::mt19937& random, double most_doublings) {
  return static_cast<size_t>(
      65536 * std::exp2(std::uniform_real_distribution(0.0, most_doublings)(random)));
}

class HeapTest : public testing::Test {
 protected:
  HeapTest() { open(16'000); }
  ~HeapTest() override { kernel::unmap({kBase, Heap::kShards * kShardSize}); }

  void open(int64_t mapping_budget) {
    heap_->open({kBase, kShardSize, mapping_budget, 0}, controls_);
    controls_.caching = Caching::kOn;
  }

  Block written(size_t size) {
    const Block block{static_cast<char*>(heap_->allocate(size, 1, false)), size, ++blocks_};
    if (block.address == nullptr) return {};  // It may decline, as while it is frozen.
    block.write();
    return block;
  }

  std::vector<Block> written(int count, size_t size) {
    std::vector<Block> blocks(count);
    for (Block& block : blocks) block = written(size);
    return blocks;
  }
  void free_all(const std::vector<Block>& blocks) {
    for (const Block& block : blocks) heap_->free(block.address);
  }

  static std::vector<kernel::Range> mappings() {
    std::vector<kernel::Range> found;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      const uintptr_t begin = std::stoul(line, nullptr, 16);
      const uintptr_t end = std::stoul(line.substr(line.find('-') + 1), nullptr, 16);
      if (begin - kBase < Heap::kShards * kShardSize) found.push_back({begin, end - begin});
    }
    return found;
  }

  static int64_t resident() {
    size_t pages = 0;
    for (const auto& [address, size] : mappings()) {
      for (size_t at = 0; at < size; at += kChunkSize)
        pages += kernel::resident_pages({address + at, std::min(kChunkSize, size - at)});
    }
    return static_cast<int64_t>(pages * kPageSize);
  }

  Controls controls_{};
  std::unique_ptr<Heap> heap_ = std::make_unique<Heap>();
  std::atomic<uint32_t> blocks_ = 0;
};

class HeapModelTest : public HeapTest, public testing::WithParamInterface<int> {
 protected:
  void allocate() {
    const size_t size = random_() % 5 == 0 ? random_size(random_, 2) / 4
                                           : random_size(random_, random_() % 100 == 0 ? 10 : 6.5);
    const size_t alignment = size_t{1} << (random_() % 4 == 0 ? random_() % 22 : 4);
    const bool zeroed = random_() % 4 == 0;
    const Block block{static_cast<char*>(heap_->allocate(size, alignment, zeroed)), size,
                      ++blocks_};
    ASSERT_NE(block.address, nullptr);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.address) % alignment, 0);
    ASSERT_TRUE(!zeroed || block.holds(true));
    keep(block);
  }

  void keep(const Block& block) {
    ASSERT_TRUE(heap_->owns(block.address));
    ASSERT_GE(Header::of(block.address).usable, block.size);
    const auto next = model_.lower_bound(block.address);
    ASSERT_TRUE(next == model_.end() || block.address + block.size <= next->first);
    ASSERT_TRUE(next == model_.begin() ||
                std::prev(next)->first + std::prev(next)->second.size <= block.address);
    block.write();
    model_[block.address] = block;
  }

  Block take_any() {
    return model_.extract(std::next(model_.begin(), random_() % model_.size())).mapped();
  }

  void free() {
    const Block block = take_any();
    ASSERT_TRUE(block.holds(false));
    heap_->free(block.address);
  }

  void resize() {
    Block block = take_any();
    const size_t size = random_size(random_, 7);
    const bool resized = heap_->resize_in_place(block.address, size);
    ASSERT_TRUE(resized || size > block.size);
    if (resized) block.size = std::min(block.size, size);
    ASSERT_TRUE(block.holds(false));
    if (resized) block.size = size;
    keep(block);
  }

  int64_t footprint() {
    size_t bytes = 0;
    for (const auto& [address, block] : model_)
      bytes += Header::of(address).glibc_offset + Header::kGlibcPart + Header::of(address).usable;
    return static_cast<int64_t>(bytes);
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  std::map<char*, Block> model_;
};

TEST_P(HeapModelTest, AgreesWithAListOfBlocks) {
  int64_t ceiling = 0;
  for (int step = 0; step < 3000 && !HasFailure(); ++step) {
    const unsigned choice = random_() % 100;
    const unsigned allocating = step / 300 % 2 == 0 ? 55 : 30;
    if (model_.empty() || choice < allocating) {
      allocate();
    } else if (choice < 85) {
      free();
    } else if (choice < 98) {
      resize();
    } else {
      controls_.caching = static_cast<Caching>(random_() % 3);
      controls_.policy = static_cast<Policy>(random_() % 2);
      controls_.clears_ahead = random_() % 2 == 0;
      heap_->take_peak();
      heap_->keep_at_most(ceiling /= 2);
      EXPECT_EQ(heap_->sweep(100), 0);
    }
    heap_->clear_ahead();
    const int64_t live = footprint();
    ceiling = std::max(ceiling, live);
    ASSERT_EQ(heap_->live(), live);
    const int64_t allowed = controls_.caching == Caching::kOff ? live : ceiling;
    if (step % 20 == 0) {
      const int64_t used = resident() - (controls_.clears_ahead ? kClearedAhead : 0);
      ASSERT_LE(used, live + heap_->cached() + static_cast<int64_t>(kMiB));
      ASSERT_LE(used, allowed + kSlack + allowed / 32) << "at step " << step;
    }
  }
  while (!model_.empty()) free();
  heap_->purge();
  EXPECT_LT(resident(), kMiB);
}
INSTANTIATE_TEST_SUITE_P(Seeds, HeapModelTest, testing::Range(1, 4));

TEST_F(HeapTest, ThreadsFreeEachOthersBlocks) {
  std::mutex mutex;
  std::vector<Block> shelf(64);
  std::atomic<int> damaged = 0;
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int step = 0; step < 500; ++step) {
      Block block = written(random_size(random, 6));
      if (random() % 4 == 0 && block.address != nullptr &&
          heap_->resize_in_place(block.address, block.size * 2)) {
        block.size *= 2;
        block.write();
      }
      {
        const std::lock_guard lock(mutex);
        std::swap(block, shelf[random() % shelf.size()]);
      }
      if (!block.holds(false)) ++damaged;
      if (block.address != nullptr) heap_->free(block.address);
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(16);
  for (unsigned seed = 0; seed < 16; ++seed) threads.emplace_back(work, seed);
  for (int round = 0; round < 60; ++round) {
    controls_.caching = static_cast<Caching>(round % 3);
    controls_.clears_ahead = round % 7 != 0;
    heap_->clear_ahead();
    heap_->keep_at_most(0);
    EXPECT_EQ(heap_->sweep(10), 0);
    if (round % 10 == 0) heap_->freeze(), heap_->thaw();
    kernel::sleep(0.005);
  }
  for (std::thread& thread : threads) thread.join();
  for (const Block& block : shelf) {
    if (block.address != nullptr) heap_->free(block.address);
  }
  EXPECT_EQ(damaged, 0);
  EXPECT_EQ(heap_->live(), 0);
}

TEST_F(HeapTest, CachedPagesMoveToWhereTheyAreNeeded) {
  const Block first = written(20 * kMiB);
  written(kMiB);
  heap_->free(first.address);
  const int64_t before = resident();
  auto* larger = static_cast<char*>(heap_->allocate(30 * kMiB, 1, false));
  EXPECT_GT(larger, first.address);
  EXPECT_EQ(kernel::resident_pages(
                {round_up(reinterpret_cast<uintptr_t>(larger), kChunkSize), kChunkSize}),
            kChunkPages);
  EXPECT_LE(resident(), before + static_cast<int64_t>(kChunkSize));
}

TEST_F(HeapTest, LeanReusesPagesWithinAStepAndKeepsNoneAfterIt) {
  controls_.policy = Policy::kLean;
  free_all(written(20, 10 * kMiB));
  const std::vector<Block> activations = written(8, 10 * kMiB);
  free_all(written(5, 10 * kMiB));
  EXPECT_GE(heap_->cached(), 45 * kMiB);
  free_all(activations);
  EXPECT_LT(resident(), kSlack);
}

TEST_F(HeapTest, LeanDoesNotTakeLoadingForAStep) {
  controls_.policy = Policy::kLean;
  written(20, 10 * kMiB);
  free_all(written(10, 10 * kMiB));
  EXPECT_LT(heap_->cached(), 32 * kMiB + kSlack);
}

TEST_F(HeapTest, AStepGetsPagesThatWereClearedAhead) {
  controls_.policy = Policy::kLean;
  controls_.clears_ahead = true;
  free_all(written(20, 10 * kMiB));
  EXPECT_FALSE(heap_->wants_cleared_pages());
  const std::vector<Block> activations = written(5, 10 * kMiB);
  ASSERT_TRUE(heap_->wants_cleared_pages());
  heap_->clear_ahead();
  EXPECT_FALSE(heap_->wants_cleared_pages());

  const Block next{static_cast<char*>(heap_->allocate(8 * kMiB, 1, false)), 8 * kMiB};
  const uintptr_t chunk = round_up(reinterpret_cast<uintptr_t>(next.address), kChunkSize);
  EXPECT_EQ(kernel::resident_pages({chunk + kChunkSize, kChunkSize}), kChunkPages);
  heap_->free(next.address);
  free_all(activations);
  EXPECT_LT(resident(), kSlack);
}

TEST_F(HeapTest, AJobThatLeavesItsBlocksUntouchedGetsNoClearedPages) {
  controls_.policy = Policy::kLean;
  controls_.clears_ahead = true;
  std::vector<Block> blocks;
  for (int step = 0; step < 2; ++step) {
    free_all(std::exchange(blocks, {}));
    for (int count = 0; count < 30; ++count) {
      blocks.push_back({static_cast<char*>(heap_->allocate(10 * kMiB, 1, false))});
      heap_->clear_ahead();
    }
  }
  EXPECT_LT(resident(), 100 * kMiB);
}

TEST_F(HeapTest, MediumBlocksPinNoLargeOnes) {
  controls_.caching = Caching::kOff;
  std::vector<Block> large(100);
  for (Block& block : large) {
    block = written(kMiB);
    written(Heap::kMedium);
  }
  free_all(large);
  EXPECT_LT(mappings().size(), 12);
}

TEST_F(HeapTest, TakesOnlySoManyMediumBlocks) {
  const std::vector<Block> blocks = written(4000, 48 << 10);
  EXPECT_EQ(blocks.back().address, nullptr);
  EXPECT_NEAR(heap_->live(), Heap::kMostInMediumBlocks, kMiB);
  EXPECT_NE(written(kMiB).address, nullptr);
}

TEST_F(HeapTest, AFreeDuringAForkTakesEffectAfterIt) {
  const Block block = written(kMiB);
  heap_->freeze();
  heap_->free(block.address);
  EXPECT_GT(heap_->live(), 0);
  heap_->thaw();
  EXPECT_EQ(heap_->live(), 0);
}

TEST_F(HeapTest, AForkedChildLeavesDeferredFreesForLater) {
  const Block block = written(kMiB);
  heap_->freeze();
  heap_->free(block.address);
  heap_->thaw_in_child();
  EXPECT_GT(heap_->live(), 0);
  heap_->finish_frees();
  EXPECT_EQ(heap_->live(), 0);
}

TEST_F(HeapTest, AWatchersHandlerChangesNoPage) {
  controls_.caching = Caching::kOff;
  const Block block = written(20 * kMiB);
  kernel::t_in_libc = true;
  EXPECT_EQ(written(kMiB).address, nullptr);
  EXPECT_FALSE(heap_->resize_in_place(block.address, kMiB));
  heap_->free(block.address);
  heap_->purge();
  kernel::t_in_libc = false;
  EXPECT_TRUE(block.holds(false));
  heap_->finish_frees();
  EXPECT_EQ(heap_->live(), 0);
}

TEST_F(HeapTest, TakesBackWhatGlibcHasUnmapped) {
  const Block lost = written(5 * kMiB);
  const Block kept = written(kMiB);
  munmap(lost.address - Header::kRoom, Header::kRoom + Header::of(lost.address).usable);
  EXPECT_EQ(heap_->sweep(10), 1);
  EXPECT_EQ(written(5 * kMiB).address, lost.address);
  EXPECT_TRUE(kept.holds(false));
}

TEST_F(HeapTest, StaysWithinItsBudgetOfMappings) {
  constexpr int kBudget = 20;
  open(kBudget);
  controls_.caching = Caching::kOff;
  std::vector<Block> holes;
  std::vector<Block> kept;
  for (int pair = 0; pair < 60; ++pair) {
    holes.push_back(written(5 * kMiB));
    kept.push_back(written(kMiB / 8));
  }
  for (const Block& block : holes) heap_->free(block.address);
  EXPECT_LT(mappings().size(), 2 * kBudget);
  EXPECT_LT(resident(), heap_->live() + kSlack);
  for (const Block& block : kept) EXPECT_TRUE(block.holds(false));
}

TEST_F(HeapTest, NeverMapsOverWhatIsNotItsOwn) {
  const uintptr_t ahead = round_up(reinterpret_cast<uintptr_t>(written(kMiB).address), 8 * kMiB);
  ASSERT_EQ(kernel::map({ahead + 8 * kMiB, kPageSize}), kernel::Mapped::kYes);
  const Block stranger{reinterpret_cast<char*>(ahead + 8 * kMiB), kPageSize, 77};
  stranger.write();
  EXPECT_EQ(written(24 * kMiB).address, nullptr);
  EXPECT_NE(written(24 * kMiB).address, nullptr);
  heap_->sweep(100);
  EXPECT_TRUE(stranger.holds(false));
}

TEST_F(HeapTest, SurvivesAMappingThatTheJobHasSplit) {
  const Block first = written(20 * kMiB);
  written(kMiB);
  madvise(first.address - Header::kRoom + 9 * kMiB, kPageSize, MADV_DONTDUMP);
  heap_->free(first.address);
  EXPECT_TRUE(written(30 * kMiB).holds(false));
}

}  // namespace
}  // namespace memwhy::heap
