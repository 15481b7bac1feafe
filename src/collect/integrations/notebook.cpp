#include "collect/integrations/notebook.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "common/kernel_files.h"

namespace memwhy {

void NotebookCells::annotate(std::vector<Frame>& frames) {
  constexpr size_t kLongestLine = 200;
  if (read_new_cells()) annotated_ = 0;
  for (; !cells_.empty() && annotated_ < frames.size(); ++annotated_) {
    Frame& frame = frames[annotated_];
    const auto found = cells_.find(frame.file);
    if (found == cells_.end() || frame.language != Language::kPython) continue;
    const auto& [number, lines] = found->second;
    frame.cell = number;
    if (frame.line > 0 && std::cmp_less_equal(frame.line, lines.size()))
      frame.source = lines[frame.line - 1].substr(0, kLongestLine);
  }
}

bool NotebookCells::read_new_cells() {
  const size_t used = std::min<size_t>(table_.used, sizeof table_.text);
  if (used <= read_) return false;
  std::istringstream text(std::string(table_.text + read_, used - read_));
  read_ = used;
  for (std::string number, file, source; std::getline(text, number, '\0') &&
                                         std::getline(text, file, '\0') &&
                                         std::getline(text, source, '\0');) {
    Cell& cell = cells_[file] = {common::number<int>(number)};
    std::istringstream lines(source);
    for (std::string line; std::getline(lines, line);) cell.lines.push_back(line);
  }
  return true;
}

}  // namespace memwhy
