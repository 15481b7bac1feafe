#include "collect/graph/memory/page_source.h"

#include <fcntl.h>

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
  auto all = proc::parse_mappings(proc::read_file(proc::path(pid_, "maps")));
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

// The file belongs to one address space, and reads as empty when that is gone.
bool ProcessPages::read(Address page, void* into) {
  const ssize_t size = pread(memory_.get(), into, kPage, static_cast<off_t>(page));
  has_ended_ |= size == 0;
  return size == kPage;
}

}  // namespace memwhy::graph
