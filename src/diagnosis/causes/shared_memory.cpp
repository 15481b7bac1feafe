#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (fault.suspect.largest().kind == BlockKind::kUnmappedFile) {
    Explanation files{"shared-memory", "in files in /dev/shm",
                      "New files there keep adding up. Nobody maps them, so they are in no "
                      "process's RSS, but they are memory.",
                      "Remove each after use: unlink() a SharedMemory, as close() is not enough. "
                      "Or write them to a disk."};
    if (fault.suspect.largest().stack == 0)
      files.evidence +=
          " The job wrote at least as much, but another of yours could be making them.";
    return files;
  }
  if (fault.suspect.largest().kind != BlockKind::kSharedMapping) return std::nullopt;
  const bool tensors = fault.share_under([](const Frame& frame) {
    return frame.function.starts_with("at::MapAllocator");
  }) >= kMost;
  if (tensors) {
    return Explanation{"shared-memory", "in shared memory",
                       "Each tensor from another process is a segment in /dev/shm, with an open "
                       "descriptor, and these are kept.",
                       "Keep only what you need, such as .item() or a .clone() of a small part, so "
                       "that the batch itself is freed."};
  }
  return Explanation{"shared-memory", "in shared memory",
                     "Segments that are mapped on this line stay mapped.",
                     "Close and unlink each segment after use, or reuse one."};
}

const Rule kRule(Rule::Rank::kContents, explain);

}  // namespace
}  // namespace memwhy
