#include "analyze/identity.h"

#include <fmt/format.h>
#include <zlib.h>

#include <filesystem>

namespace memwhy {
namespace {

// What may differ between two findings that are the same.
struct Tolerance {
  bool device = false;  // One is on the host, and the other on a GPU.
  bool cause = false;
  bool holder = false;        // If they have the same line.
  bool missing_site = false;  // One has no line, and they have the same cause.
  bool folder = false;
  bool function = false;
  bool line_number = false;
};

Tolerance tolerance_for(Across across) {
  switch (across) {
    case Across::kLines: return {};
    // A comprehension is a function of its own on the line.
    case Across::kCacheParts: return {.function = true};
    // Nodes may have the code in different folders.
    case Across::kNodes: return {.missing_site = true, .folder = true};
    // A later search may name another holder, and with it another cause.
    case Across::kTime: return {.device = true, .cause = true, .holder = true};
    // A fix moves lines, and a recording may come from another folder.
    case Across::kRuns:
      return {.cause = true, .missing_site = true, .folder = true, .line_number = true};
  }
  return {};
}

bool is_same_site(const Frame& one, const Frame& other, const Tolerance& may_differ) {
  const auto name = [](const Frame& site) { return std::filesystem::path(site.file).filename(); };
  return (may_differ.line_number || one.line == other.line) &&
         (may_differ.function || one.function == other.function) &&
         (may_differ.folder ? name(one) == name(other) : one.file == other.file);
}

bool is_same_kind(const Identity& one, const Identity& other) {
  return one.cause == other.cause && one.variant == other.variant && one.figure == other.figure;
}

// The search may have failed for one of two growing lines, and then its cause tells nothing.
bool may_be_same_kind(const Identity& one, const Identity& other) {
  return (one.cause == cause::kUnknown || other.cause == cause::kUnknown) && one.is_unbounded &&
         other.is_unbounded;
}

}  // namespace

Identity identity_of(const Finding& finding) {
  const Explanation& explanation = finding.explanation;
  // Retention belongs to the whole heap. Its line is only one that pins a part of it.
  const bool has_own_site = explanation.cause != cause::kRetention;
  return {.is_on_device = !finding.devices.empty(),
          .holder = finding.holder,
          .site = has_own_site ? finding.site : std::nullopt,
          .cause = explanation.cause,
          .variant = explanation.variant,
          .figure = explanation.figure,
          .is_unbounded = finding.is_unbounded};
}

std::string id_of(const Finding& finding) {
  const Identity identity = identity_of(finding);
  const Frame site = identity.site.value_or(Frame{});
  const std::string line = fmt::format(
      "{}:{} {}", std::filesystem::path(site.file).filename().string(), site.line, site.function);
  const std::string key = fmt::format("{} {} {}", identity.cause.name(), identity.is_on_device,
                                      identity.holder.value_or(line));
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size()));
}

bool is_same(const Identity& one, const Identity& other, Across across) {
  const Tolerance may_differ = tolerance_for(across);
  if (!may_differ.device && one.is_on_device != other.is_on_device) return false;
  const bool kinds_agree = may_differ.cause || is_same_kind(one, other);
  if (one.holder && other.holder && (one.holder == other.holder || !may_differ.holder))
    return kinds_agree && one.holder == other.holder;
  if (one.site && other.site)
    return (kinds_agree || may_be_same_kind(one, other)) &&
           is_same_site(*one.site, *other.site, may_differ);
  return kinds_agree && one.cause == other.cause &&
         (may_differ.missing_site || (!one.site && !other.site));
}

}  // namespace memwhy
