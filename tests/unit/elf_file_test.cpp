#include "collect/symbols/elf_file.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <string>

#include "collect/symbols/untrusted_file.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::Each;
using testing::StartsWith;

// Works on a copy of tests/programs/inlined.cpp, as it was built.
class ElfFileTest : public testing::Test {
 protected:
  void SetUp() override {
    std::ostringstream bytes;
    bytes << std::ifstream(fs::canonical("/proc/self/exe").parent_path() / "../programs/inlined")
                 .rdbuf();
    program_ = bytes.str();
    ASSERT_FALSE(program_.empty());
  }
  void TearDown() override { fs::remove(path_); }

  [[nodiscard]] ElfFile open(const std::string& bytes) const {
    std::ofstream(path_) << bytes;
    return {open_regular_file(path_), "/nowhere/inlined", ""};
  }

  // All of the program's code is in its first pages.
  static std::set<std::string> functions_in(ElfFile& file) {
    std::set<std::string> functions;
    for (uint64_t offset = 0; offset < 0x3000; offset += 3) {
      for (const Frame& frame : file.describe(offset)) functions.insert(frame.function);
    }
    return functions;
  }

  std::string program_;
  fs::path path_ = fs::temp_directory_path() / ("memwhy-elf-" + std::to_string(getpid()));
};

TEST_F(ElfFileTest, NamesInlinedFunctionsOnceTheFileIsDeleted) {
  ElfFile file = open(program_);
  fs::remove(path_);
  EXPECT_THAT(functions_in(file),
              testing::IsSupersetOf({"main", "store::make_buffer", "std::vector::reserve"}));
}

TEST_F(ElfFileTest, NamesByOffsetWhatIsNotElf) {
  for (const std::string& bytes : {std::string(), std::string("MZ text"), program_.substr(0, 20)})
    EXPECT_EQ(open(bytes).describe(0x1234).at(0).function, "inlined+0x1234");
  EXPECT_EQ(ElfFile({}, "/bin/sh", "").describe(0x1234).at(0).function, "sh+0x1234");
}

TEST_F(ElfFileTest, SurvivesAFileThatIsEmptiedWhileSignalsAreBlocked) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  ElfFile unread = open(program_);
  fs::resize_file(path_, 0);
  EXPECT_THAT(functions_in(unread), Each(StartsWith("inlined+0x")));
  ElfFile read = open(program_);
  EXPECT_THAT(functions_in(read), Contains("main"));
  fs::resize_file(path_, 0);
  EXPECT_THAT(functions_in(read), Contains("inlined+0x0"));
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

TEST_F(ElfFileTest, SurvivesDamage) {
  constexpr size_t kHeaders = 2500;  // They are at both ends.
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed() * GTEST_FLAG_GET(shuffle));
  for (int round = 0; round < 150; ++round) {
    std::string bytes = program_;
    for (int count = 1 << round % 8; count > 0; --count) {
      const size_t at =
          round % 3 == 0 ? bytes.size() - kHeaders + random() % (2 * kHeaders) : random();
      bytes[at % bytes.size()] = static_cast<char>(random());
    }
    ElfFile file = open(bytes);
    EXPECT_FALSE(functions_in(file).empty());
  }
}

}  // namespace
}  // namespace memwhy
