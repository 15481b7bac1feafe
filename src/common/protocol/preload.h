// The value that LD_PRELOAD must have for the probe to see a program. The supervisor composes it
// for the job, and the probe again when a script in the job preloads an allocator of its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>

namespace memwhy::protocol {

inline constexpr std::string_view kProbeLibrary = "libmemwhy_probe.so";
inline constexpr std::string_view kNewLibrary = "libmemwhy_new.so";

// `folder` holds our libraries, and ends in a slash.
constexpr size_t preload_capacity(std::string_view folder, std::string_view wanted) {
  return 2 * folder.size() + kProbeLibrary.size() + kNewLibrary.size() + wanted.size() + 4;
}

// Writes our libraries and then the others in `wanted`, NUL-terminated. It does not allocate.
// Without `is_readable`, all that is in our folder is left out, or the loader would complain.
inline void compose_preload(std::string_view folder, std::string_view wanted, char* out,
                            bool is_readable = true) {
  const auto append = [&out, start = out](std::string_view prefix, std::string_view name) {
    if (out != start) *out++ = ':';
    out = std::copy(name.begin(), name.end(), std::copy(prefix.begin(), prefix.end(), out));
  };
  if (is_readable) append(folder, kProbeLibrary);
  // Replacement allocators define an operator new that never calls malloc.
  if (is_readable && wanted.find("malloc") != std::string_view::npos) append(folder, kNewLibrary);
  while (!wanted.empty()) {
    const size_t separator = wanted.find_first_of(": ");
    const std::string_view entry(wanted.begin(),
                                 wanted.begin() + std::min(separator, wanted.size()));
    if (!entry.empty() && !entry.ends_with(kProbeLibrary) && !entry.ends_with(kNewLibrary) &&
        (is_readable || !entry.starts_with(folder))) {
      append("", entry);
    }
    wanted.remove_prefix(std::min(entry.size() + 1, wanted.size()));
  }
  *out = '\0';
}

}  // namespace memwhy::protocol
