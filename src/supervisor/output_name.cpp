#include "supervisor/output_name.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <map>

namespace memwhy {
namespace {

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string date_and_time() {
  const std::time_t now = std::time(nullptr);
  char text[32] = {};
  std::strftime(text, sizeof text, "%Y%m%d-%H%M%S", std::localtime(&now));
  return text;
}

// Around torchrun, it is the node's.
std::optional<std::string> rank_of(const Command& command) {
  const std::vector<std::string>& words = command.arguments;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string name = words[at].substr(0, words[at].find('='));
    if (name != "--node-rank" && name != "--node_rank") continue;
    std::string value = name != words[at]       ? words[at].substr(name.size() + 1)
                        : at + 1 < words.size() ? words[at + 1]
                                                : "";
    if (is_number(value)) return value;
  }
  for (const char* variable :
       {"RANK", "PET_NODE_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "NODE_RANK"}) {
    if (const char* value = std::getenv(variable); value != nullptr && is_number(value))
      return value;
  }
  return std::nullopt;
}

}  // namespace

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string output_name(const std::optional<std::string>& pattern, const Command& command) {
  const std::optional<std::string> rank = rank_of(command);
  // Nodes often share a folder, and in containers their pids too.
  const std::string text = pattern.value_or(
      fmt::format("{}-{}-{}%p.memwhy", command.nickname(), date_and_time(), rank ? "%h-%r-" : ""));
  const std::map<char, std::string> fields{
      {'h', host_name()}, {'p', std::to_string(getpid())}, {'r', rank.value_or("0")}, {'%', "%"}};
  std::string name;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_field = text[at] == '%' && fields.contains(text[at + 1]);
    name += is_field ? fields.at(text[++at]) : text.substr(at, 1);
  }
  return name;
}

}  // namespace memwhy
