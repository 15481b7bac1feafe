// One screen of `memwhy top`, as lines of text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

// The whole job, one process, or one process's memory on one GPU.
struct Scope {
  std::optional<ProcessId> process;
  DeviceId device = kHost;

  bool operator==(const Scope&) const = default;
};

// The whole job, and then the others that have memory now.
std::vector<Scope> scopes_of(const Evidence& evidence);

struct LiveLine {
  enum class Style : uint8_t { kPlain, kHeading, kAlarm };
  std::string text;  // It is safe to print.
  Style style = Style::kPlain;
};

std::vector<LiveLine> live_view(const Evidence& evidence, Scope scope, size_t width, size_t height);

}  // namespace memwhy
