// Divides what was live at one instant by holder and by module.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "analyze/history.h"
#include "analyze/holder_paths.h"
#include "analyze/peak/module_names.h"
#include "analyze/peak/peak.h"

namespace memwhy {

// The part of a group of blocks that has one holder.
struct Piece : BlockGroup {
  ProcessId process = 0;
  Role role = Role::kOther;
  std::string holder;               // Empty if no search found one.
  std::vector<const Hop*> path;     // To one of its blocks, from the root.
  bool is_in_divided_pool = false;  // The holder has blocks of its own there.
  const ModuleName* module_name = nullptr;
};

Bytes unmapped_bytes(std::span<const Piece> pieces);

// A native program that a Python job ran, such as a compiler. Its lines mean nothing to the user.
bool is_outside_program(const Evidence& evidence, ProcessId id);

// A search is seldom at the instant of the peak. It shows who holds the blocks of each stack and
// size. That is taken to hold for as many bytes as it found, or for all if variables lead to many.
class Pieces {
 public:
  Pieces(const History& history, std::span<const Snapshot> snapshots);
  Pieces(const Pieces&) = delete;  // They point into it.
  Pieces& operator=(const Pieces&) = delete;

  std::vector<Piece> all;

 private:
  struct Sighting {
    const Search* search = nullptr;
    std::vector<const Target*> targets;  // Those that it sought.
    Bytes weight = 0;                    // Of those that it found.
    Bytes with_maker = 0;                // The part of that which a library had yet to return.
  };

  void add(const Snapshot& snapshot);
  [[nodiscard]] StackId key_of(const BlockGroup& group) const;
  [[nodiscard]] std::map<StackId, Sighting> best_sightings(
      const Snapshot& snapshot, const std::map<StackId, Bytes>& totals) const;
  std::vector<Piece> holders_in(const Search& search, std::span<const Target* const> targets,
                                Bytes total);

  const History& history_;
  ModuleNames modules_;
  std::map<const Search*, Paths> paths_;
};

}  // namespace memwhy
