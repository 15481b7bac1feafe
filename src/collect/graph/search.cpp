#include "collect/graph/search.h"

#include <algorithm>

#include "collect/graph/answer.h"
#include "collect/graph/frameworks/modules.h"
#include "collect/graph/pools.h"
#include "collect/graph/python/names.h"
#include "collect/graph/python/roots.h"
#include "collect/graph/python/unreached.h"
#include "collect/graph/summary.h"

namespace memwhy::graph {
namespace {

// Their variables lead to every block, or to every sampled one.
bool is_allocator(const Library& library) {
  return std::ranges::any_of(
      std::array{"libc.so", "ld-linux", "libmemwhy_", "libjemalloc", "libtcmalloc", "libmimalloc"},
      [&](const char* prefix) { return library.name.starts_with(prefix); });
}

void walk_native_roots(Process& process, Walk& walk) {
  for (const Library& library : process.libraries()) {
    if (is_allocator(library)) continue;
    for (const Range& range : library.variables)
      walk.from_words(range, [&](Address at) {
        return Root{Root::Kind::kVariable, "", &library, at};
      });
  }
  for (const Process::ThreadLocals& locals : process.thread_locals()) {
    if (is_allocator(*locals.library)) continue;
    walk.from_words(locals.block, [&](Address at) {
      return Root{Root::Kind::kVariable, "", locals.library, at - locals.block.begin, true};
    });
  }
}

// A wrapper can lead into a framework's whole heap, where one of its variables may be nearer.
bool has_far_guess(const Targets& targets, const Graph& graph) {
  constexpr int kFarthest = 64;
  constexpr int kManyGuesses = 5;
  return std::ranges::any_of(targets.all(), [&](const Targets::Target& target) {
    int guesses = 0;
    NodeId at = target.node;
    for (int up = 0; at != kNoNode && up < kFarthest; ++up, at = graph.nodes[at].parent)
      guesses += graph.nodes[at].slot.place() == Place::kGuess ? 1 : 0;
    return guesses >= kManyGuesses;
  });
}

// The surer a kind of root is, the earlier it comes. The rest is left out once all is found.
bool walk_all(const Task& task, Python& python, Process& process, Targets& targets, Walk& walk) {
  const auto is_done = [&] {
    return walk.is_over(0) || (!has_far_guess(targets, walk.graph()) && targets.give_up_if_few());
  };
  if (!walk_modules_and_frames(python, walk, task.stays_in_job)) return false;
  if (task.stays_in_job || is_done()) return true;
  Unreached unreached(python, walk);
  walk.graph().has_all_tracked = unreached.has_all();
  // They lead into registries that all share, so the first would seem to hold it all.
  if (!task.samples) walk.forget_wrappers_of_libraries();
  walk.follow_guesses([&](Address object) { return unreached.may_be_held_outside(object); });
  Graph& graph = walk.graph();
  graph.first_garbage = static_cast<NodeId>(graph.nodes.size());
  unreached.walk_garbage();
  graph.end_of_garbage = static_cast<NodeId>(graph.nodes.size());
  if (is_done()) return true;
  if (task.samples || task.counts_libraries) walk_native_roots(process, walk);
  walk.close();
  unreached.walk_held_outside();
  walk.close();
  for (const Range& stack : !task.samples || is_done() ? std::vector<Range>() : process.stacks())
    walk.from_words(stack, [](Address /*at*/) { return Root{Root::Kind::kStack}; });
  return true;
}

std::vector<Found> counted_by(const Census& census, Memory& memory) {
  constexpr uint64_t kLargeBlock = 128 << 10;
  std::vector<Found> all;
  for (const Census::Entry& entry : census.entries()) {
    const auto [address, size] = entry.block;
    const double resident =
        size < kLargeBlock ? 1 : memory.resident_share({address, address + size});
    const auto weight = static_cast<Bytes>(resident * static_cast<double>(census.weight_of(entry)));
    if (weight > 0)
      all.push_back({entry.node, {.size = static_cast<Bytes>(size), .weight = weight}});
  }
  return all;
}

// The probe sees only the arenas that they lie in, so the census stands in for it.
void add_small_objects(const Walk& walk, const Graph& graph, std::vector<Found>& found) {
  constexpr uint64_t kLargest = 512;
  constexpr size_t kMostKept = 512;
  const Census& census = walk.census();
  const size_t stride = census.entries().size() / kMostKept + 1;
  for (size_t at = 0; at < census.entries().size(); at += stride) {
    const Census::Entry& entry = census.entries()[at];
    if (entry.block.size > kLargest || graph.nodes[entry.node].type == nullptr) continue;
    found.push_back({entry.node,
                     {.size = static_cast<Bytes>(entry.block.size),
                      .weight = census.weight_of(entry) * static_cast<Bytes>(stride)}});
  }
}

void answer_for_peak(Python& python, Process& process, Walk& walk, std::span<const Found> sought,
                     Search& search) {
  std::vector<NodeId> ends(walk.layers().begin(), walk.layers().end());
  for (const Found& sample : sought) ends.push_back(sample.node);
  const Routes routes(walk.graph(), ends, true);
  Names names(python);
  const auto hops =
      write_answer(walk.graph(), routes, names, process, sought, search, walk.layers());
  search.modules = nest_modules(python, walk.graph(), walk.layers(), hops);
}

void add_idle(const std::map<StackId, Bytes>& idle, Search& search) {
  if (idle.empty()) return;
  const auto hop = static_cast<uint32_t>(search.hops.size());
  search.hops.push_back({.link = Link::kIdle});
  for (const auto& [stack, bytes] : idle) search.targets.push_back({stack, hop, bytes, bytes});
}

// The process, and what the earlier walks of one search have learnt of it.
struct Subject {
  PageSource& pages;
  const Interpreter& interpreter;
  std::vector<Block> arenas;
};

Result walk_once(const Task& task, Subject& subject) {
  const Interpreter& interpreter = subject.interpreter;
  Budget budget(task.limits);
  Memory memory(subject.pages);
  Process process(task.pid, memory);
  std::vector<Sample> samples = task.samples ? task.samples() : std::vector<Sample>();
  const bool may_have_pool = !task.samples || std::ranges::any_of(samples, &Sample::is_pool);
  NativeHeap heap(memory,
                  may_have_pool ? find_jemallocs(process, memory) : std::vector<Jemalloc>());
  Python python(interpreter, memory, heap);
  const DividedSamples divided = divide_pools(std::move(samples), memory, heap, subject.arenas);
  Targets targets(divided.samples, memory);
  Walk walk(python, targets, budget);
  if (task.is_for_peak) walk.keep_layers();
  Result result{.python = interpreter};
  if (!walk_all(task, python, process, targets, walk)) return result;
  if (subject.arenas.empty()) subject.arenas = walk.reader().arenas();

  Search& search = result.search;
  search.outcome = budget.outcome();
  if (budget.is_spent() && !task.limits.has_room()) return result;
  if (!budget.is_spent() && memory.has_skipped_swap()) search.outcome = SearchOutcome::kSwappedOut;
  if (task.stays_in_job) search.outcome = SearchOutcome::kOutOfTime;
  search.collector_enabled = is_collector_enabled(python);
  search.objects_visited = walk.objects_visited();
  search.is_exact = !heap.guesses_sizes() && walk.has_all_edges() && walk.graph().has_all_tracked;
  std::vector<Found> sought = found_of(targets);
  if (task.is_for_peak) {
    if (task.seeks_small_objects) add_small_objects(walk, walk.graph(), sought);
    answer_for_peak(python, process, walk, sought, search);
    add_idle(divided.idle, search);
    return memory.has_ended() ? Result{.python = interpreter} : result;
  }

  Search& census = result.census.emplace(search);
  census.is_census = true;
  std::vector<Found> counted = counted_by(walk.census(), memory);
  std::vector<NodeId> ends;
  for (const auto* samples : {&sought, &counted}) {
    for (const Found& sample : *samples) ends.push_back(sample.node);
  }
  const Routes routes(walk.graph(), ends);
  Names names(python);
  memory.expire();
  write_answer(walk.graph(), routes, names, process, sought, search);
  drop_unused_hops(search);
  write_answer(walk.graph(), routes, names, process, counted, census);
  const bool has_changed =
      2 * search.targets.size() < sought.size() || 2 * census.targets.size() < counted.size();
  merge_small_hops(census);
  add_idle(divided.idle, search);
  return memory.has_ended() || has_changed ? Result{.python = interpreter} : result;
}

// Only a walk finds an arena, and only the next can seek the blocks in it.
Result walk_knowing_arenas(const Task& task, Subject& subject) {
  const Seconds start = work_done();
  const bool knew_none = subject.arenas.empty();
  Result first = walk_once(task, subject);
  const bool has_time = !task.is_for_peak || work_done() - start < task.limits.work / 2;
  if (!knew_none || subject.arenas.empty() || !has_time) return first;
  Memory memory(subject.pages);
  if (!task.samples ||
      divide_pools(task.samples(), memory, NativeHeap(memory), subject.arenas).idle.empty())
    return first;
  Result second = walk_once(task, subject);
  return second.search.outcome <= first.search.outcome ? second : first;
}

// Of the bytes: those whose path begins at such a root.
template <typename Matches>
double share_from(const Search& search, Matches matches) {
  Bytes all = 0;
  Bytes matching = 0;
  for (const Target& target : search.targets) {
    const Hop* root = search.root_of(target);
    all += target.weight;
    if (root != nullptr && matches(*root)) matching += target.weight;
  }
  // A buffer that is rebuilt in each step may have gone before it was reached.
  return all == 0 ? 0 : static_cast<double>(matching) / static_cast<double>(all);
}

// Those that no variable of Python's was found for.
double share_missed(const Search& search) {
  return 1 - share_from(search, [](const Hop& root) {
           return !is_native_root(root) && (root.link != Link::kOutside || !root.label.empty());
         });
}

// The walk may have missed a variable as it was bound anew, and met only its next value.
Result prefer_variable_to_operand(Result first, const Task& task, Subject& subject) {
  const auto in_operands = [](const Search& search) {
    return share_from(
        search, [](const Hop& root) { return root.link == Link::kOutside && !root.label.empty(); });
  };
  if (in_operands(first.search) < 0.5) return first;
  Result second = walk_once(task, subject);
  const bool is_better = second.search.outcome == SearchOutcome::kComplete &&
                         in_operands(second.search) + share_missed(second.search) < 0.5;
  return is_better ? second : first;
}

// A holder that moves while it is read can slip past one walk. So blocks are said to have none only
// if two have missed them.
Result confirm(Result first, const Task& task, Subject& subject) {
  constexpr double kFewInUse = 0.02;
  const bool has_slices = std::ranges::any_of(task.samples(), [&](const Sample& sample) {
    return sample.is_pool && !first.search.has_divided(sample.stack);
  });
  if (first.search.outcome != SearchOutcome::kComplete || has_slices) return first;
  if (share_missed(first.search) <= kFewInUse)
    return prefer_variable_to_operand(std::move(first), task, subject);
  Result second = walk_once(task, subject);
  if (second.search.outcome == SearchOutcome::kComplete)
    return share_missed(second.search) < share_missed(first.search) ? second : first;
  first.search.outcome = second.search.outcome;
  return first;
}

// As at the end of a forward pass. What is left is not worth seconds of walking.
bool has_nearly_all_gone(const Task& task) {
  constexpr Bytes kPartsOfAll = 20;
  Bytes live = 0;
  for (const Sample& sample : task.samples()) live += sample.weight;
  return live < task.grew / kPartsOfAll;
}

// A job that waits gets the whole walk, unless its own variables lead to nearly all.
Result search_for_peak(const Task& task, Subject& subject) {
  constexpr double kMostMissed = 0.1;
  Task own_task = task;
  own_task.stays_in_job = true;
  Result own = walk_knowing_arenas(own_task, subject);
  if (task.stays_in_job || share_missed(own.search) <= kMostMissed) return own;
  Result whole = walk_once(task, subject);
  return share_missed(whole.search) < share_missed(own.search) ? whole : own;
}

}  // namespace

// The job's own variables come first, so a brief walk finds most holders. It stands in for the
// whole one if the job ends before that does, as on a busy machine.
Result search_python(const Task& task, PageSource& pages, const Interpreter& interpreter) {
  constexpr Seconds kBrief = 0.25;
  constexpr double kMostMissed = 0.25;
  Subject subject{pages, interpreter};
  if (task.is_for_peak) return search_for_peak(task, subject);
  if (!task.samples) return walk_once(task, subject);
  Task brief_task = task;
  brief_task.limits.work = std::min(task.limits.work, kBrief);
  if (!task.in_pass.empty()) {
    brief_task.stays_in_job = true;
    Result own = walk_once(brief_task, subject);
    own.census.reset();
    const auto is_in_pass = [&](const Hop& root) {
      return root.link != Link::kModule && task.in_pass.contains(root.label);
    };
    if (share_from(own.search, is_in_pass) >= 1 - kMostMissed) return own;
    brief_task.stays_in_job = false;
  }
  Result brief = walk_knowing_arenas(brief_task, subject);
  if (brief.search.outcome != SearchOutcome::kOutOfTime || task.limits.work <= kBrief)
    return confirm(std::move(brief), task, subject);
  brief.census.reset();
  if (has_nearly_all_gone(task)) return brief;
  Result whole = confirm(walk_knowing_arenas(task, subject), task, subject);
  const double missed = share_missed(brief.search);
  if (whole.search.outcome == SearchOutcome::kComplete || missed > kMostMissed ||
      share_missed(whole.search) <= missed)
    return whole;
  return brief;
}

Result search_python(const Task& task, PageSource& pages) {
  Memory memory(pages);
  Process process(task.pid, memory);
  const Interpreter interpreter = find_interpreter(process, memory);
  if (interpreter.layout) return search_python(task, pages, interpreter);
  return {.search = {.outcome =
                         memory.has_ended() ? SearchOutcome::kFailed : SearchOutcome::kNoRuntime},
          .python = interpreter};
}

}  // namespace memwhy::graph
