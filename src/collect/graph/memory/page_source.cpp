#include "collect/graph/memory/page_source.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

namespace memwhy::graph {

Descriptor open_memory(int pid) {
  return Descriptor(open(proc::path(pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
}

ProcessPages::ProcessPages(int pid, Descriptor memory)
    : pid_(pid),
      memory_(std::move(memory)),
      pagemap_(open(proc::path(pid, "pagemap").c_str(), O_RDONLY | O_CLOEXEC)),
      uses_swap_(proc::field(proc::read_file(proc::path(pid, "status")), "VmSwap:") > 0) {}

std::vector<proc::Mapping> ProcessPages::mappings() {
  auto all = proc::parse_mappings(
      proc::read_file(proc::path(pid_, proc::is_emulated() ? "smaps" : "maps")));
  if (proc::is_emulated()) sizes_ = all;
  has_ended_ |= all.empty();
  return all;
}

// Where pagemap is closed to us, all is resident.
PageSource::Residency ProcessPages::residency(Address chunk) {
  std::array<uint64_t, kPagesInChunk> entries{};
  Residency pages;
  if (pread(pagemap_.get(), entries.data(), sizeof entries,
            static_cast<off_t>(chunk / kPage * sizeof entries[0])) != sizeof entries) {
    pages.present.set();
    return pages;
  }
  for (size_t at = 0; at < entries.size(); ++at) {
    pages.present[at] = (entries[at] >> 63) != 0;
    pages.swapped[at] = (entries[at] >> 62 & 1) != 0;
  }
  // A page that the kernel is moving looks swapped too.
  if (!uses_swap_) pages.present |= std::exchange(pages.swapped, {});
  return pages;
}

// gVisor gives the job a whole chunk of memory when we read a page that it has never touched, and
// does not tell which those are. Of a stack, it is the top that was touched. Elsewhere we read on
// until a few chunks have begun with a blank page.
bool ProcessPages::may_touch(Address page) {
  constexpr int kMostBlankChunks = 8;
  constexpr uint64_t kLargestGuard = 64 << 10;
  const auto mapping = std::ranges::upper_bound(sizes_, page, {}, &proc::Mapping::end);
  if (mapping == sizes_.end() || mapping->begin > page) return true;  // It is new, or none.
  const auto resident = static_cast<uint64_t>(mapping->resident);
  if (mapping->inode != 0 || resident + kChunk >= mapping->end - mapping->begin) return true;
  const bool has_guard = mapping != sizes_.begin() && mapping[-1].end == mapping->begin &&
                         mapping[-1].permissions.starts_with("---") &&
                         mapping[-1].end - mapping[-1].begin <= kLargestGuard;
  const bool is_stack = mapping->path == "[stack]" || (has_guard && resident <= 2 * kChunk);
  if (is_stack || resident == 0) return page >= mapping->end - resident;
  if (chunks_read_.contains(page / kChunk)) return true;
  if (blank_chunks_ == kMostBlankChunks) return false;
  chunks_read_.insert(page / kChunk);
  std::array<char, kPage> content{};
  if (pread(memory_.get(), content.data(), kPage, static_cast<off_t>(page)) == kPage &&
      content == std::array<char, kPage>{})
    ++blank_chunks_;
  return true;
}

// The file belongs to one address space, and reads as empty when that is gone.
bool ProcessPages::read(Address page, void* into) {
  if (proc::is_emulated() && !may_touch(page)) return false;
  const ssize_t size = pread(memory_.get(), into, kPage, static_cast<off_t>(page));
  has_ended_ |= size == 0;
  return size == kPage;
}

}  // namespace memwhy::graph
