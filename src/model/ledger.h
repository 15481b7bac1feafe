// Where the resident memory is. Each byte is in exactly one part.
#pragma once

#include <array>
#include <cstddef>
#include <numeric>
#include <string_view>

#include "model/units.h"

namespace memwhy {

enum class Part : uint8_t {
  kLive,
  kRetained,
  kHeapCache,
  kPythonArenas,
  kManagedHeap,
  kCopyOnWrite,
  kShared,
  kFiles,
  kStacks,
  kOtherMappings,
  kMemwhy,
  kUnexplained,
};

// In the order of Part. They are JSON keys and column names, so they never change.
inline constexpr std::array<std::string_view, 12> kPartNames = {
    "live",   "retained", "heap_cache", "python_arenas",  "managed_heap", "copy_on_write",
    "shared", "files",    "stacks",     "other_mappings", "memwhy",       "unexplained"};

struct Ledger {
  std::array<Bytes, kPartNames.size()> parts{};

  Bytes& operator[](Part part) { return parts[static_cast<size_t>(part)]; }
  Bytes operator[](Part part) const { return parts[static_cast<size_t>(part)]; }
  [[nodiscard]] Bytes total() const {
    return std::accumulate(parts.begin(), parts.end(), Bytes{0});
  }
  // The kernel can drop files' pages, so they do not count towards a limit.
  [[nodiscard]] Bytes without_files() const { return total() - (*this)[Part::kFiles]; }

  Ledger& operator+=(const Ledger& other) {
    for (size_t part = 0; part < parts.size(); ++part) parts[part] += other.parts[part];
    return *this;
  }
};

}  // namespace memwhy
