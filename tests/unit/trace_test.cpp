#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "collect/proc.h"
#include "model/invariants.h"
#include "model/recording/writer.h"
#include "supervise/recording/recorder_process.h"
#include "trace/assertion.h"
#include "trace/log.h"

namespace memwhy {
namespace {

using testing::HasSubstr;
using trace::AssertionFailure;

class Assertions : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder);
    ASSERT_EQ(trace::start_log((folder + "/log").c_str()), std::nullopt);
  }
  void TearDown() override {
    trace::start_log(nullptr);
    std::filesystem::remove_all(folder);
  }
  [[nodiscard]] std::string logged() const { return proc::read_file(folder + "/log"); }

  std::string folder = testing::TempDir() + "memwhy-trace-" + std::to_string(getpid());
};

TEST_F(Assertions, ThrowAndLogOnlyIfFalse) {
  const int parts = 2;
  MEMWHY_ASSERT(parts == 2);
  EXPECT_EQ(logged(), "");
  EXPECT_THAT([&] { MEMWHY_ASSERT(parts == 3); },
              testing::ThrowsMessage<AssertionFailure>(HasSubstr("a bug in memwhy")));
  EXPECT_THAT(logged(), testing::ContainsRegex("failed at trace_test.cpp:[0-9]+: parts == 3\n"));
}

TEST_F(Assertions, KeepBrokenEvidenceOut) {
  const Evidence evidence{.processes = {{}}, .periods = {{.id = 0, .end = 1}}};
  const auto check = [&](auto spoil) {
    Period period{.id = 1, .end = 2, .accounts = {{}}, .usage = {{}}};
    spoil(period);
    assert_fits(evidence, period);
  };
  check([](Period&) {});
  EXPECT_THROW(check([](Period& period) { period.end = 0.5; }), AssertionFailure);
  EXPECT_THROW(check([](Period& period) { period.usage[0].stack = 1; }), AssertionFailure);
  EXPECT_THROW(check([](Period& period) { period.accounts.emplace_back(); }), AssertionFailure);
  EXPECT_THROW(check([](Period& period) { period.accounts[0].ledger[Part::kLive] = -1; }),
               AssertionFailure);
  EXPECT_THROW(assert_fits(evidence, Search{.targets = {{.hop = 0}}}), AssertionFailure);
}

// This process stands for the supervisor, which has to outlive the failure.
TEST_F(Assertions, EndOnlyTheRecorder) {
  const std::string path = folder + "/run.memwhy";
  create_recording(path, {}, false);
  testing::internal::CaptureStderr();
  RecorderProcess recorder(Listener(), {.attempt = -1}, path, {}, {});
  const bool is_whole = recorder.finish().is_whole;
  waitpid(recorder.pid(), nullptr, 0);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("stopped recording to " + path + ": this is a bug in memwhy"));
  EXPECT_FALSE(is_whole);
  EXPECT_THAT(logged(), HasSubstr(std::to_string(recorder.pid()) + " assertion failed"));
}

}  // namespace
}  // namespace memwhy
