#include <gtest/gtest.h>

#include <csignal>

#include "analyze/warnings.h"
#include "cli/quantities.h"
#include "supervise/failure.h"

namespace memwhy {
namespace {

TEST(Quantities, AreReadAsPeopleTypeThem) {
  for (const char* text : {"8G", "8 GiB", "8gb", "8Gi", " 8192m ", "8.0g", "8589934592",
                           "8 gigabytes", "8.589934592e9"})
    EXPECT_EQ(parse_size("", text), 8 * kGiB) << text;
  EXPECT_EQ(parse_size("", "1.5g"), 1536 * kMiB);
  EXPECT_EQ(parse_size_or_share("", "50 %", 8 * kGiB), 4 * kGiB);
  for (const char* text : {"60 MiB/min", "60MB/minute", "3600M/hr", "1 megabyte per second"})
    EXPECT_EQ(parse_rate("", text).bytes, kMiB) << text;
  EXPECT_TRUE(parse_rate("", "10M/step").is_per_step);
  for (const char* text :
       {"2min", "2 minutes", "1m60s", "1 min 60 secs", "2:00", "0:02:00", "120000ms", "0-00:02:00"})
    EXPECT_EQ(parse_duration("", text), 120) << text;
  EXPECT_EQ(parse_duration("", "0.5"), 0.5);
  for (const char* text : {"USR1", "sigusr1", "10"}) EXPECT_EQ(parse_signal("", text), SIGUSR1);
}

TEST(Quantities, AreRefusedIfUnclear) {
  for (const char* text : {"", "8", "64000", "8000000", "50%", "G", "-1G", "1,5G", "1.2.3G",
                           "8 gigs", "1e3M", "999999999T", "0x"})
    EXPECT_THROW(parse_size("", text), Failure) << text;
  for (const char* text : {"10M", "10/min", "10M/epoch"})
    EXPECT_THROW(parse_rate("", text), Failure);
  for (const char* text : {"", "1m30", "m", "1:", "1:2:3:4", "2 weeks", "1:75:00"})
    EXPECT_THROW(parse_duration("", text), Failure) << text;
  EXPECT_THROW(parse_size_or_share("", "150%", kGiB), Failure);
  EXPECT_THROW(parse_signal("", ""), Failure);
}

Diagnosis growing_at(int line, const std::optional<std::string>& holder = std::nullopt) {
  return {.findings = {{.explanation = {cause::kHeld},
                        .per_second = 1,
                        .site = Frame{.file = "train.py", .line = line},
                        .holder = holder}}};
}

TEST(Warnings, ComeOnceForAFindingThatLasts) {
  Warnings warnings;
  EXPECT_TRUE(warnings.due(growing_at(1), 0).empty());
  EXPECT_TRUE(warnings.due({}, 1).empty());
  EXPECT_TRUE(warnings.due(growing_at(1), 5).empty());
  EXPECT_EQ(warnings.due(growing_at(1, "kept"), 8).size(), 1);
  EXPECT_TRUE(warnings.due({}, 9).empty());
  for (const Seconds now : {10, 20}) EXPECT_TRUE(warnings.due(growing_at(2, "kept"), now).empty());
}

TEST(Warnings, WaitAMinuteForWhatMayBeLoadingUnlessTheLimitComesFirst) {
  Diagnosis diagnosis = growing_at(1, "dataset");
  diagnosis.findings[0].may_be_loading = true;
  Warnings patient;
  for (const Seconds now : {0, 10, 59}) EXPECT_TRUE(patient.due(diagnosis, now).empty());
  EXPECT_EQ(patient.due(diagnosis, 60).size(), 1);
  diagnosis.time_to_limit = 40;
  Warnings pressed;
  EXPECT_TRUE(pressed.due(diagnosis, 0).empty());
  EXPECT_EQ(pressed.due(diagnosis, 10).size(), 1);
}

TEST(Warnings, DoNotWaitWhenTheLimitIsClose) {
  Diagnosis diagnosis = growing_at(1);
  diagnosis.time_to_limit = 5;
  EXPECT_EQ(Warnings().due(diagnosis, 0).size(), 1);
}

}  // namespace
}  // namespace memwhy
