// Finds the source line of an address in DWARF, and the inlined calls that lead to it.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

// The line table gives only the innermost line. Each inlined call records the line that made it,
// which belongs to the frame above. For an address in `load`, where push_back was inlined:
//
//   DWARF                                             frames
//   function load                                     load                     job.cpp:12
//     inlined push_back, called at job.cpp:12         std::vector::push_back   stl_vector.h:1287
//   line table: stl_vector.h:1287
class SourceLines {
 public:
  SourceLines(Dwarf* dwarf, uint64_t bias) : dwarf_(dwarf), bias_(bias) {}

  // `function` is the one whose machine code holds the address. Returns it with its file and line,
  // if they are known, and then the functions inlined there, outermost first.
  std::vector<Frame> frames_at(uint64_t address, const Frame& function);

 private:
  // Finds the entry whose code holds an address.
  class Ranges {
   public:
    explicit Ranges(std::vector<Dwarf_Die> entries);
    [[nodiscard]] std::optional<Dwarf_Die> at(uint64_t address) const;

   private:
    struct Range {
      uint64_t begin;
      uint64_t end;
      Dwarf_Die entry;
    };

    std::vector<Range> ranges_;  // By address.
  };

  std::optional<Dwarf_Die> unit_at(uint64_t address);
  std::optional<Dwarf_Die> function_at(Dwarf_Die& unit, uint64_t address);
  std::vector<Dwarf_Die> inlined_calls(Dwarf_Die& unit, uint64_t address);
  const std::string& name_of(Dwarf_Die call);

  Dwarf* dwarf_;
  uint64_t bias_;
  std::optional<Ranges> units_;
  // Both are keyed by where the entry lies in memory.
  std::unordered_map<const void*, Ranges> functions_;   // Of each unit.
  std::unordered_map<const void*, std::string> names_;  // Of each declaration.
};

}  // namespace memwhy
