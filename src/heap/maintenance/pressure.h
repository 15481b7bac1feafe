// How near the process is to a limit on its memory: its cgroups', the machine's, or its own.
#pragma once

#include <cstdint>
#include <string_view>

namespace memwhy::heap {

enum class Pressure : uint8_t {
  kNone,
  kNear,      // Other processes could use up the rest before we look again.
  kCritical,  // Under a tenth is left.
};

class PressureGauge {
 public:
  // `root` stands for "/" in tests.
  explicit PressureGauge(const char* root = "") : root_(root) {}

  Pressure read();

 private:
  static constexpr int kMostGroups = 4;
  static constexpr size_t kLongestPath = 512;
  struct Group {
    char folder[kLongestPath];
    int64_t limit;
    bool is_v1;
  };

  void find_groups();
  void add_groups(std::string_view path, bool is_v1);
  Pressure of_group(const Group& group);
  Pressure of_machine();
  Pressure of_address_space();
  // Valid until the next call. Empty if there is no such file.
  std::string_view load(const char* folder, const char* file);

  const char* root_;
  uint32_t readings_ = 0;
  bool is_overcommit_strict_ = false;
  int group_count_ = 0;
  Group groups_[kMostGroups];
  char text_[4096];
};

}  // namespace memwhy::heap
