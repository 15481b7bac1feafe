// Reads one probe's high-water marks, and the request that it last saw refused.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "collect/clock.h"
#include "collect/live_blocks.h"
#include "collect/symbols/stack_translator.h"
#include "model/peaks.h"

namespace memwhy {

class HighWaterReader {
 public:
  struct High {
    std::optional<Seconds> time;  // Empty if it was as high at the reading before.
    std::vector<HighBlock> blocks;
  };

  HighWaterReader(protocol::Tables& tables, const LiveBlocks& blocks, StackTranslator& stacks)
      : tables_(tables), blocks_(blocks), stacks_(stacks) {}

  // The highest instant since the last call. Empty if nothing has happened since, or if new highs
  // come faster than they can be read, in which case the present is as good.
  std::optional<High> take(DeviceId device, bool has_ended, const RunClock& clock);

  // It opens libraries for the stacks, so it is only for blocks that will be kept.
  std::vector<BlockGroup> group(std::span<const HighBlock> blocks, const RunClock& clock);

  // Each refusal is given once, without its blocks. They are those of that memory's next `take`.
  std::optional<FailedAllocation> take_refusal(const RunClock& clock);
  [[nodiscard]] bool went_on() const { return tables_.refusal.went_on != 0; }

  void allow_pauses(bool are_allowed) { tables_.control.pauses_when_refused = are_allowed ? 1 : 0; }
  // Whether a thread that was refused may be waiting for `resume`.
  [[nodiscard]] bool is_paused() const;
  void resume() { tables_.refusal.seen = refusal_version_; }

 private:
  protocol::Tables& tables_;
  const LiveBlocks& blocks_;
  StackTranslator& stacks_;
  std::array<uint64_t, 1 + protocol::kMaxDevices> taken_{};
  uint32_t refusal_version_ = 0;
};

}  // namespace memwhy
