#include "analyze/holder_paths.h"

#include <gtest/gtest.h>

namespace memwhy {
namespace {

TEST(Paths, OneItemHoldsAStacksBlocksEvenIfTheRestOfItsListWasSoughtToo) {
  constexpr StackId kLoaded = 1;
  constexpr StackId kLeaked = 2;
  Search search{.hops = {{.link = Link::kModule, .label = "__main__"},
                         {.parent = 0, .link = Link::kAttribute, .label = "rows", .length = 99}}};
  for (uint32_t row = 0; row < 20; ++row) {
    search.hops.push_back({.parent = 1, .link = Link::kIndex, .label = std::to_string(row)});
    search.targets.push_back({.stack = kLoaded, .hop = 2 + row, .weight = 10 * kMiB});
    search.targets.push_back({.stack = kLeaked, .hop = 2, .weight = kMiB});
  }
  const Paths paths(search, nullptr);
  EXPECT_EQ(paths.text_of(paths.holder_of(search.targets[0])), "rows");
  EXPECT_EQ(paths.text_of(paths.holder_of(search.targets[1])), "rows[0]");
}

}  // namespace
}  // namespace memwhy
