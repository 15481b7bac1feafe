#include "injected/probe/sampler.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <memory>
#include <random>
#include <span>

#include "injected/probe/sample_table.h"

namespace memwhy::probe {
namespace {

using protocol::Block;
using protocol::BlockKind;

constexpr uint64_t kInterval = 1 << 18;

// The weight that the block gets, or 0.
double offer(Sampler& sampler, size_t size) {
  const double probability = sampler.skips(size) ? 0 : sampler.decide(size, kInterval);
  return probability == 0 ? 0 : static_cast<double>(size) / probability;
}

TEST(Sampler, ProbabilityMatchesLibm) {
  for (uint64_t size = 1; size < kInterval; size = size * 3 + 1) {
    const double exact = -std::expm1(-static_cast<double>(size) / kInterval);
    EXPECT_NEAR(inclusion_probability(size, kInterval) / exact, 1, 1e-8);
  }
}

// 40,000 samples give a standard error of 0.5%.
TEST(Sampler, IsUnbiasedAtEverySize) {
  for (const size_t size : {1000, 4096, 100'000, 262'000, 262'144, 5'000'000}) {
    Sampler sampler;
    sampler.reseed(size);
    const uint64_t count = std::max<uint64_t>(40'000 * kInterval / size, 40'000);
    double sum = 0;
    for (uint64_t at = 0; at < count; ++at) sum += offer(sampler, size);
    EXPECT_NEAR(sum / static_cast<double>(count * size), 1, 0.02) << size;
  }
}

TEST(Sampler, SmallBlocksBetweenLargeOnesGetTheirShare) {
  Sampler sampler;
  sampler.reseed(1);
  constexpr int kRounds = 4'000'000;
  double small = 0;
  for (int round = 0; round < kRounds; ++round) {
    ASSERT_EQ(offer(sampler, 3 << 20), 3 << 20);
    small += offer(sampler, 3072);
  }
  EXPECT_NEAR(small / (3072.0 * kRounds), 1, 0.02);
}

TEST(Sampler, AThreadsFirstBlockIsNotFavoured) {
  double sum = 0;
  constexpr int kThreads = 400'000;
  for (int thread = 1; thread <= kThreads; ++thread) {
    Sampler sampler;
    sampler.reseed(thread);
    sum += offer(sampler, 30'000);
  }
  EXPECT_NEAR(sum / (30'000.0 * kThreads), 1, 0.02);
}

class SampleTableTest : public testing::Test {
 protected:
  SampleTableTest() { tables_->header.interval = kInterval; }

  void add(uintptr_t address, uint64_t size, BlockKind kind, double probability = 1) {
    table_->add(*tables_, {address, size, size, 1, 0, kind, 0}, probability, 1);
  }

  [[nodiscard]] double weight() const {
    double sum = 0;
    for (const protocol::Sample& sample : tables_->samples) {
      if (Block block{}; sample.read(block)) sum += static_cast<double>(block.weight);
    }
    return sum;
  }

  std::unique_ptr<protocol::Tables> tables_ = std::make_unique<protocol::Tables>();
  std::unique_ptr<SampleTable> table_ = std::make_unique<SampleTable>();
};

TEST_F(SampleTableTest, ABlockStaysVisibleUntilItsFreeHasReturned) {
  add(0x1000, 64, BlockKind::kMalloc);
  add(0x1040, 64, BlockKind::kMalloc);
  const auto slot = table_->detach(*tables_, 0x1000);
  EXPECT_FALSE(table_->holds(*tables_, 0x1000));
  EXPECT_TRUE(table_->holds(*tables_, 0x1040));
  EXPECT_EQ(weight(), 128);
  table_->release(*tables_, slot);
  EXPECT_EQ(weight(), 64);
}

TEST_F(SampleTableTest, AMissedFreeDoesNotBecomeALeak) {
  for (int round = 0; round < 3; ++round) add(0x1000, 64, BlockKind::kMalloc);
  EXPECT_EQ(weight(), 64);
}

TEST_F(SampleTableTest, MappingsMatchAModelOfPages) {
  std::mt19937 random(1);
  std::vector<bool> mapped(256);
  for (int round = 0; round < 300; ++round) {
    const size_t first = random() % 224;
    const size_t count = 1 + random() % 32;
    const bool maps = random() % 2 == 0;
    table_->unmap(*tables_, (first + 1) * 4096, (first + count + 1) * 4096);
    if (maps) add((first + 1) * 4096, count * 4096, BlockKind::kAnonymousMapping);
    std::fill_n(mapped.begin() + static_cast<ptrdiff_t>(first), count, maps);
    ASSERT_NEAR(weight(),
                4096.0 * static_cast<double>(std::count(mapped.begin(), mapped.end(), true)), 300);
  }
}

TEST_F(SampleTableTest, KeepsWhatWasLiveAtTheHighestInstantSinceTheLastReading) {
  using Sizes = std::map<uintptr_t, uint64_t>;
  const auto total = [](const Sizes& sizes) {
    uint64_t sum = 0;
    for (const auto& [address, size] : sizes) sum += size;
    return sum;
  };
  std::mt19937 random(1);
  protocol::HighWater& mark = tables_->high_water[0];
  Sizes live;
  for (int reading = 0; reading < 200; ++reading) {
    Sizes highest = live;
    for (int event = 0; event < 50; ++event) {
      const uintptr_t address = 4096 * (1 + random() % 40);
      if (live.erase(address) != 0) {
        table_->release(*tables_, table_->detach(*tables_, address));
      } else {
        add(address, live[address] = 1 + random() % 4000, BlockKind::kMalloc);
      }
      if (total(live) > total(highest)) highest = live;
    }
    Sizes marked;
    for (const auto& sample : std::span(tables_->samples, tables_->header.sample_slots_used)) {
      protocol::Lifetime lifetime{};
      if (Block block{}; sample.read(block, lifetime) && lifetime.spans(mark.count))
        marked[block.address] += block.size;
    }
    ASSERT_EQ(marked, highest) << reading;
    mark.taken = mark.count.load();
  }
  EXPECT_LE(tables_->header.sample_slots_used, 2 * 40 + 1);
}

TEST_F(SampleTableTest, AFullTableLowersTheRateWithoutBias) {
  Sampler sampler;
  sampler.reseed(2);
  constexpr uint64_t kSize = 100'000;
  constexpr uint64_t kCount = 1'500'000;
  for (uint64_t at = 1; at <= kCount; ++at) {
    const double probability =
        sampler.skips(kSize) ? 0 : sampler.decide(kSize, tables_->header.interval);
    if (probability > 0) add(at * kSize, kSize, BlockKind::kMalloc, probability);
  }
  EXPECT_GE(tables_->header.interval, 8 * kInterval);
  EXPECT_NEAR(weight() / (kSize * kCount), 1, 0.02);
}

}  // namespace
}  // namespace memwhy::probe
