// Which searches are made for a peak, and which of them names its holders.

#include <gtest/gtest.h>

#include "analyze/diagnose.h"
#include "analyze/peak/search_policy.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

// `main` calls NumPy's `ones`, which fills an array and returns it. The peak is after 5 s.
class PeakHoldersTest : public testing::Test {
 protected:
  PeakHoldersTest() {
    job_.run(10);
    job_.evidence.peaks = {{0, kHost, 5, {{stack_, BlockKind::kMalloc, 0, kGiB, kGiB}}}};
  }

  void see(Seconds time, const std::string& function, const std::string& variable) {
    job_.evidence.peak_searches.push_back(
        {.time = time,
         .hops = {{{}, Link::kFrame, function}, {0, Link::kLocal, variable, "numpy.ndarray"}},
         .targets = {{stack_, 1, kGiB, kGiB}}});
  }

  std::string holder() { return diagnose(job_.evidence).peak.holders.at(0).name; }

  bool is_search_due() { return policy_.next(job_.evidence).has_value(); }

  SimulatedRun job_;
  StackId stack_ = job_.allocate({{Language::kPython, "main", "/project/job.py", 1},
                                  {Language::kPython, "ones", "/env/site-packages/numpy/a.py", 1}},
                                 [](Seconds /*now*/) { return kGiB; });
  PeakSearchPolicy policy_;
};

TEST_F(PeakHoldersTest, ABlockThatALibraryWasFillingIsSoughtOnceMore) {
  ASSERT_TRUE(is_search_due());
  see(4.9, "ones", "a");
  ASSERT_TRUE(is_search_due());
  see(5.1, "ones", "a");
  EXPECT_FALSE(is_search_due());
}

TEST_F(PeakHoldersTest, ABlockThatTheJobHoldsIsNotSoughtAgain) {
  ASSERT_TRUE(is_search_due());
  see(4.9, "main", "rows");
  EXPECT_FALSE(is_search_due());
}

TEST_F(PeakHoldersTest, WhoGotTheBlockIsNamedRatherThanTheCallThatMadeIt) {
  see(5.001, "ones", "a");
  EXPECT_EQ(holder(), "ones(): a");
  see(5.01, "main", "rows");
  EXPECT_EQ(holder(), "main(): rows");
}

TEST_F(PeakHoldersTest, AnEarlierHolderIsNotNamedForWhatALibraryHadAtThePeak) {
  see(4.9, "main", "rows");
  see(5.5, "ones", "a");
  EXPECT_EQ(holder(), "ones(): a");
}

}  // namespace
}  // namespace memwhy
