// Gives the frames of a notebook their cell's number and their line's text.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "common/protocol/tables.h"
#include "model/evidence.h"

namespace memwhy {

class NotebookCells {
 public:
  explicit NotebookCells(const protocol::Cells& table) : table_(table) {}

  // IPython names a cell's file by its source, so a cell that is run again keeps its frames. They
  // get its latest number, which is the one that the notebook shows.
  void annotate(std::vector<Frame>& frames);

 private:
  struct Cell {
    int number = 0;
    std::vector<std::string> lines;
  };

  bool read_new_cells();

  const protocol::Cells& table_;
  size_t read_ = 0;
  size_t annotated_ = 0;
  std::map<std::string, Cell> cells_;  // By file.
};

}  // namespace memwhy
