#include "output/lines.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "analyze/breakdown.h"
#include "output/text.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

int common_ending(const fs::path& one, const fs::path& other) {
  int parts = 0;
  for (auto a = one.end(), b = other.end(); a != one.begin() && b != other.begin() && *--a == *--b;)
    ++parts;
  return parts;
}

// The recording may come from another machine, so it is the one whose path ends most alike.
std::string recorded_name(const Evidence& evidence, const std::string& file) {
  const fs::path wanted = fs::absolute(file).lexically_normal();
  std::pair<int, std::string> best;
  for (const Frame& frame : evidence.frames) {
    const int likeness = common_ending(wanted, fs::path(frame.file).lexically_normal());
    if (likeness > best.first) best = {likeness, frame.file};
  }
  if (best.first == 0) throw std::runtime_error("the recording has no memory from " + file);
  return best.second;
}

std::string cell(Bytes bytes) { return bytes > 0 ? size_text(bytes) : ""; }

}  // namespace

std::string lines_report(const Evidence& evidence, const Diagnosis& diagnosis,
                         const std::string& file) {
  struct stat info {};
  std::ifstream source;
  if (stat(file.c_str(), &info) == 0 && S_ISREG(info.st_mode)) source.open(file);
  if (!source.is_open()) throw std::runtime_error("cannot read " + file);
  const std::string name = recorded_name(evidence, file);
  std::map<int, LineSizes> sizes = sizes_by_line(evidence, diagnosis, name);

  std::string text = printable(name) + '\n';
  if (info.st_mtime > evidence.run.started_unix)
    text += "The file is newer than the run, so its lines may have moved.\n";
  constexpr std::string_view kRow = "{:>5} {:>9} {:>9} {:>9}  {}";
  text += fmt::format(kRow, "line", "live", "peak", "growing", "\n");
  int number = 0;
  for (std::string line; std::getline(source, line);) {
    const LineSizes& size = sizes[++number];
    text += fmt::format(kRow, number, cell(size.live), cell(size.peak), cell(size.growing),
                        printable(spaced(line)));
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace memwhy
