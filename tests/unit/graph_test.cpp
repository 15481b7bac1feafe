// The reader of object graphs, on heaps whose every word is known.

#include <gtest/gtest.h>

#include <random>

#include "analyze/holder_paths.h"
#include "analyze/holder_tree.h"
#include "built_heap.h"
#include "collect/graph/dominators.h"

namespace memwhy::graph {
namespace {

class GraphTest : public testing::Test {
 protected:
  std::vector<Address> blocks(size_t count) {
    std::vector<Address> made(count);
    for (Address& block : made) block = heap_.bytes(64 << 10);
    return made;
  }

  // "(none)" stands for the targets that nothing reaches.
  static std::set<std::string> holders_in(const Search& search) {
    const Paths paths(search, nullptr);
    std::set<std::string> names;
    for (const Target& target : search.targets)
      names.insert(target.hop ? paths.text_of(paths.holder_of(target)) : "(none)");
    return names;
  }

  using Names = std::set<std::string>;
  BuiltHeap heap_;
  std::vector<Address> leaked_ = blocks(12);
};

TEST_F(GraphTest, NamesTheShortestWayAndReadsNoPayload) {
  const Address kept = heap_.list(leaked_);
  heap_.define({{"a_long_way", heap_.list({heap_.list({kept})})}, {"kept", kept}});
  const Search search = heap_.search(leaked_).search;
  EXPECT_EQ(search.outcome, SearchOutcome::kComplete);
  EXPECT_EQ(holders_in(search), Names{"kept"});
  for (const Target& target : search.targets) EXPECT_TRUE(is_dominated_at(target, 1));
  for (const Address block : leaked_)
    EXPECT_FALSE(heap_.pages_read.contains(block / kPage * kPage + 2 * kPage));
}

TEST_F(GraphTest, ATrifleThatIsStillMissingIsLeftOutAndNotCalledLost) {
  std::vector<Address> sought = blocks(60);
  heap_.define({{"kept", heap_.list(sought)}});
  sought.push_back(leaked_[0]);
  EXPECT_EQ(holders_in(heap_.search(sought).search), Names{"kept"});
  sought.push_back(leaked_[1]);
  EXPECT_EQ(holders_in(heap_.search(sought).search), (Names{"kept", "(none)"}));
}

TEST_F(GraphTest, ASecondHolderIsNoDominator) {
  heap_.define({{"first", heap_.list(leaked_)}, {"second", heap_.list(leaked_)}});
  const Result result = heap_.search(leaked_);
  const Paths paths(result.search, nullptr);
  for (const Target& target : result.search.targets) {
    EXPECT_FALSE(is_dominated_at(target, 1));
    EXPECT_EQ(paths.other_holder_of(target), "second");
  }
  const HolderNode shared = holder_tree(*result.census).at(2);
  EXPECT_EQ(std::tuple(shared.parent, shared.name), std::tuple(1, "first[...]"));
  EXPECT_TRUE(shared.shared_with.starts_with("second"));
}

TEST_F(GraphTest, TellsGarbageFromWhatNativeCodeHoldsAndWhatIsLost) {
  const Address cycle = heap_.list({0, leaked_[0]});
  heap_.set_item(cycle, 0, cycle);
  heap_.list({leaked_[1]});
  heap_.define({});
  EXPECT_EQ(holders_in(heap_.search({leaked_[0]}).search), Names{"list[0]"});
  EXPECT_EQ(holders_in(heap_.search({leaked_[1]}).search),
            Names{"(a list that native code holds)[0]"});
  EXPECT_EQ(holders_in(heap_.search({leaked_[2]}).search), Names{"(none)"});
}

TEST_F(GraphTest, FollowsAChainOfAnyLength) {
  Address head = heap_.list(leaked_);
  for (int links = 0; links < 200'000; ++links) head = heap_.list({head});
  heap_.define({{"head", head}});
  EXPECT_EQ(holders_in(heap_.search(leaked_).search), Names{"head"});
}

TEST_F(GraphTest, LeavesSwappedPagesAloneAndSaysSo) {
  heap_.define({{"kept", heap_.list(leaked_)}});
  heap_.swapped = {leaked_[3] / kPage * kPage};
  EXPECT_EQ(heap_.search(leaked_).search.outcome, SearchOutcome::kSwappedOut);
  EXPECT_FALSE(heap_.pages_read.contains(*heap_.swapped.begin()));
}

TEST_F(GraphTest, GivesUpWhenItsMemoryOrItsRoomRunsOut) {
  heap_.define(
      {{"dataset", heap_.list(std::vector(100'000, leaked_[0]))}, {"kept", heap_.list(leaked_)}});
  EXPECT_EQ(heap_.search(leaked_, {.memory = 256 * kKiB}).search.outcome,
            SearchOutcome::kOutOfMemory);
  const Result result = heap_.search(leaked_, {.has_room = [] { return false; }});
  EXPECT_EQ(result.search.outcome, SearchOutcome::kOutOfMemory);
  EXPECT_FALSE(result.census);
}

TEST_F(GraphTest, AWalkThatIsCutShortHasSeenTheVariablesAfterADataset) {
  heap_.define(
      {{"dataset", heap_.list(std::vector(100'000, leaked_[0]))}, {"kept", heap_.list(leaked_)}});
  const Search search = heap_.search(leaked_, {.memory = 256 * kKiB}).search;
  EXPECT_EQ(search.outcome, SearchOutcome::kOutOfMemory);
  EXPECT_EQ(holders_in(search), Names{"kept"});
}

TEST_F(GraphTest, AListThatWasReplacedSinceTheWalkHasNoLength) {
  const Address kept = heap_.list(leaked_);
  heap_.define({{"kept", kept}});
  heap_.on_read = [&](Address page) {
    if (page == leaked_[5] / kPage * kPage) heap_.put(kept + 16, 1);
  };
  const Search search = heap_.search(leaked_).search;
  EXPECT_EQ(std::ranges::find(search.hops, "kept", &Hop::label)->length, std::nullopt);
}

// As in `history = history + [row]`, where each list has the address of an earlier one that died.
TEST_F(GraphTest, AVariableThatIsBoundAnewEveryFewReadingsIsFollowed) {
  const std::vector<Address> sought = blocks(300);
  std::vector<Address> copies;
  for (int copy = 0; copy < 3; ++copy) {
    const Address full = heap_.list(sought);
    heap_.put(full, 0);
    heap_.malloc(5 * kPage);
    copies.push_back(heap_.list({}));
    heap_.put(copies.back() + 24, heap_.get(full + 24));
    heap_.malloc(2 * kPage);
  }
  heap_.define({{"history", copies[0]}});
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    heap_.on_read = [&, step = size_t{0}, left = 0U](Address /*page*/) mutable {
      if (left-- > 0) return;
      left = 2 + random() % 6;
      heap_.put(heap_.variable(1), copies[++step % 3]);
      for (size_t at = 0; at < 3; ++at) {
        heap_.put(copies[at], at == (step + 1) % 3 ? 0 : 1);
        heap_.put(copies[at] + 16, at == step % 3 ? sought.size() : 0);
      }
    };
    ASSERT_EQ(holders_in(heap_.search(sought).search), Names{"history"}) << seed;
  }
}

TEST_F(GraphTest, ABlockThatOneWalkMissesIsNotLost) {
  const Address kept = heap_.list({0});
  heap_.define({{"kept", kept}, {"later", leaked_[5]}});
  // The job stores it just after the walk has passed.
  heap_.on_read = [&](Address page) {
    if (page == leaked_[5] / kPage * kPage) heap_.set_item(kept, 0, leaked_[0]);
  };
  EXPECT_EQ(holders_in(heap_.search({leaked_[0]}).search), Names{"kept[0]"});
}

TEST_F(GraphTest, AThreadThatStandsBetweenTwoFramesIsWaitedFor) {
  heap_.define({});
  const Address running = heap_.call("main", "kept", heap_.list(leaked_));
  const Address frame = heap_.get(running);
  heap_.put(running, leaked_[0]);
  // It goes on after more looks than two walks give a thread that sleeps.
  heap_.on_read = [&, looks = 0](Address page) mutable {
    if (page == running / kPage * kPage && ++looks == 75) heap_.put(running, frame);
  };
  EXPECT_EQ(holders_in(heap_.search(leaked_).search), Names{"main(): kept"});
}

TEST_F(GraphTest, AVariableThatHasGoneByTheEndNamesNothing) {
  heap_.define({{"kept", heap_.list(leaked_)}});
  heap_.on_read = [&](Address page) {
    if (page == leaked_[5] / kPage * kPage) heap_.clear_variables();
  };
  const Search search = heap_.search(leaked_).search;
  EXPECT_EQ(search.outcome, SearchOutcome::kFailed);
  EXPECT_TRUE(search.targets.empty());
}

bool reaches(const std::vector<std::pair<Vertex, Vertex>>& arcs, Vertex goal, Vertex without) {
  std::set<Vertex> seen{0};
  for (size_t before = 0; before != seen.size();) {
    before = seen.size();
    for (const auto& [from, to] : arcs) {
      if (from != without && to != without && seen.contains(from)) seen.insert(to);
    }
  }
  return seen.contains(goal);
}

TEST(Dominators, AreThoseWithoutWhichAVertexIsNotReached) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const Vertex count = 2 + random() % 12;
    std::vector<std::pair<Vertex, Vertex>> arcs(count + random() % count);
    for (auto& arc : arcs) arc = {random() % count, random() % count};
    const std::vector<Vertex> dominators = immediate_dominators(count, arcs);
    for (Vertex vertex = 1; vertex < count; ++vertex) {
      std::set<Vertex> found;
      std::set<Vertex> expected;
      for (Vertex at = dominators[vertex]; at != kNoVertex; at = dominators[at]) found.insert(at);
      for (Vertex other = 0; other < count && reaches(arcs, vertex, kNoVertex); ++other) {
        if (other != vertex && !reaches(arcs, vertex, other)) expected.insert(other);
      }
      ASSERT_EQ(found, expected) << seed;
    }
  }
}

TEST(NativeClasses, LoseTheirTemplateArguments) {
  EXPECT_EQ(demangle_class("N3c1010TensorImplE"), "c10::TensorImpl");
  EXPECT_EQ(demangle_class("*N5torch12_GLOBAL__N_14NodeIiEE"), "torch::Node");
  EXPECT_EQ(demangle_class("St23_Sp_counted_ptr_inplaceIiE"), "std");
  EXPECT_EQ(demangle_class("St23_Sp_counted_ptr_inplaceIN5arrow9ArrayDataESaIvEE"),
            "arrow::ArrayData");
  EXPECT_EQ(demangle_class("N99cut"), "");
}

}  // namespace
}  // namespace memwhy::graph
