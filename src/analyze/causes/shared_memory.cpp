#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  const BlockKind kind = leak.suspect.largest().kind;
  if (conditions.holds("it is in files in /dev/shm", kind == BlockKind::kUnmappedFile)) {
    Explanation files{cause::kSharedMemory, Variant("unmapped-files"), "in files in /dev/shm",
                      "New files there keep adding up. Nobody maps them, so they are in no "
                      "process's RSS, but they are memory.",
                      "Remove each after use: unlink() a SharedMemory, as close() is not enough. "
                      "Or write them to a disk."};
    if (leak.suspect.largest().stack == 0)
      files.evidence +=
          " The job wrote at least as much, but another of yours could be making them.";
    return files;
  }
  if (!conditions.holds("it is in shared mappings", kind == BlockKind::kSharedMapping))
    return std::nullopt;
  return Explanation{cause::kSharedMemory, Variant(), "in shared memory",
                     "Segments that are mapped on this line stay mapped.",
                     "Close and unlink each segment after use, or reuse one."};
}

const Rule kRule(340, "shared-memory", explain);

}  // namespace
}  // namespace memwhy
