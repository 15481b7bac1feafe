#include "collect/searcher.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "collect/graph/dotnet/search.h"
#include "collect/memory_limit.h"
#include "collect/packed_result.h"
#include "model/invariants.h"
#include "trace/log.h"

namespace memwhy {
namespace {

// A search gives up when less than this is left, and does not begin with less than twice as much.
constexpr Bytes kLeastRoom = 24 * kMiB;
constexpr Seconds kWorkForPeak = 0.25;
constexpr Seconds kWorkWhileStopped = 1.5;

graph::Result search(const graph::Task& task, Descriptor memory,
                     const graph::DotnetProcess* dotnet) {
  if (!memory) return {{.outcome = SearchOutcome::kNoAccess}};
  if (task.limits.memory < kLeastRoom) return {{.outcome = SearchOutcome::kOutOfMemory}};
  graph::ProcessPages pages(task.pid, std::move(memory));
  try {
    return dotnet != nullptr ? graph::search_dotnet(task, pages, *dotnet)
                             : graph::search_python(task, pages);
  } catch (const std::bad_alloc&) {
    return {{.outcome = SearchOutcome::kOutOfMemory}};
  } catch (const std::exception& error) {
    trace::log("a search failed: {}", error.what());  // The recording is worth more than it.
    return {};
  }
}

}  // namespace

graph::Budget::Limits limits_for_search() {
  const MemoryGroup group;
  // A job that takes as much again before the next look must still fit.
  const auto has_room = [group, last = group.headroom()]() mutable {
    const Bytes before = std::exchange(last, group.headroom());
    return last - std::max<Bytes>(0, before - last) > kLeastRoom;
  };
  return {.memory = group.headroom() / 2, .has_room = has_room};
}

Searcher::Searcher(const RunClock& clock) : clock_(clock) {
  void* shared =
      mmap(nullptr, sizeof(Flags), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  flags_.reset(new (shared) Flags, [](Flags* flags) { munmap(flags, sizeof *flags); });
}

void Searcher::start(const SearchOrder& order, WatchedProcess& watched, const Process& process) {
  ProbeLink* link = watched.link();
  graph::Task task{.pid = process.pid,
                   .limits = limits_for_search(),
                   .grew = order.grew,
                   .in_pass = order.in_pass};
  if (order.is_for_peak) {
    task.is_for_peak = true;
    task.seeks_small_objects = order.seeks_small_objects;
    task.stays_in_job = !order.is_stopped;
    task.limits.work = order.is_stopped ? kWorkWhileStopped : kWorkForPeak;
  }
  flags_->is_cancelled = false;
  flags_->has_successor = false;
  task.limits.has_successor = &flags_->has_successor;
  task.limits.is_cancelled = &flags_->is_cancelled;
  if (link != nullptr && !order.stacks.empty()) task.samples = link->samples_for(order);
  trace::log("searching process {} for the blocks of {} stacks, with {} of memory", order.process,
             order.stacks.size(), size_text(task.limits.memory));
  Descriptor memory = link != nullptr ? link->memory() : Descriptor();
  if (!memory) memory = graph::open_memory(process.pid);
  std::optional<graph::DotnetProcess> dotnet;
  if (link != nullptr && process.runs_dotnet())
    dotnet.emplace(link->tables()->dotnet, link->dotnet().perf_map().code_of(order.methods));
  order_ = order;
  samples_ = task.samples;
  most_sought_ = 0;
  last_rise_ = clock_.now();
  try {
    process_.emplace("memwhy-search", memory.get(), [&] {
      graph::Result result = search(task, std::move(memory), dotnet ? &*dotnet : nullptr);
      result.search.time = clock_.now();
      result.search.work = work_done();
      return pack(result);
    });
  } catch (const std::system_error& error) {
    trace::log("no process for the search: {}", error.what());  // It will be asked for again.
  }
}

bool Searcher::has_stalled() {
  constexpr Seconds kLongPause = 1;
  Bytes sought = 0;
  for (const graph::Sample& sample : samples_()) sought += sample.weight;
  if (sought > most_sought_ + most_sought_ / 100) {
    most_sought_ = sought;
    last_rise_ = clock_.now();
  }
  return clock_.now() - last_rise_ > kLongPause;
}

void Searcher::announce(const SearchOrder& next) {
  if (next.process != order_.process) return;
  const bool is_loaded = order_.may_be_loading && samples_ && !has_given_way_ && has_stalled();
  // A recursive function keeps making new stacks, and those of a line already sought are no reason.
  if (std::ranges::includes(order_.stacks, next.largest)) return;
  flags_->has_successor = true;
  if (is_loaded) flags_->is_cancelled = has_given_way_ = true;
}

void Searcher::cut_short(Seconds after, Evidence& evidence) {
  constexpr Seconds kToWindUp = 10;
  if (!process_) return;
  if (!process_->is_done(after)) flags_->is_cancelled = true;
  if (!process_->is_done(kToWindUp)) trace::log("a search hangs");
  finish(evidence);
}

void Searcher::add_result(Evidence& evidence) {
  if (process_ && process_->is_done()) finish(evidence);
}

graph::Result Searcher::take_result() {
  const auto [output, was_killed] = process_->finish();
  process_.reset();
  if (output) return unpack(*output);
  kills_ += was_killed ? 1 : 0;
  return {{.time = clock_.now(),
           .outcome = was_killed ? SearchOutcome::kOutOfMemory : SearchOutcome::kFailed}};
}

void Searcher::finish(Evidence& evidence) {
  constexpr std::array kOutcomes{
      "is complete",           "ran out of time",  "ran out of memory", "failed",
      "skipped swapped pages", "found no runtime", "was refused access"};
  auto [search, census, python] = take_result();
  search.is_census = !std::exchange(samples_, nullptr);
  trace::log("search {}of process {} {}: {} objects in {}",
             order_.is_for_peak ? "for the peak " : "", order_.process,
             kOutcomes.at(static_cast<size_t>(search.outcome)), search.objects_visited,
             duration_text(search.work));
  if (Process& process = evidence.processes[order_.process];
      !process.probed && python.version != 0) {
    process.python_version = python.version;
    if (!python.layout) process.flags |= protocol::kUnknownInterpreter;
    if (python.is_free_threaded) process.flags |= protocol::kFreeThreaded;
  }
  const auto add = [&](Search done) {
    done.process = order_.process;
    assert_fits(evidence, done);
    (order_.is_for_peak ? evidence.peak_searches : evidence.searches).push_back(std::move(done));
  };
  if (census) {
    census->time = search.time;
    if (search.is_census) census->work = search.work;
    add(std::move(*census));
  }
  if (!census || !search.is_census) add(std::move(search));
}

}  // namespace memwhy
