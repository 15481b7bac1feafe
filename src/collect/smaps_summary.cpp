#include "collect/smaps_summary.h"

#include <algorithm>
#include <set>
#include <vector>

#include "common/protocol/heap.h"
#include "common/protocol/preload.h"

namespace memwhy {
namespace {

using proc::Mapping;
using protocol::BlockKind;

enum class Use { kHeap, kStack, kLibraryData, kProbe, kManaged, kUnknown };

constexpr uint64_t kThreadHeapAlignment = 64 * kMiB;  // glibc's HEAP_MAX_SIZE
constexpr uint64_t kLargestGuard = 64 * kKiB;

Use use_of(const Mapping& mapping, const Mapping* before) {
  if (mapping.path == "[heap]" || protocol::is_in_heap(mapping.begin)) return Use::kHeap;
  if (mapping.path == "[stack]") return Use::kStack;
  if (mapping.inode != 0) return Use::kLibraryData;
  const bool adjoins = before != nullptr && before->end == mapping.begin;
  if (adjoins && before->inode == 0 && before->permissions.starts_with("---") &&
      before->end - before->begin <= kLargestGuard) {
    return Use::kStack;
  }
  if (adjoins && before->inode != 0 && before->permissions == "rw-p") return Use::kLibraryData;
  return mapping.begin % kThreadHeapAlignment == 0 ? Use::kHeap : Use::kUnknown;
}

std::vector<Use> uses_of(std::span<const Mapping> mappings,
                         std::span<const proc::AddressRange> managed) {
  std::vector<Use> uses;
  for (size_t at = 0; at < mappings.size(); ++at) {
    uses.push_back(use_of(mappings[at], at > 0 ? &mappings[at - 1] : nullptr));
    // NumPy asks for huge pages under each large array, which cuts a thread's heap into pieces.
    if (mappings[at].is_unreserved && at > 0 && uses[at - 1] == Use::kHeap &&
        mappings[at - 1].is_unreserved && mappings[at - 1].end == mappings[at].begin) {
      uses[at] = Use::kHeap;
    }
    for (const proc::AddressRange& range : managed) {
      if (mappings[at].inode == 0 && range.contains(mappings[at].begin)) uses[at] = Use::kManaged;
    }
    // The probe's variables follow its file, and madvise splits them in two.
    if (mappings[at].inode == 0 && at >= 2 && uses[at - 1] == Use::kLibraryData &&
        mappings[at - 2].path.ends_with(protocol::kProbeLibrary)) {
      uses[at] = Use::kProbe;
    }
  }
  return uses;
}

// How much of each mapping the probe's blocks account for. Neighbouring mappings merge in the
// kernel's list, so a block can lie inside one that seems to be something else.
std::vector<Bytes> claims_on(std::span<const Mapping> mappings, std::span<const LiveBlock> blocks) {
  std::vector<Bytes> claims(mappings.size());
  for (const auto& [block, resident, is_new, slot] : blocks) {
    if (block.kind == BlockKind::kSmallObject || block.kind > BlockKind::kAnonymousMapping)
      continue;
    const uint64_t end = block.address + block.size;
    for (auto mapping = std::ranges::upper_bound(mappings, block.address, {}, &Mapping::end);
         mapping != mappings.end() && mapping->begin < end; ++mapping) {
      const auto overlap = static_cast<double>(std::min(end, mapping->end) -
                                               std::max(block.address, mapping->begin));
      const double share = overlap / static_cast<double>(std::max<uint64_t>(block.size, 1));
      const auto claim =
          block.kind == BlockKind::kAllocatorMapping ? static_cast<Bytes>(block.weight) : resident;
      claims[mapping - mappings.begin()] += static_cast<Bytes>(share * static_cast<double>(claim));
    }
  }
  return claims;
}

Bytes in_data_files(std::span<const Mapping> mappings) {
  std::set<uint64_t> programs;
  for (const Mapping& mapping : mappings) {
    if (mapping.permissions.find('x') != std::string::npos) programs.insert(mapping.inode);
  }
  Bytes bytes = 0;
  for (const Mapping& mapping : mappings) {
    if (mapping.inode != 0 && !programs.contains(mapping.inode) && !mapping.is_shared_memory())
      bytes += mapping.resident - mapping.anonymous;
  }
  return std::max<Bytes>(bytes, 0);
}

// PSS over RSS, summed over mappings. Both start at 1, so that it is 1 where there are no pages.
struct PssRatio {
  double proportional = 1;
  double resident = 1;
  [[nodiscard]] double value() const { return std::clamp(proportional / resident, 0.0, 1.0); }
};

}  // namespace

SmapsSummary summarize_smaps(std::span<const Mapping> mappings, std::span<const LiveBlock> blocks,
                             std::span<const proc::AddressRange> managed) {
  const std::vector<Use> uses = uses_of(mappings, managed);
  const std::vector<Bytes> claims = claims_on(mappings, blocks);
  SmapsSummary result{.data_files = in_data_files(mappings)};
  PssRatio files;
  PssRatio shared;
  for (size_t at = 0; at < mappings.size(); ++at) {
    const Mapping& mapping = mappings[at];
    result.has_cuda |= mapping.path.find("/libcuda.so") != std::string::npos;
    if (mapping.path.starts_with("/memfd:memwhy ")) {
      result.tables += mapping.resident;
      continue;
    }
    if (mapping.resident > mapping.anonymous) {
      PssRatio& share = mapping.is_shared_memory() ? shared : files;
      const auto pages = static_cast<double>(mapping.resident - mapping.anonymous);
      share.resident += pages;
      share.proportional +=
          pages * static_cast<double>(mapping.proportional) / static_cast<double>(mapping.resident);
    }
    const Bytes swapped = mapping.permissions.ends_with('p') ? mapping.swapped : 0;
    const Bytes anonymous = mapping.anonymous + swapped;
    result.anonymous += anonymous;
    result.exclusive += std::min(mapping.exclusive, mapping.anonymous);
    const Bytes unclaimed = std::max<Bytes>(0, anonymous - claims[at]);
    switch (uses[at]) {
      case Use::kHeap: break;
      case Use::kStack: result.stacks += unclaimed; break;
      case Use::kLibraryData: result.library_data += unclaimed; break;
      case Use::kProbe: result.probe += unclaimed; break;
      case Use::kManaged: result.managed += unclaimed; break;
      case Use::kUnknown: result.unexplained += unclaimed; break;
    }
  }
  result.file_share = files.value();
  result.shared_share = shared.value();
  return result;
}

}  // namespace memwhy
