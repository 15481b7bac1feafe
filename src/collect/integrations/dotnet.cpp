#include "collect/integrations/dotnet.h"

#include <fmt/format.h>

#include <filesystem>
#include <string>

#include "collect/untrusted.h"

namespace memwhy {

std::vector<proc::AddressRange> DotnetRuntime::heap_ranges() const {
  std::vector<proc::AddressRange> ranges;
  for (const protocol::Reservation& reservation : tables_.dotnet.reservations) {
    if (const uint64_t size = reservation.size) ranges.push_back({reservation.begin, size});
  }
  return ranges;
}

// Methods compiled at run time lie in the runtime's own memory, and the perf map names them.
// Precompiled ones lie in their assembly's file, and the runtime does not list them.
std::optional<Frame> DotnetRuntime::frame_at(uint64_t address, std::string_view path) {
  if ((tables_.header.flags & protocol::kRunsDotnet) == 0) return std::nullopt;
  if (path.empty() || path.starts_with("/memfd:"))
    return perf_map_.describe(address).value_or(frame_of_method(""));
  if (!path.ends_with(".dll")) return std::nullopt;
  const std::string assembly = std::filesystem::path(path).stem();
  return Frame{.language = Language::kDotnet,
               .function = fmt::format("(precompiled, in {})", assembly),
               .library = assembly};
}

void DotnetRuntime::add_counts(Account& account) const {
  account.collections = bounded(tables_.dotnet.collections);
  if (const uint64_t tensors = tables_.dotnet.tensors) account.tensors = bounded(tensors - 1);
}

}  // namespace memwhy
