#include "analyze/sites.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <tuple>

#include "analyze/frameworks/framework.h"

namespace memwhy {

bool is_users_code(const Frame& frame) { return runtime_of(frame).is_users_code(frame); }

bool only_allocates(const Frame& frame) {
  const std::string_view name = frame.function;
  return std::ranges::any_of(std::array{"alloc", "Alloc", "operator new", "_rjem_", "mmap"},
                             [&](const char* part) { return name.find(part) != name.npos; }) ||
         std::ranges::any_of(
             std::array{"std::", "__gnu_cxx::", "core::", "hashbrown::", "absl::", "__rust", "mi_",
                        "_mi_", "je_", "pybind11::", "pyo3::", "__Pyx_", "PyDataMem_",
                        "PyArray_New", "at::detail::"},
             [&](const char* start) { return name.starts_with(start); });
}

bool is_with_its_maker(const Evidence& evidence, const Search& search, const Target& target) {
  const Hop* root = search.root_of(target);
  return root != nullptr && root->link == Link::kFrame &&
         std::ranges::any_of(evidence.frames_of(target.stack), [&](const Frame* frame) {
           return frame->language != Language::kNative && frame->function == root->label &&
                  !is_users_code(*frame);
         });
}

std::set<std::string> dotnet_methods_on(const Evidence& evidence, const std::set<StackId>& stacks) {
  std::set<std::string> methods;
  for (const StackId stack : stacks) {
    for (const Frame* frame : evidence.frames_of(stack)) {
      if (frame->language == Language::kDotnet && is_users_code(*frame))
        methods.insert(frame->function);
    }
  }
  return methods;
}

Sites::Sites(const Evidence& evidence) : summaries_(evidence.stacks.size()) {
  std::map<std::tuple<std::string_view, std::string_view, int>, uint32_t> lines;
  std::vector<Summary> alone(evidence.frames.size());
  for (uint32_t id = 0; id < alone.size(); ++id) {
    const Frame& frame = evidence.frames[id];
    const uint32_t line =
        lines.try_emplace({frame.function, frame.file, frame.line}, id).first->second;
    const uint32_t if_users = is_users_code(frame) ? line : kNone;
    if (frame.language != Language::kNative) {
      alone[id] = {.users_managed = if_users,
                   .managed = line,
                   .importing = runtime_of(frame).is_import(frame),
                   .serving = runtime_of(frame).serves_request(frame)};
    } else {
      alone[id] = {.users_native = if_users,
                   .native = only_allocates(frame) ? kNone : line,
                   .pool = pool_under(frame)};
    }
    alone[id].part = line;
  }
  for (StackId id = 1; id < summaries_.size(); ++id) {
    const Summary& own = alone[evidence.stacks[id].frame];
    Summary& summary = summaries_[id] = summaries_[evidence.stacks[id].caller];
    for (const auto field :
         {&Summary::users_managed, &Summary::managed, &Summary::users_native, &Summary::native}) {
      if (own.*field != kNone) summary.*field = own.*field;
    }
    summary.importing = own.importing || (summary.importing && own.users_managed == kNone);
    summary.serving |= own.serving;
    summary.pool = std::max(summary.pool, own.pool);
    const auto language = [&](StackId stack) {
      return evidence.frames[evidence.stacks[stack].frame].language;
    };
    // .NET inlines a library's methods as they get hot, but not the native function that they call.
    if (language(id) == Language::kPython ||
        (language(id) == Language::kNative &&
         language(evidence.stacks[id].caller) == Language::kDotnet))
      summary.part = alone[evidence.stacks[id].frame].part;
  }
  for (const Runtime* runtime : runtimes()) stand_ins_.merge(runtime->lost_lines(evidence));
  for (const auto& [stack, other] : stand_ins_)
    summaries_[stack].users_managed = summaries_[other].users_managed;
}

StackId Sites::with_site(StackId stack) const {
  const auto found = stand_ins_.find(stack);
  return found != stand_ins_.end() ? found->second : stack;
}

bool Sites::is_pool(StackId stack, BlockKind kind) const {
  const Pool pool = summaries_[stack].pool;
  return pool == Pool::kYes || (pool == Pool::kIfMapped && kind == BlockKind::kAnonymousMapping);
}

uint32_t Sites::site(StackId stack) const {
  const Summary& summary = summaries_[stack];
  for (const uint32_t frame : {summary.users_managed, summary.managed, summary.users_native}) {
    if (frame != kNone) return frame;
  }
  return summary.native;
}

}  // namespace memwhy
