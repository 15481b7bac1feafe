// What can be told about a word that may point into a block of C, C++ or Rust.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "collect/graph/memory/jemalloc.h"
#include "collect/graph/memory/memory.h"

namespace memwhy::graph {

// Sizes come from the headers of glibc's malloc, of memwhy's heap and of Python's pools, and from
// the tables of any jemalloc that it is given.
class NativeHeap {
 public:
  explicit NativeHeap(Memory& memory, std::vector<Jemalloc> jemallocs = {});

  [[nodiscard]] const std::vector<Jemalloc>& jemallocs() const { return jemallocs_; }

  // The job uses a malloc whose blocks have no headers, such as jemalloc. So their sizes are
  // guessed, and a walk can miss what lies late in a large one.
  [[nodiscard]] bool guesses_sizes() const { return guesses_sizes_; }

  // The live block that starts here, if there seems to be one.
  Block block_at(Address address);

  // The same for the pointer that is stored at `slot`, which may point a little way into its block.
  Block block_behind(Address slot);

  // The class of the polymorphic C++ object here, as "c10::TensorImpl". Empty if there is none.
  const std::string& class_at(Address address);

  // The same, but it looks past the control block of a make_shared, and skips the standard
  // library's classes.
  const std::string& class_in(Block block);

  // Calls `visit(slot, word)` for each word of a block until the rest looks like plain data.
  // `visit` returns whether the word is a pointer.
  template <typename Visit>
  void for_each_word(Range range, Visit visit) {
    constexpr int kLongestData = 48;
    constexpr int kLongestGap = 2048;  // With zeros, as in a sparse table.
    int data = 0;
    int gap = 0;
    for (Address at = range.begin; at + 8 <= range.end && data < kLongestData && gap < kLongestGap;
         at += 8) {
      const uint64_t word = memory_.load(at);
      const bool is_pointer = word != 0 && visit(at, word);
      data = is_pointer ? 0 : data + (word != 0 ? 1 : 0);
      gap = is_pointer ? 0 : gap + 1;
    }
  }

  // The entries that are in use, if `block_behind` has found this block to be a Rust map's. Such a
  // table can be nearly empty, and its other entries hold whatever was there before.
  std::optional<std::vector<Range>> entries_of_table(Address block);

 private:
  struct Table {
    uint64_t entries = 0;
    uint64_t entry_size = 0;
  };
  struct Pool {
    Range blocks;
    uint64_t block_size = 0;
  };

  Pool pool_around(Address address);
  uint64_t size_in_glibc(Address address);
  uint64_t size_in_pool(Address address);
  [[nodiscard]] Block in_jemalloc(Address address) const;
  Block hash_table_behind(Address slot);
  Block guess_block(Address slot);

  Memory& memory_;
  std::vector<Jemalloc> jemallocs_;
  std::unordered_map<Address, Table> large_tables_;
  bool guesses_sizes_ = false;
  std::unordered_map<Address, std::string> classes_{{0, ""}};  // By virtual table.
};

// "N3c1010TensorImplE" becomes "c10::TensorImpl". Template arguments are left out. A class of the
// standard library becomes "std".
std::string demangle_class(std::string_view mangled);

}  // namespace memwhy::graph
