// Finds the line to blame in each stack.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyze/known_faults.h"
#include "model/evidence.h"

namespace memwhy {

// Outside the standard library, installed packages, the system and generated files.
bool is_users_code(const Frame& frame);

// It only passes a request for memory on, or it is a language's own container.
bool only_allocates(const Frame& frame);

// The search found the block in a variable of a library's call that had made it, and was still
// running. Who gets it from that call was yet to be seen.
bool is_with_its_maker(const Evidence& evidence, const Search& search, const Target& target);

// Those of the user's own.
std::set<std::string> dotnet_methods_on(const Evidence& evidence, const std::set<StackId>& stacks);

class Sites {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  explicit Sites(const Evidence& evidence);

  // A frame's index, the same for all frames of one line: the innermost in the user's own code,
  // or else the most telling. Managed frames, of Python or .NET, come before native ones.
  [[nodiscard]] uint32_t site(StackId stack) const;

  // The stack itself, unless the frame of its site was optimised away. Then it is one that has it.
  [[nodiscard]] StackId with_site(StackId stack) const;

  // It tells apart the things that one call to a library does.
  [[nodiscard]] uint32_t part(StackId stack) const { return summaries_[stack].part; }

  // Whoever wrote it.
  [[nodiscard]] uint32_t innermost_managed(StackId stack) const {
    return summaries_[stack].managed;
  }

  // The site's line was importing a module.
  [[nodiscard]] bool is_import(StackId stack) const { return summaries_[stack].importing; }

  // A server was answering a request.
  [[nodiscard]] bool serves_request(StackId stack) const { return summaries_[stack].serving; }

  // Its blocks are regions of a library's pool, which any line may happen to enlarge.
  [[nodiscard]] bool is_pool(StackId stack, BlockKind kind) const;

 private:
  struct Summary {
    uint32_t users_managed = kNone;
    uint32_t managed = kNone;
    uint32_t users_native = kNone;
    uint32_t native = kNone;
    uint32_t part = kNone;
    bool importing = false;
    bool serving = false;
    Pool pool = Pool::kNo;
  };
  std::vector<Summary> summaries_;
  std::map<StackId, StackId> stand_ins_;
};

}  // namespace memwhy
