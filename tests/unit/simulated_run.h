// Builds evidence for one Python process, as the recorder would.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/evidence.h"
#include "model/thinning.h"

namespace memwhy {

inline Frame python_frame(const std::string& file, int line) {
  return {Language::kPython, "step", file, line};
}
inline Frame native_frame(const std::string& function,
                          const std::string& library = "/usr/lib/libx.so") {
  return {.function = function, .library = library};
}

class SimulatedRun {
 public:
  using Level = std::function<Bytes(Seconds)>;

  Evidence evidence{
      .run = {.command = "python train.py", .memory_limit = 8 * kGiB},
      .processes = {{.pid = 7, .name = "python", .probed = true, .python_version = 0x030b0000}}};

  // `frames` run from the outermost.
  StackId allocate(const std::vector<Frame>& frames, const Level& level,
                   BlockKind kind = BlockKind::kMalloc) {
    StackId stack = 0;
    for (const Frame& frame : frames) {
      evidence.frames.push_back(frame);
      evidence.stacks.push_back({stack, static_cast<uint32_t>(evidence.frames.size() - 1)});
      stack = static_cast<StackId>(evidence.stacks.size() - 1);
    }
    sources_.push_back({stack, kind, level});
    return stack;
  }

  void set(Part part, const Level& level) { parts_.emplace_back(part, level); }

  // Goes on from where it stopped.
  void run(Seconds until, Seconds pace = 0.1) {
    while (evidence.duration() < until) {
      Period period{readings_++, evidence.duration() + pace, {{}}};
      Ledger& ledger = period.accounts[0].ledger;
      for (Source& source : sources_) {
        const Bytes now = source.level(period.end);
        ledger[Part::kLive] += now;
        period.usage.push_back({0, source.stack, source.kind, std::min(source.last, now),
                                std::max(source.last, now), now, now, now / kMiB,
                                std::max<Bytes>(0, now - source.last)});
        source.last = now;
      }
      for (const auto& [part, level] : parts_) ledger[part] = level(period.end);
      period.accounts[0].lowest = ledger;
      evidence.periods.push_back(period);
      thin(evidence.periods);
    }
  }

 private:
  struct Source {
    StackId stack;
    BlockKind kind;
    Level level;
    Bytes last = 0;
  };
  std::vector<Source> sources_;
  std::vector<std::pair<Part, Level>> parts_;
  int64_t readings_ = 0;
};

inline SimulatedRun::Level climbing(double mebibytes_per_second, Seconds until = 1e9) {
  return [=](Seconds now) {
    return static_cast<Bytes>(std::min(now, until) * mebibytes_per_second * kMiB);
  };
}

}  // namespace memwhy
