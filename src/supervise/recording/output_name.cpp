#include "supervise/recording/output_name.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <map>

#include "model/recording/format.h"
#include "model/recording/writer.h"
#include "supervise/failure.h"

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

// Even --force must not replace the script, its input, or the file that a stream is redirected to.
void require_unused(const std::string& path, const Command& command) {
  std::vector<std::string> used{command.program, "/proc/self/fd/0", "/proc/self/fd/1",
                                "/proc/self/fd/2"};
  for (const std::string& word : command.arguments) {
    used.push_back(word);
    used.push_back(word.substr(word.find('=') + 1));
  }
  if (command.arguments.size() > 2 && command.arguments[1] == "-m") {
    std::string module = command.arguments[2];
    std::ranges::replace(module, '.', '/');
    used.push_back(module + ".py");
  }
  for (const std::string& file : used) {
    if (std::error_code ignored; std::filesystem::equivalent(path, file, ignored))
      throw Failure(kBadInput, path + " is a file that the command uses; give --output another");
  }
}

}  // namespace

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string output_name(const std::optional<std::string>& pattern, const Command& command) {
  if (pattern == "-")
    throw Failure(kBadInput, "a recording cannot go to standard output; give --output a file");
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
  if (pattern) require_unused(name, command);
  return name;
}

std::string create_default_recording(const std::string& name, const Run& run, bool overwrite) {
  try {
    create_recording(name, run, overwrite);
    return name;
  } catch (const RecordingError& error) {
    for (const char* folder : std::array<const char*, 2>{std::getenv("TMPDIR"), "/tmp"}) {
      if (folder == nullptr || *folder == '\0') continue;
      std::string path = std::filesystem::path(folder) / name;
      try {
        create_recording(path, run, false);
      } catch (const RecordingError&) {
        continue;
      }
      say(fmt::format("{}; recording in {}", error.what(), path));
      return path;
    }
    throw RecordingError(fmt::format("{}, and no temporary folder can be written", error.what()));
  }
}

}  // namespace memwhy
