#include <gmock/gmock.h>
#include <sys/mman.h>

#include <random>

#include "analyze/diagnose.h"
#include "collect/integrations/dotnet/loaded_code.h"
#include "collect/proc.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

using dotnet::Assembly;

constexpr uint32_t kRows = 100;

std::vector<std::string> classes_of(const Assembly& assembly) {
  std::vector<std::string> names;
  for (uint32_t row = 1; row < kRows; ++row) names.push_back(assembly.class_name(row));
  return names;
}

TEST(DotnetAssembly, NamesClassesWithTheirNamespacesAndOuterClasses) {
  EXPECT_THAT(classes_of(Assembly(DOTNET_HOOK)),
              testing::IsSupersetOf({"StartupHook", "Memwhy.Reports", "Memwhy.Reports+Marker"}));
}

// The examples of ECMA-335, II.23.2.
TEST(DotnetAssembly, ReadsCompressedNumbers) {
  using namespace std::string_view_literals;
  dotnet::Cursor cursor{"\x03\xae\x57\xc0\x00\x40\x00\x7b\x80\x01\xdf\xff\xff\xfe"sv};
  for (const uint32_t wanted : {3, 0x2e57, 0x4000}) EXPECT_EQ(cursor.take_compressed(), wanted);
  for (const int32_t wanted : {-3, -8192, 268435455}) EXPECT_EQ(cursor.take_signed(), wanted);
}

TEST(DotnetAssembly, ADamagedFileGivesShortAnswersOrNone) {
  const std::string whole = proc::read_file(DOTNET_HOOK);
  std::mt19937 random(16);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 300; ++round) {
    std::string bytes = round % 4 == 0 ? whole.substr(0, random() % whole.size()) : whole;
    for (int changes = 0; changes < round && !bytes.empty(); ++changes)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    const Descriptor file(memfd_create("assembly", 0));
    ASSERT_EQ(write(file.get(), bytes.data(), bytes.size()), bytes.size());
    Assembly assembly("/proc/self/fd/" + std::to_string(file.get()));
    for (uint32_t row = 0; row < kRows; ++row) {
      EXPECT_LT(assembly.class_name(row).size(), 4096);
      EXPECT_TRUE(assembly.statements_of(row).empty());
      EXPECT_LT(assembly.find_call(row, "Sleep", 0, UINT32_MAX).value_or(0), bytes.size());
    }
  }
}

TEST(DotnetLoadedCode, AnEntryThatDoesNotFitEndsTheList) {
  const auto list = std::make_unique<protocol::LoadedList>();
  const protocol::Loaded entry{protocol::Loaded::Kind::kClass, 5, 0x1000, 0x2000};
  list->words[0] = sizeof entry;
  std::memcpy(static_cast<void*>(&list->words[1]), &entry, sizeof entry);
  list->words[4] = UINT64_MAX;
  dotnet::LoadedCode code(getpid(), *list);
  EXPECT_EQ(code.classes().size(), 1);
  EXPECT_EQ(code.classes().at(0x1000).token, 5);
}

Frame method(const std::string& name, int line) {
  return {Language::kDotnet, name, "/project/Program.cs", line, "job"};
}

// The frames of a real recording are shared between its stacks.
void share_frames(Evidence& evidence) {
  for (Stack& stack : evidence.stacks) {
    const auto first = std::ranges::find(evidence.frames, evidence.frames[stack.frame]);
    stack.frame = static_cast<uint32_t>(first - evidence.frames.begin());
  }
}

Findings with_inner_line_until(Seconds inner_ends) {
  SimulatedRun run;
  run.evidence.processes[0] = {.pid = 7, .probed = true, .flags = protocol::kRunsDotnet};
  const Frame outer = method("Job.Train", 41);
  const Frame native = native_frame("THSNN_linear");
  run.allocate({outer, method("Net.forward", 18), native}, climbing(30, inner_ends));
  run.allocate({outer, native}, [](Seconds now) { return climbing(30)(std::max(0.0, now - 4)); });
  share_frames(run.evidence);
  run.run(10);
  return diagnose(run.evidence).findings;
}

TEST(DotnetLines, ALeakWhoseMethodGetsInlinedStaysOneFinding) {
  const Findings findings = with_inner_line_until(4);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].site.value_or(Frame{}).line, 18);
  EXPECT_NEAR(static_cast<double>(findings[0].bytes) / kMiB, 300, 15);
}

TEST(DotnetLines, AnInnerLineThatGoesOnKeepsItsOwnFinding) {
  const Findings findings = with_inner_line_until(10);
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0].site.value_or(Frame{}).line, 18);
}

}  // namespace
}  // namespace memwhy
