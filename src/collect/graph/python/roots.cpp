#include "collect/graph/python/roots.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "collect/graph/python/frame.h"

namespace memwhy::graph {
namespace {

using To = Reference::Kind;

constexpr int kModuleDict = 16;
constexpr size_t kMostModules = 1 << 17;
constexpr size_t kMostFrames = 1 << 17;
constexpr int kMostNaps = 50;  // For all threads together, as some chains never look whole.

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

  struct Chain {
    std::vector<Address> frames;  // Innermost first.
    bool is_whole = false;
  };

  Chain read_chain(Address thread) {
    memory_.expire();
    Chain chain;
    Address address = PythonFrame::running_in(python_, thread);
    while (frames_ + chain.frames.size() < kMostFrames) {
      const PythonFrame frame(python_, address);
      if (!frame.is_valid()) break;
      chain.frames.push_back(std::exchange(address, frame.caller()));
    }
    chain.is_whole = frames_ + chain.frames.size() == kMostFrames ||
                     (address == 0 && (chain.frames.empty() ||
                                       PythonFrame(python_, chain.frames.back()).is_outermost()));
    return chain;
  }

  // A generator that yields while the chain is read loses its caller, and with it the frames that
  // matter most. A thread that waits gives the same chain each time. It may be waiting for a
  // processor between two frames, so it gets a moment to go on.
  Chain read_whole_chain(Address thread) {
    constexpr int kMostTries = 300;
    constexpr int kEnoughAlike = 32;
    Chain chain = read_chain(thread);
    for (int tries = 1, alike = 0; !chain.is_whole && tries < kMostTries; ++tries) {
      if (alike >= kEnoughAlike) {
        if (naps_++ >= kMostNaps) break;
        usleep(1000);
      }
      Chain next = read_chain(thread);
      alike = next.frames == chain.frames ? alike + 1 : 0;
      chain = std::move(next);
    }
    return chain;
  }

  void add_frames(Address thread) {
    const size_t first = roots_.size();
    const Chain chain = read_whole_chain(thread);
    frames_ += chain.frames.size();
    for (const Address address : chain.frames) {
      const PythonFrame frame(python_, address);
      if (!frame.is_valid() || !walk_.fence_off(address)) continue;
      const bool is_own = is_users(frame.file_name());
      roots_.push_back(
          {To::kFrame,
           address,
           {is_own ? Root::Kind::kUserFrame : Root::Kind::kLibraryFrame, frame.function_name()}});
      // runpy and exec give a script globals that belong to no module.
      add_globals(frame.globals(), is_own ? Root::Kind::kUserModule : Root::Kind::kLibraryModule);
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
  int naps_ = 0;
};

}  // namespace

bool walk_modules_and_frames(Python& python, Walk& walk, bool stays_in_job) {
  return RootFinder(python, walk).walk(stays_in_job);
}

}  // namespace memwhy::graph
