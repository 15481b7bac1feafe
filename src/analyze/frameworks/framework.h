// What the diagnosis and the reports may ask about a framework or a runtime. Each has one file or
// folder here, with its answers and its rules. One that has only rules needs no Framework.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "analyze/finding.h"
#include "analyze/history.h"
#include "analyze/leaks.h"

namespace memwhy {

struct PeakFacts;
struct Piece;

// The sentences of an explanation that depend on the runtime.
struct Remark {
  std::string evidence;
  std::string advice;
};

// Something that a process has a number of, and that is a leak if the number keeps rising.
struct Handles {
  std::string_view noun;  // "threads"
  Cause cause;
  std::string_view advice;
  Bytes (*count)(const Account&);
  std::optional<Part> cost;  // The part of the ledger that they take, if they have one.
  // Their memory is on some line too, so they are not reported if a line of the process grows.
  bool yields_to_lines = false;
};

// Every question has the answer of a framework that has nothing to do with the matter.
class Framework {
 public:
  virtual ~Framework() = default;

  // Whether it wrote this source file, which is then not the user's.
  [[nodiscard]] virtual bool generated(std::string_view /*file*/) const { return false; }

  // All that this frame calls is a part of one forward pass.
  [[nodiscard]] virtual bool calls_model(const Frame& /*frame*/) const { return false; }

  // Its threads allocate after the job's call has returned, so the line that they borrow is any.
  [[nodiscard]] virtual bool works_ahead(const Frame& /*frame*/) const { return false; }

  // An array or a tensor. The reader thinks of it as one value, and has no use for a path into it.
  [[nodiscard]] virtual bool is_value(const Hop& /*object*/) const { return false; }
  // A value that keeps callbacks in a dict further on.
  [[nodiscard]] virtual bool has_hooks(const Hop& /*object*/) const { return false; }
  // A container whose items the cycle collector does not see.
  [[nodiscard]] virtual bool hides_cycles(const Hop& /*object*/) const { return false; }
  [[nodiscard]] virtual bool is_queue(const Hop& /*object*/) const { return false; }
  // One name for the many globals in which it keeps things of a kind.
  [[nodiscard]] virtual std::optional<std::string> family_of(std::string_view /*variable*/) const {
    return std::nullopt;
  }
  // Whether it is known to gather memory, even if no two searches have shown that.
  [[nodiscard]] virtual bool accumulates(const Holder& /*holder*/) const { return false; }
  // Advice for a leak in which its views keep larger buffers.
  [[nodiscard]] virtual std::optional<std::string> how_to_copy_views(const Leak& /*leak*/) const {
    return std::nullopt;
  }
  // Two leaks with one holder need different cures.
  [[nodiscard]] virtual bool are_apart(const Leak& /*one*/, const Leak& /*other*/) const {
    return false;
  }
  // For retention, if small blocks of its own are known to pin the heap.
  [[nodiscard]] virtual std::optional<Remark> on_retention(const History& /*history*/,
                                                           ProcessId /*process*/) const {
    return std::nullopt;
  }
  // If it started this command itself, the one that the user types.
  [[nodiscard]] virtual std::optional<std::string> launcher_of(std::string_view /*command*/) const {
    return std::nullopt;
  }
  // Advice for callbacks that pile up in it.
  [[nodiscard]] virtual std::optional<std::string> how_to_unregister(
      const Holder& /*holder*/) const {
    return std::nullopt;
  }
  // Other extensions have this package make their arrays, so its frames show no fault of its own.
  [[nodiscard]] virtual bool makes_values(const Package& /*package*/) const { return false; }

  [[nodiscard]] virtual bool is_loader_worker(const Process& /*process*/) const { return false; }
  // Whether it gave the process a name that says more than its rank.
  [[nodiscard]] virtual bool named(const Process& /*process*/) const { return false; }
  // Why less is known of the process than usual.
  [[nodiscard]] virtual std::optional<std::string> blind_spot(const Process& /*process*/) const {
    return std::nullopt;
  }

  [[nodiscard]] virtual std::optional<Handles> handles() const { return std::nullopt; }
  // Adds what its own counters show. The growing lines are in `findings` already.
  virtual void check(const History& /*history*/, Findings& /*findings*/,
                     Dismissals& /*dismissed*/) const {}
  // Adds what it knows to a finding or note that is otherwise complete.
  virtual void annotate(const Evidence& /*evidence*/, Finding& /*finding*/) const {}

  // For those of the pieces that it made. It may also drop a holder that it knows to be false.
  virtual void assign_roles(const History& /*history*/, std::vector<Piece>& /*pieces*/) const {}
  // All that could lower a peak. The caller chooses among them.
  [[nodiscard]] virtual std::vector<Remedy> remedies(const PeakFacts& /*facts*/) const {
    return {};
  }
};

// A framework that runs code. Each frame and each process belongs to exactly one.
class Runtime : public Framework {
 public:
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual bool runs_in(const Process& process) const = 0;

  // Outside the standard library, installed packages, the system and generated files.
  [[nodiscard]] virtual bool is_users_code(const Frame& frame) const = 0;
  [[nodiscard]] virtual bool is_import(const Frame& /*frame*/) const { return false; }
  // It is a server's code, which calls the job's for each request.
  [[nodiscard]] virtual bool serves_request(const Frame& /*frame*/) const { return false; }
  // If a frame has no line, only the callers can say which use of its function is meant.
  [[nodiscard]] virtual bool needs_callers(const Frame& /*frame*/) const { return false; }
  // Stacks that differ only by frames that it has optimised away, each with one to stand for all.
  [[nodiscard]] virtual std::map<StackId, StackId> lost_lines(const Evidence& /*evidence*/) const {
    return {};
  }

  // For growth that no rule explains. Empty if the outcome of the search says it best.
  [[nodiscard]] virtual std::optional<Remark> on_unknown_holder(const Leak& /*leak*/) const {
    return std::nullopt;
  }
  // For forked workers that copy pages, if the runtime is a reason why they do.
  [[nodiscard]] virtual std::optional<Remark> on_copy_on_write() const { return std::nullopt; }
};

// The runtimes are among them. Where several answer a question, the first counts.
std::span<const Framework* const> frameworks();

// A process can host several. The first is the one whose objects are searched.
std::span<const Runtime* const> runtimes();
const Runtime& runtime_of(const Process& process);
const Runtime& runtime_of(const Frame& frame);

// any_framework(&Framework::is_value, hop)
template <typename Question, typename Subject>
bool any_framework(Question question, const Subject& subject) {
  return std::ranges::any_of(frameworks(),
                             [&](const Framework* one) { return (one->*question)(subject); });
}

}  // namespace memwhy
