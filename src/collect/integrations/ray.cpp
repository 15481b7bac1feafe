#include "collect/integrations/ray.h"

#include <cstdlib>
#include <string_view>

#include "collect/proc.h"

namespace memwhy {

std::optional<std::string> ray_worker_name(const Process& process, const std::string& kernel_name) {
  using namespace std::string_view_literals;
  constexpr std::string_view kPrefix = "ray::";
  const bool was_worker = process.name.starts_with(kPrefix);
  if (!was_worker && !kernel_name.starts_with(kPrefix)) return std::nullopt;
  // The kernel's name is cut at 15 letters, and the command line has the whole title.
  const std::string title = proc::read_file(proc::path(process.pid, "cmdline"));
  const std::string name = title.substr(0, title.find_first_of(". \0"sv));
  const bool keeps_name = !title.starts_with(kPrefix) || (was_worker && name == "ray::IDLE");
  return keeps_name ? process.name : name;
}

double ray_threshold(int pid, const std::string& kernel_name) {
  if (kernel_name != "raylet" || proc::variable(pid, "RAY_memory_monitor_refresh_ms") == "0")
    return 1;
  const std::string setting = proc::variable(pid, "RAY_memory_usage_threshold").value_or("0.95");
  const double share = std::strtod(setting.c_str(), nullptr);
  return share > 0 && share < 1 ? share : 1;
}

}  // namespace memwhy
