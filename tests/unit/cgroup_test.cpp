#include "common/cgroup.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace memwhy::common {
namespace {

using testing::ElementsAre;

class CgroupTest : public testing::Test {
 protected:
  ~CgroupTest() override { std::filesystem::remove_all(root_); }

  void write(const std::string& file, const std::string& text) {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text;
  }
  std::vector<Cgroup> groups(const std::string& list) {
    write("proc/7/cgroup", list);
    std::vector<Cgroup> found;
    for_each_cgroup(buffer_, root_.c_str(), "7",
                    [&](const Cgroup& group) { found.push_back(group); });
    return found;
  }
  // Below /sys/fs/cgroup.
  std::vector<std::string> folders(const std::string& list) {
    const size_t top = (root_ / "sys/fs/cgroup").string().size();
    std::vector<std::string> found;
    for (const Cgroup& group : groups(list)) found.emplace_back(group.folder + top);
    return found;
  }

  const std::filesystem::path root_ = testing::TempDir() + "cgroup" + std::to_string(getpid());
  FileBuffer buffer_;
};

TEST_F(CgroupTest, ListsEachEnclosingGroupOnce) {
  EXPECT_THAT(folders("0::/pod/job\n"), ElementsAre("/pod/job", "/pod", ""));
  EXPECT_THAT(folders("0::/\n"), ElementsAre(""));
  EXPECT_THAT(folders("5:cpu:/a:memory:/b\n4:memory:/job\n0::/x:0::y"),
              ElementsAre("/memory/job", "/memory", "/x:0::y", ""));
  EXPECT_THAT(folders("\nnonsense\n"), ElementsAre());
}

TEST_F(CgroupTest, StillFindsTheOuterGroupsOfAPathThatIsTooLong) {
  EXPECT_THAT(folders("0::/pod/" + std::string(3000, 'x') + '\n'),
              ElementsAre(testing::StartsWith("/pod/x"), "/pod", ""));
}

TEST_F(CgroupTest, ReadsVersion2) {
  const Cgroup group = groups("0::/\n").at(0);
  EXPECT_EQ(group.oom_kills(buffer_), std::nullopt);
  write("sys/fs/cgroup/memory.max", "max\n");
  write("sys/fs/cgroup/memory.high", "4096\n");
  write("sys/fs/cgroup/memory.events", "oom 5\noom_kill 2\n");
  write("sys/fs/cgroup/memory.stat",
        "inactive_anon 9\nanon 100\nfile 9\nsec_pagetables 9\npagetables 3\nshmem 20\n"
        "slab_unreclaimable 4\n");
  EXPECT_EQ(group.limits(buffer_).hard, kNoLimit);
  EXPECT_EQ(group.limits(buffer_).high, 4096);
  EXPECT_EQ(group.unreclaimable(buffer_).processes, 120);
  EXPECT_EQ(group.unreclaimable(buffer_).kernel, 7);
  EXPECT_EQ(group.oom_kills(buffer_), 2);
}

TEST_F(CgroupTest, ReadsVersion1) {
  const std::vector<Cgroup> found = groups("4:memory:/job\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "8192\n");
  write("sys/fs/cgroup/memory/job/memory.oom_control", "oom_kill_disable 0\noom_kill 3\n");
  write("sys/fs/cgroup/memory/job/memory.stat", "shmem 9\ntotal_rss 100\ntotal_shmem 20\n");
  EXPECT_EQ(found.at(1).limits(buffer_).hard, kNoLimit);
  EXPECT_EQ(found.at(0).limits(buffer_).hard, 8192);
  EXPECT_EQ(found.at(0).limits(buffer_).high, kNoLimit);
  EXPECT_EQ(found.at(0).unreclaimable(buffer_).processes, 120);
  EXPECT_EQ(found.at(0).oom_kills(buffer_), 3);
}

}  // namespace
}  // namespace memwhy::common
