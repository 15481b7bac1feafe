#include "output/sparkline.h"

#include <algorithm>
#include <array>
#include <vector>

namespace memwhy {

std::string sparkline(const Evidence& evidence, size_t width, Bytes highest,
                      const std::function<Bytes(const Period&)>& size) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::vector<Bytes> columns(width);
  const Seconds duration = std::max(evidence.duration(), 1e-3);
  size_t column = 0;
  for (const Period& period : evidence.periods) {
    const size_t last =
        std::min(static_cast<size_t>(period.end / duration * static_cast<double>(width)),
                 columns.size() - 1);
    // An empty reading says only that the job had ended by then.
    const Bytes total = period.accounts.empty() ? columns[column] : size(period);
    for (size_t at = column; at <= last; ++at)
      columns[at] = std::clamp(total, columns[at], highest);
    column = last;
  }
  std::string line;
  for (const Bytes bytes : columns) line += kBars[bytes * kBars.size() / (highest + 1)];
  return line;
}

}  // namespace memwhy
