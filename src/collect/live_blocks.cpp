#include "collect/live_blocks.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "collect/proc.h"
#include "common/machine/memory.h"

namespace memwhy {
namespace {

using protocol::BlockKind;

constexpr uint64_t kPage = machine::kPageSize;
constexpr uint64_t kLargestBlock = uint64_t{1} << 46;
constexpr uint64_t kWholeBlockPages = 4096;  // Up to here, every page is looked at.
constexpr int kLongestWait = 8;
// Several looks can fall into one stall of the job. If a wait followed, a buffer that is being
// rebuilt would seem half empty when its original is already gone.
constexpr uint64_t kLargeBlock = 1 << 20;
constexpr int kLooksBeforeLargeOnesWait = 8;
constexpr double kNearlyFull = 0.97;  // As are most of Python's arenas, for good.

using Samples = std::vector<std::pair<size_t, protocol::Block>>;  // With their slots, in order.

// All at once, before any system call. Otherwise a buffer that is being replaced by a copy could be
// seen with the copy still empty and the original already gone.
Samples copy_samples(const protocol::Tables& tables) {
  const uint32_t slots = std::min(tables.header.sample_slots_used.load(), protocol::kMaxSamples);
  Samples samples;
  samples.reserve(slots);
  for (size_t slot = 1; slot < slots; ++slot) {
    protocol::Block block{};
    if (tables.samples[slot].read(block) && std::max(block.size, block.weight) <= kLargestBlock)
      samples.emplace_back(slot, block);
  }
  return samples;
}

}  // namespace

LiveBlocks::LiveBlocks(int pid, const protocol::Tables& tables)
    : tables_(tables), pagemap_(open(proc::path(pid, "pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {}

// An open pagemap belongs to one address space, and reads as empty when that is gone.
bool LiveBlocks::is_current() const {
  uint64_t entry = 0;
  return pread(pagemap_.get(), &entry, sizeof entry, 0) != 0;
}

void LiveBlocks::note_smaps(std::span<const proc::Mapping> mappings) {
  if (!proc::is_emulated()) return;
  std::vector<protocol::Block> blocks;
  for (const auto& [slot, block] : copy_samples(tables_)) {
    if (block.device == 0) blocks.push_back(block);
  }
  estimate_.update(mappings, blocks);
}

std::vector<LiveBlock> LiveBlocks::read() {
  std::vector<LiveBlock> blocks = peek();
  for (SlotState& state : slots_) state.is_new = false;
  return blocks;
}

// A block that is moved while its pages are counted seems to have lost some.
std::vector<LiveBlock> LiveBlocks::peek() {
  constexpr int kMostTries = 3;
  const auto may_have_moved = [this](const LiveBlock& live) {
    protocol::Block now{};
    return live.block.size >= kLargeBlock && slots_[live.slot].resident_share < kNearlyFull &&
           (!tables_.samples[live.slot].read(now) || now.address != live.block.address);
  };
  for (int tries = 1;; ++tries) {
    const uint32_t ended = tables_.header.moves_ended;
    std::vector<LiveBlock> blocks = measure();
    const uint32_t begun = tables_.header.moves_begun;
    const bool is_moving = begun != tables_.header.moves_ended;
    if (tries == kMostTries || begun == ended ||
        (!is_moving && std::ranges::none_of(blocks, may_have_moved)))
      return blocks;
  }
}

std::vector<LiveBlock> LiveBlocks::measure() {
  constexpr int kMostTries = 30;
  Samples samples;
  for (int tries = 1;; ++tries) {
    const uint32_t ended = tables_.header.moves_ended;
    samples = copy_samples(tables_);
    if (tables_.header.moves_begun == ended || tries == kMostTries) break;
    usleep(1000);
  }
  if (!samples.empty()) slots_.resize(std::max(slots_.size(), samples.back().first + 1));

  std::vector<LiveBlock> blocks;
  blocks.reserve(samples.size());
  for (const auto& [slot, block] : samples) {
    SlotState& state = slots_[slot];
    const bool is_new = state.born_ns != block.born_ns;
    if (is_new || state.address != block.address || state.size != block.size) {
      state = {block.born_ns, block.address, block.size};
    }
    state.is_new |= is_new;
    if (block.kind == BlockKind::kDeviceTensor) {
      state.resident_share = 1;
    } else if (proc::is_emulated()) {
      state.resident_share =
          block.kind == BlockKind::kAllocatorMapping ? 0 : estimate_.share(block);
    } else {
      refresh(state, block.kind);
    }
    const double resident = static_cast<double>(block.weight) * std::max(0.0, state.resident_share);
    blocks.push_back(
        {block, static_cast<Bytes>(resident), state.is_new, static_cast<uint32_t>(slot)});
  }
  return blocks;
}

std::vector<HighBlock> LiveBlocks::at_high(uint8_t device, uint64_t high, bool has_ended) const {
  const uint32_t slots = std::min(tables_.header.sample_slots_used.load(), protocol::kMaxSamples);
  std::vector<HighBlock> blocks;
  for (size_t slot = 1; slot < slots; ++slot) {
    protocol::Block block{};
    protocol::Lifetime lifetime{};
    if (!tables_.samples[slot].read(block, lifetime) || block.device != device ||
        !lifetime.spans(high) || !protocol::counts_as_live(block.kind) ||
        std::max(block.size, block.weight) > kLargestBlock)
      continue;
    const bool was_seen = slot < slots_.size() && slots_[slot].born_ns == block.born_ns &&
                          slots_[slot].address == block.address;
    const SlotState state = was_seen ? slots_[slot] : SlotState{};
    const bool is_whole = device != 0 || block.backed != 0 || block.size < kPage;
    const double share = is_whole ? 1 : std::max(0.0, state.resident_share);
    const auto resident = static_cast<Bytes>(static_cast<double>(block.weight) * share);
    // A block from malloc is usually being filled. A mapping is often a reserve.
    // Freeing a large one can take several readings, in which it seems to stay empty.
    const bool was_settled = state.wait > 0 && !state.has_shrunk;
    const bool is_known = was_seen && (!(has_ended || lifetime.has_ended()) || was_settled ||
                                       block.kind != BlockKind::kMalloc);
    blocks.push_back({block, resident, is_known ? 0 : static_cast<Bytes>(block.weight) - resident});
  }
  return blocks;
}

void LiveBlocks::refresh(SlotState& state, BlockKind kind) const {
  // A heap block's pages stay while it lives. A mapping's can be dropped.
  const bool stays =
      kind == BlockKind::kMalloc || kind == BlockKind::kArena || kind == BlockKind::kUnsampledArena;
  if (kind == BlockKind::kSmallObject || (stays && state.size < kPage)) state.resident_share = 1;
  if (kind == BlockKind::kAllocatorMapping) return;  // Only its bounds matter.
  if (kind == BlockKind::kSmallObject || (stays && state.resident_share == 1)) return;
  if (state.waited++ < state.wait) return;
  const double share = resident_share(state.address, state.size);
  if (share < 0) return;
  state.unchanged = share == state.resident_share ? state.unchanged + 1 : 0;
  const bool may_be_filling =
      state.size >= kLargeBlock && share < (kind == BlockKind::kMalloc ? 1 : kNearlyFull);
  const bool is_settled = state.unchanged >= (may_be_filling ? kLooksBeforeLargeOnesWait : 1);
  state.wait = is_settled ? std::min(2 * state.wait + 1, kLongestWait) : 0;
  state.waited = 0;
  state.has_shrunk |= share < state.resident_share;
  state.resident_share = share;
}

// A larger block is judged by one window in each of its equal parts. Their places in the parts
// differ, or they would all miss the ends of a pool's aligned buffers. Where pagemap is closed to
// us, all is resident. It is negative if the process has just ended.
double LiveBlocks::resident_share(uint64_t address, uint64_t size) const {
  const uint64_t first = address / kPage;
  const uint64_t pages = (address + std::max<uint64_t>(size, 1) - 1) / kPage - first + 1;
  const uint64_t windows =
      pages <= kWholeBlockPages ? 1 : std::clamp<uint64_t>(pages / 512, 16, 1024);
  const uint64_t width = windows == 1 ? pages : 4;
  const uint64_t leeway = pages / windows - width;

  std::array<uint64_t, kWholeBlockPages> entries;
  uint64_t present = 0;
  for (uint64_t window = 0; window < windows; ++window) {
    const double place = std::fmod(0.5 + static_cast<double>(window) * std::numbers::phi, 1);
    const uint64_t start = first + pages * window / windows +
                           static_cast<uint64_t>(place * static_cast<double>(leeway));
    const auto bytes = static_cast<ssize_t>(width * sizeof entries[0]);
    const ssize_t got =
        pread(pagemap_.get(), entries.data(), bytes, static_cast<off_t>(start * sizeof entries[0]));
    if (got != bytes) return got < 0 ? 1 : -1;
    constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
    present += std::count_if(entries.begin(), entries.begin() + width,
                             [](uint64_t entry) { return (entry & kPresentOrSwapped) != 0; });
  }
  return static_cast<double>(present) / static_cast<double>(windows * width);
}

}  // namespace memwhy
