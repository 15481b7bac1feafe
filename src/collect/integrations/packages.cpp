#include "collect/integrations/packages.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "collect/proc.h"
#include "common/cpython/origin.h"
#include "trace/log.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostFolders = 16;
constexpr uintmax_t kLargestList = 16 << 20;

// The size is an error for all but a regular file. Opening a FIFO would hang.
std::vector<std::string> lines_of(const fs::path& file) {
  std::error_code error;
  std::vector<std::string> lines;
  if (fs::file_size(file, error) > kLargestList || error) return lines;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);)
    lines.push_back(line.substr(0, line.find(',')));
  return lines;
}

// RECORD has each file that was installed, and older metadata only the names that can be imported.
// Packages that share a namespace, as in google/protobuf, are told apart by the next name.
std::set<std::string> top_levels_of(const fs::path& metadata) {
  std::vector<std::string> files = lines_of(metadata / "RECORD");
  if (files.empty()) files = lines_of(metadata / "top_level.txt");
  std::set<std::string> with_code;
  for (const std::string& file : files) {
    const size_t slash = file.find('/');
    if (slash != std::string::npos && file.find('/', slash + 1) == std::string::npos)
      with_code.insert(file.substr(0, slash));
  }
  std::set<std::string> names;
  for (const std::string& file : files) {
    const size_t slash = file.find('/');
    const std::string top = file.substr(0, slash);
    if (top.empty() || top == ".." || top == "__pycache__" || top.ends_with("-info")) continue;
    if (slash == std::string::npos) {
      names.insert(top.substr(0, top.find('.')));
    } else {
      names.insert(with_code.contains(top) ? top : file.substr(0, file.find('/', slash + 1)));
    }
  }
  return names;
}

}  // namespace

std::vector<Package> list_packages(const std::string& folder) {
  std::vector<Package> packages;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    // scikit_learn-1.7.2.dist-info, or Pillow-9.4.0-py3.11.egg-info
    const std::string stem = entry->path().stem();
    const size_t dash = stem.find('-');
    if (!entry->path().extension().string().ends_with("-info") || dash == std::string::npos)
      continue;
    std::string name = stem.substr(0, dash);
    for (char& letter : name)
      letter = letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
    const std::string version = stem.substr(dash + 1, stem.find('-', dash + 1) - dash - 1);
    for (const std::string& top : top_levels_of(entry->path()))
      packages.push_back({folder + top, name, version});
  }
  std::ranges::sort(packages, {}, &Package::path);
  return packages;
}

void PackageLister::list(std::string_view folder) {
  if (folder.empty() || folders_.contains(folder) || folders_.size() >= kMostFolders) return;
  try {
    lists_.push_back(
        std::async(std::launch::async, list_packages, *folders_.emplace(folder).first));
  } catch (const std::system_error& error) {
    trace::log("no thread to list the packages: {}", error.what());
  }
}

std::string PackageLister::read_extensions(int pid) {
  std::set<std::string> names;
  for (const auto& mapping : proc::parse_mappings(proc::read_file(proc::path(pid, "maps")))) {
    const std::string_view folder = cpython::packages_folder_of(mapping.path);
    if (folder.empty() || mapping.permissions.find('x') == std::string::npos) continue;
    list(folder);
    const std::string within = mapping.path.substr(folder.size());
    names.insert(within.substr(0, within.find_first_of("/. ")));
  }
  return fmt::format("{}", fmt::join(names, " "));
}

void PackageLister::update(Evidence& evidence, Seconds patience) {
  for (; frames_seen_ < evidence.frames.size(); ++frames_seen_) {
    const Frame& frame = evidence.frames[frames_seen_];
    list(cpython::packages_folder_of(frame.language == Language::kPython ? frame.file
                                                                         : frame.library));
  }
  std::erase_if(lists_, [&](std::future<std::vector<Package>>& list) {
    if (list.wait_for(std::chrono::duration<double>(patience)) != std::future_status::ready)
      return false;
    std::ranges::move(list.get(), std::back_inserter(evidence.packages));
    return true;
  });
}

}  // namespace memwhy
