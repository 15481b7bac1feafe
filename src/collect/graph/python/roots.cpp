#include "collect/graph/python/roots.h"

#include <algorithm>

#include "collect/graph/python/frame.h"

namespace memwhy::graph {
namespace {

using To = Reference::Kind;

constexpr int kModuleDict = 16;
constexpr size_t kMostModules = 1 << 17;
constexpr size_t kMostFrames = 1 << 17;

// It only sets the order, so it can be rougher than the diagnosis's test.
bool is_users(const std::string& file) {
  return !file.empty() && !file.starts_with("<frozen") &&
         file.find("-packages/") == std::string::npos &&
         file.find("/lib/python3") == std::string::npos;
}

class RootFinder {
 public:
  RootFinder(Python& python, Walk& walk) : python_(python), memory_(python.memory), walk_(walk) {
    for (const Address interpreter : python.interpreters()) {
      add_modules(memory_.load(interpreter + python.layout.interpreter_modules));
      std::ranges::copy(python.threads_of(interpreter), std::back_inserter(threads_));
    }
  }

  bool walk(bool stays_in_job) {
    for (const Address thread : threads_) add_frames(thread);
    for (const Root::Kind kind :
         {Root::Kind::kScript, Root::Kind::kUserFrame, Root::Kind::kUserModule,
          Root::Kind::kLibraryFrame, Root::Kind::kLibraryModule}) {
      if (stays_in_job && kind == Root::Kind::kLibraryModule) break;
      for (const auto& [to, address, root] : roots_) {
        if (root.kind != kind) continue;
        if (to == To::kFrame || kind == Root::Kind::kScript) memory_.expire();
        // A frame that has returned may have another function's in its place.
        if (to == To::kFrame && PythonFrame(python_, address).function_name() != root.name)
          continue;
        walk_.from_root(to, address, root);
      }
    }
    return !roots_.empty();
  }

 private:
  struct Entry {
    To to;
    Address address;
    Root root;
  };

  void add_modules(Address modules) {
    if (!python_.is(Kind::kDict, modules) || !walk_.fence_off(modules)) return;
    const Entries entries = python_.entries_of(modules);
    for (uint64_t at = 0; at < std::min(entries.count, kMostModules); ++at) {
      const Address module = memory_.load(entries.value_at(at));
      if (!python_.is(Kind::kModule, module)) continue;
      const Address globals = memory_.load(module + kModuleDict);
      const bool is_script = python_.text_of(memory_.load(entries.key_at(at))) == "__main__";
      const bool is_own = is_users(python_.text_of(python_.look_up(globals, "__file__"), 512));
      add_globals(globals, is_script ? Root::Kind::kScript
                           : is_own  ? Root::Kind::kUserModule
                                     : Root::Kind::kLibraryModule);
    }
    // The module objects themselves, and whatever else a library has put there.
    roots_.push_back({To::kObject, modules, {Root::Kind::kLibraryModule, "sys.modules"}});
  }

  void add_globals(Address globals, Root::Kind kind) {
    if (!python_.is(Kind::kDict, globals) || !walk_.fence_off(globals)) return;
    const std::string name = python_.text_of(python_.look_up(globals, "__name__"));
    // multiprocessing calls the script so in a worker that it spawns.
    const bool is_script = name == "__main__" || name == "__mp_main__";
    roots_.push_back({To::kObject, globals, {is_script ? Root::Kind::kScript : kind, name}});
  }

  void add_frames(Address thread) {
    const size_t first = roots_.size();
    memory_.expire();
    for (Address address = PythonFrame::running_in(python_, thread); frames_ < kMostFrames;
         ++frames_) {
      const PythonFrame frame(python_, address);
      if (!frame.is_valid() || !walk_.fence_off(address)) break;
      const bool is_own = is_users(frame.file_name());
      roots_.push_back(
          {To::kFrame,
           address,
           {is_own ? Root::Kind::kUserFrame : Root::Kind::kLibraryFrame, frame.function_name()}});
      // runpy and exec give a script globals that belong to no module.
      add_globals(frame.globals(), is_own ? Root::Kind::kUserModule : Root::Kind::kLibraryModule);
      address = frame.caller();
    }
    std::reverse(roots_.begin() + static_cast<ptrdiff_t>(first), roots_.end());  // Outermost first.
    int depth = 0;
    for (size_t at = first; at < roots_.size(); ++at) {
      if (roots_[at].root.kind == Root::Kind::kUserFrame) roots_[at].root.depth = depth++;
    }
  }

  Python& python_;
  Memory& memory_;
  Walk& walk_;
  std::vector<Address> threads_;
  std::vector<Entry> roots_;
  size_t frames_ = 0;
};

}  // namespace

bool walk_modules_and_frames(Python& python, Walk& walk, bool stays_in_job) {
  return RootFinder(python, walk).walk(stays_in_job);
}

}  // namespace memwhy::graph
