#include "collect/probe_link.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "collect/untrusted.h"
#include "trace/log.h"

namespace memwhy {

ProbeLink::ProbeLink(ProcessId id, int pid, SharedTables tables, LiveBlocks blocks,
                     StackStore& store, Descriptor memory)
    : id_(id),
      tables_(std::move(tables)),
      blocks_(std::move(blocks)),
      dotnet_(pid, *tables_),
      stacks_(store, pid, *tables_, dotnet_),
      memory_(std::move(memory)) {}

void ProbeLink::read_header(Process& process, const RunClock& clock) const {
  const protocol::Header& header = tables_->header;
  process.flags = header.flags | (process.flags & protocol::kEmulatedKernel);
  process.python_version = header.python_version;
  process.sampling_interval = bounded(header.interval);
  process.samples_taken = bounded(header.samples_taken);
  process.kernel_peak = std::max(process.kernel_peak, bounded(header.kernel_peak));
  if (const uint64_t teardown = header.teardown_ns)
    process.teardown = std::clamp(clock.at(teardown), 0.0, process.teardown.value_or(clock.now()));
  // Python's last collections can take seconds before they free anything that the probe would see.
  uint64_t finalizing = 0;
  if (!process.teardown && header.finalizing != 0 &&
      pread(memory_.get(), &finalizing, sizeof finalizing, static_cast<off_t>(header.finalizing)) >
          0 &&
      finalizing != 0)
    process.teardown = clock.now();
}

std::optional<std::string> ProbeLink::read_settings(const std::set<std::string>& names) const {
  const auto read = [this](uint64_t address, auto& into) {
    return pread(memory_.get(), &into, sizeof into, static_cast<off_t>(address)) > 0;
  };
  uint64_t table = 0;
  std::array<uint64_t, 1024> entries{};
  if (!read(tables_->header.environment, table) || !read(table, entries)) return std::nullopt;
  std::string settings;
  for (const uint64_t entry : entries) {
    std::array<char, 96> letters{};
    if (entry == 0 || !read(entry, letters)) break;
    const std::string text(letters.data(), strnlen(letters.data(), letters.size()));
    if (names.contains(text.substr(0, text.find('='))))
      settings += (settings.empty() ? "" : " ") + text;
  }
  return settings;
}

void ProbeLink::symbolize(std::span<const LiveBlock> blocks) {
  for (const LiveBlock& live : blocks) {
    if (live.is_new) stacks_.translate(live.block.stack);
  }
}

void ProbeLink::add_marks(std::vector<MarkReading>& rows, const RunClock& clock) const {
  const Seconds now = clock.now();
  for (const protocol::Mark& mark : tables_->marks) {
    if (mark.is_named == 0) break;
    const Seconds closed = static_cast<Seconds>(mark.closed_ns) * 1e-9;
    const uint64_t since = mark.open_since_ns;
    const Seconds seconds = closed + (since != 0 ? now - clock.at(since) : 0);
    rows.push_back(
        {id_, text_of(mark.name), bounded(mark.count), std::clamp(seconds, 0.0, now + 1)});
  }
}

SampleSource ProbeLink::samples_for(const SearchOrder& order) {
  SampleSource source{tables_, {}, order.pools};
  for (const LiveBlock& live : blocks_.peek()) {
    if (const StackId stack = stacks_.translate(live.block.stack); order.stacks.contains(stack))
      source.stacks[live.block.stack] = stack;
  }
  return source;
}

Descriptor ProbeLink::memory() const {
  return Descriptor(fcntl(memory_.get(), F_DUPFD_CLOEXEC, 0));
}

Bytes ProbeLink::heap_cache() const { return bounded(tables_->header.heap_cache); }

Bytes ProbeLink::segment_bytes() const { return bounded(tables_->header.segment_bytes); }

// The first interval finds blocks of a hundred bytes. A job that makes many soon uses those samples
// up, and the second lasts eight times as long.
void ProbeLink::sample_finely() {
  constexpr int32_t kFineSamples = 4000;
  constexpr std::array<uint32_t, 2> kShifts{7, 4};
  if (fine_rounds_ == kShifts.size() || tables_->control.fine_samples > 0) return;
  const uint32_t shift = kShifts[fine_rounds_++];
  tables_->control.fine_shift = shift;
  tables_->control.fine_samples = kFineSamples;
  trace::log("asked process {} to sample {} times as finely", id_, 1U << shift);
}

}  // namespace memwhy
