#include "model/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace memwhy {
namespace {

std::string rounded(double value) {
  const double tenths = std::round(value * 10);
  const bool whole = value >= 10 || std::fmod(tenths, 10) == 0;
  return fmt::format("{:.{}f}", value, whole ? 0 : 1);
}

}  // namespace

std::string size_text(double bytes) {
  const char* unit = "B";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (std::abs(bytes) < 1023.5) break;
    bytes /= 1024;
    unit = larger;
  }
  return fmt::format("{} {}", rounded(bytes), unit);
}

std::string rate_text(double bytes_per_second) {
  if (bytes_per_second >= kMiB) return size_text(bytes_per_second) + "/s";
  if (bytes_per_second * 60 >= kMiB) return size_text(bytes_per_second * 60) + "/min";
  return size_text(bytes_per_second * 3600) + "/h";
}

std::string duration_text(Seconds seconds) {
  if (seconds < 0.1) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 120) return rounded(seconds) + " s";
  if (seconds < 90 * 60) return fmt::format("{:.0f} min", seconds / 60);
  if (seconds < 48 * 3600) return rounded(seconds / 3600) + " h";
  return rounded(seconds / 86400) + " days";
}

std::string share_text(Bytes part, Bytes whole) {
  return fmt::format("{}%", part * 100 / std::max<Bytes>(whole, 1));
}

std::string count_text(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

}  // namespace memwhy
