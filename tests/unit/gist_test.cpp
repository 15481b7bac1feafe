// How much of a piece of advice stands at the top of a report.

#include "output/gist.h"

#include <gtest/gtest.h>

namespace memwhy {
namespace {

TEST(Gist, EndsBeforeTheFirstAlternative) {
  EXPECT_EQ(opening_of("It grows. Use .item() there. Or clear it."),
            "It grows. Use .item() there.");
  EXPECT_EQ(opening_of("Clear it"), "Clear it");
  EXPECT_EQ(opening_of(""), "");
}

TEST(Gist, KeepsSentencesAndCommandsWhole) {
  const std::string command = "Run `job . Or " + std::string(200, 'x') + "`.";
  EXPECT_EQ(opening_of(command + " Then wait."), command);
  EXPECT_EQ(opening_of("Lower it. " + command), "Lower it.");
}

}  // namespace
}  // namespace memwhy
