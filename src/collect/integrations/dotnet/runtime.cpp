#include "collect/integrations/dotnet/runtime.h"

#include <fmt/format.h>

#include <filesystem>
#include <string>

#include "collect/untrusted.h"

namespace memwhy {
namespace {

// A constructor's name begins with a dot.
std::string_view without_class(std::string_view function) {
  return function.ends_with("..ctor") ? ".ctor" : function.substr(function.rfind('.') + 1);
}

}  // namespace

std::vector<proc::AddressRange> DotnetRuntime::heap_ranges() const {
  std::vector<proc::AddressRange> ranges;
  for (const protocol::Reservation& reservation : tables_.dotnet.reservations) {
    if (const uint64_t size = reservation.size) ranges.push_back({reservation.begin, size});
  }
  return ranges;
}

DotnetRuntime::HeapState DotnetRuntime::heap_state() const {
  constexpr uint64_t kLittle = 4 << 20;
  if (tables_.dotnet.looks == 0) return std::nullopt;
  return {{tables_.dotnet.collections, tables_.dotnet.managed_bytes / kLittle}};
}

// Methods compiled at run time lie in the runtime's own memory, and the perf map names them.
// Precompiled ones lie in their assembly's file, and the runtime does not list them.
std::optional<Frame> DotnetRuntime::frame_at(uint64_t address, std::string_view path,
                                             const Frame* callee) {
  if ((tables_.header.flags & protocol::kRunsDotnet) == 0) return std::nullopt;
  if (path.empty() || path.starts_with("/memfd:")) {
    const PerfMap::Method* method = perf_map_.method_at(address);
    Frame frame = frame_of_method(method != nullptr ? method->signature : "");
    if (method == nullptr) return frame;
    const std::string_view called = callee != nullptr ? without_class(callee->function) : "";
    if (auto statement = loaded_.statement_at(method->begin, address, called)) {
      frame.file = std::move(statement->file);
      frame.line = statement->line;
      frame.is_using = statement->is_using;
    }
    return frame;
  }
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
