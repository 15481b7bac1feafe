#include "analyze/culprit.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "analyze/frameworks/framework.h"
#include "analyze/known_faults.h"
#include "analyze/leaks.h"
#include "analyze/packages.h"
#include "analyze/sites.h"

namespace memwhy {
namespace {

std::vector<const Frame*> stack_of(const Leak& leak, const KnownFault* known = nullptr) {
  return leak.evidence->frames_of(telling_track(leak, known).stack);
}

bool is_lost(const Leak& leak) {
  return leak.reach == Reach::kUnreached ||
         (leak.is_rooted_in(Link::kOutside) && leak.holder->root().label.empty());
}

std::optional<Package> package_of_class(const Evidence& evidence, const Hop& hop) {
  const std::string own = hop.type.substr(0, hop.type.find(' '));
  return own.find('.') == std::string::npos ? std::nullopt : package_of_name(evidence, own);
}

// The job can give a library's object attributes of its own, so only a private or a native part
// is taken to be the library's.
std::optional<Culprit> by_owner(const Leak& leak, const std::vector<uint32_t>& path) {
  const Paths& paths = *leak.holder->paths;
  const auto is_native = [](const Hop& hop) { return hop.link == Link::kNative; };
  bool is_private = !leak.holder->object().length && leak.holder->share_through(is_native) > 0.5;
  std::optional<Culprit> culprit;
  for (auto at = path.rbegin(); at != path.rend(); ++at) {
    const Hop& hop = paths.search.hops[*at];
    if (any_framework(&Framework::is_value, hop)) return std::nullopt;
    const auto package = package_of_class(*leak.evidence, hop);
    if (package && is_private && (!culprit || culprit->package.name == package->name)) {
      if (!culprit) culprit = culprit_in(leak, *package);
      culprit->owner = paths.text_of(*at);
    } else if (package && culprit) {
      culprit->user = package;
    } else if (is_jobs_class(hop)) {
      break;
    }
    is_private |= hop.link == Link::kAttribute && hop.label.starts_with('_');
  }
  return culprit;
}

// What a class keeps, it keeps for the whole process, however the job comes by that class.
std::optional<Package> package_of_keeping_class(const Leak& leak,
                                                const std::vector<uint32_t>& path) {
  for (auto at = path.rbegin(); at != path.rend(); ++at) {
    const Hop& hop = leak.holder->paths->search.hops[*at];
    if (const size_t start = hop.type.find(kClassPrefix); start != std::string::npos)
      return package_of_name(*leak.evidence, hop.type.substr(start + std::strlen(kClassPrefix)));
    if (is_jobs_class(hop)) break;
  }
  return std::nullopt;
}

// The job keeps a library's objects, and each has a slice that the library cut from its own result.
std::optional<Culprit> by_view_in_attribute(const Leak& leak) {
  const Paths& paths = *leak.holder->paths;
  for (const Target* target : leak.holder->targets) {
    if (!is_behind_small_view(*target)) continue;
    const std::vector<uint32_t> path = paths.path_to(target->hop.value_or(0));
    const auto view = std::ranges::find_if(path, [&](uint32_t at) {
      return any_framework(&Framework::is_value, paths.search.hops[at]);
    });
    if (view == path.begin() || view == path.end() ||
        paths.search.hops[*view].link != Link::kAttribute)
      return std::nullopt;
    const Hop& owner = paths.search.hops[view[-1]];
    const std::optional<Package> package = package_of_class(*leak.evidence, owner);
    if (!package) return std::nullopt;
    Culprit culprit = culprit_in(leak, *package);
    if (culprit.function.empty()) return std::nullopt;
    culprit.view = short_type(owner) + '.' + paths.search.hops[*view].label;
    return culprit;
  }
  return std::nullopt;
}

// Many slices within one table are its package's doing.
std::optional<Culprit> by_views_in_table(const Leak& leak) {
  constexpr int kMany = 8;
  const Hop& table = leak.holder->object();
  const auto views = std::ranges::count_if(
      leak.holder->targets, [](const Target* target) { return is_behind_small_view(*target); });
  const std::optional<Package> package = package_of_class(*leak.evidence, table);
  const auto is_inner_array = [&](const Hop& hop) {
    return &hop > &table && hop.link != Link::kNative && any_framework(&Framework::is_value, hop);
  };
  if (!package || views < kMany || !any_framework(&Framework::is_value, table) ||
      any_framework(&Framework::hides_cycles, table) ||
      leak.holder->share_through(is_inner_array) <= 0.5)
    return std::nullopt;
  Culprit culprit = culprit_in(leak, *package);
  culprit.has_views_in_holder = true;
  return culprit;
}

// A table or a tensor is the job's data, but not so a long list in its private parts.
std::optional<Culprit> by_private_list(const Leak& leak) {
  constexpr int64_t kLong = 1000;
  const Hop& value = leak.holder->object();
  const std::optional<Package> package = package_of_class(*leak.evidence, value);
  const auto is_its_list = [&](const Hop& hop) {
    if (hop.type != "list" || hop.length < kLong || hop.parent <= leak.holder->hop) return false;
    const Hop& owner = leak.holder->paths->search.hops[hop.parent.value_or(0)];
    return package_of_class(*leak.evidence, owner).value_or(Package{}).name == package->name;
  };
  if (!package || leak.holder->share_through(is_its_list) <= 0.5) return std::nullopt;
  Culprit culprit = culprit_in(leak, *package);
  culprit.owner = leak.holder->text;
  return culprit;
}

std::optional<Package> package_of_root(const Leak& leak, const std::vector<uint32_t>& path) {
  const Hop& root = leak.holder->root();
  if (root.link == Link::kModule) {
    // The job fills the standard library's public containers itself.
    const bool is_private = leak.holder->text.find("._") != std::string::npos;
    if (is_private && is_standard_module(*leak.evidence, root.label))
      return interpreter_of(leak.process());
    return package_of_name(*leak.evidence, root.label);
  }
  if (root.link == Link::kVariable) {
    return root.label == "_PyRuntime" ? interpreter_of(leak.process())
                                      : package_of_library(*leak.evidence, root.type);
  }
  if (root.link != Link::kGarbage) return std::nullopt;
  // Its container is what keeps the collector from a cycle through native code.
  if (leak.holder->object().link == Link::kNative && path.size() > 1)
    return package_of_class(*leak.evidence, leak.holder->paths->search.hops[path[path.size() - 2]]);
  // A cycle is a package's if none of the job's own classes is in it.
  std::optional<Package> found;
  for (const uint32_t at : path) {
    const Hop& hop = leak.holder->paths->search.hops[at];
    if (is_jobs_class(hop)) return std::nullopt;
    if (!found && !any_framework(&Framework::is_value, hop))
      found = package_of_class(*leak.evidence, hop);
  }
  return found;
}

std::optional<Culprit> as_guess(Culprit culprit) {
  culprit.is_guess = true;
  return culprit;
}

// Anyone can fill a public container of the standard library. If a package's own code made the
// contents, and they are not arrays that it made for the job, it most likely put them there too.
std::optional<Culprit> by_maker_of_entries(const Leak& leak) {
  const Hop& root = leak.holder->root();
  const auto is_value = [](const Hop& hop) { return any_framework(&Framework::is_value, hop); };
  const bool is_installed_module = root.link == Link::kModule && !root.type.empty();
  if (!is_installed_module || leak.holder->share_through(is_value) > 0 ||
      leak.holder->share_through(is_jobs_class) > 0)
    return std::nullopt;
  const std::vector<const Frame*> stack = stack_of(leak);
  const auto maker = std::ranges::find(stack, Language::kPython, &Frame::language);
  if (maker == stack.end()) return std::nullopt;
  const std::optional<Package> package = package_of(*leak.evidence, **maker);
  return package ? as_guess(culprit_in(leak, *package)) : std::nullopt;
}

std::optional<Culprit> by_holder(const Leak& leak) {
  const std::vector<uint32_t> path = leak.holder->paths->path_to(leak.holder->hop);
  std::optional<Package> package = package_of_root(leak, path);
  if (!package) package = package_of_keeping_class(leak, path);
  std::optional<Culprit> culprit = package ? culprit_in(leak, *package) : by_owner(leak, path);
  if (!culprit && any_framework(&Framework::is_value, leak.holder->object()))
    culprit = by_private_list(leak);
  if (!culprit) culprit = by_maker_of_entries(leak);
  if (!culprit) {
    const std::optional<Culprit> of_table = by_views_in_table(leak);
    return of_table ? of_table : by_view_in_attribute(leak);
  }
  culprit->is_holder = true;
  // What makes a cycle is seldom what allocates the memory behind it.
  if (leak.is_rooted_in(Link::kGarbage)) culprit->function.clear();
  return culprit;
}

// Only native code can lose memory. An extension that has NumPy make an array is the one that
// must release it, and so is one that has the job's own function make an object.
std::optional<Culprit> by_stack(const Leak& leak) {
  std::optional<Package> maker_of_values;
  bool is_in_callback = false;
  for (const Frame* frame : stack_of(leak)) {
    if (frame->language != Language::kNative) {
      is_in_callback |= is_users_code(*frame);
      continue;
    }
    const std::optional<Package> package = package_of(*leak.evidence, *frame);
    if (!package || (is_in_callback && !is_in_values(leak))) continue;
    if (!any_framework(&Framework::makes_values, *package)) {
      const Culprit culprit = culprit_in(leak, *package);
      return is_in_callback ? as_guess(culprit) : culprit;
    }
    if (!maker_of_values) maker_of_values = package;
  }
  if (!is_in_values(leak))
    return maker_of_values ? std::optional(culprit_in(leak, *maker_of_values)) : std::nullopt;
  // Where an object was made tells nothing of who lost it, unless only one can have.
  std::vector<Package> suspects = suspected_extensions(leak);
  if (suspects.size() > 1) {
    std::erase_if(suspects,
                  [](const Package& one) { return any_framework(&Framework::makes_values, one); });
  }
  return suspects.size() == 1 ? as_guess(culprit_in(leak, suspects.front())) : std::nullopt;
}

struct Uses {
  std::set<std::string> by_job;
  std::set<std::string> by_packages;
};

// Which packages were seen to be called, and by whom.
Uses uses_of_packages(const Evidence& evidence) {
  constexpr uint32_t kNobody = UINT32_MAX;
  // For each stack, its last frame that is the job's or a package's.
  std::vector<uint32_t> last(evidence.stacks.size(), kNobody);
  std::vector<std::optional<std::string>> names(evidence.frames.size());  // Empty for the job.
  std::vector<bool> is_import(evidence.frames.size());
  for (size_t at = 0; at < names.size(); ++at) {
    const Frame& frame = evidence.frames[at];
    is_import[at] = runtime_of(frame).is_import(frame);
    if (const std::optional<Package> package = package_of(evidence, frame)) {
      names[at] = package->name;
    } else if (frame.language == Language::kPython && is_users_code(frame)) {
      names[at] = "";
    }
  }
  Uses uses;
  for (StackId id = 1; id < evidence.stacks.size(); ++id) {
    const auto [caller, index] = evidence.stacks[id];
    last[id] = names[index] ? index : last[caller];
    // The stack of an import leaves out the imports between, so it does not show who asked for it.
    if (is_import[index]) last[id] = kNobody;
    if (last[caller] == kNobody || !names[index] || names[index] == names[last[caller]]) continue;
    (names[last[caller]] == "" ? uses.by_job : uses.by_packages).insert(names[index].value_or(""));
  }
  return uses;
}

// Those under whose frames something was allocated in the later half of the growth.
std::set<std::string> packages_at_work(const Leak& leak) {
  const Growth& growth = leak.suspect.growth;
  std::map<StackId, Bytes> levels;
  std::set<StackId> stacks;
  for (const Period& period : leak.evidence->periods) {
    const bool is_late = period.end > (growth.begin + growth.end) / 2 && period.end <= growth.end;
    for (const Usage& usage : period.usage) {
      if (usage.process != leak.suspect.process) continue;
      if (usage.high > std::exchange(levels[usage.stack], usage.last) && is_late)
        stacks.insert(usage.stack);
    }
  }
  std::set<std::string> names;
  for (const StackId stack : stacks) {
    for (const Frame* frame : leak.evidence->frames_of(stack)) {
      if (const auto package = package_of(*leak.evidence, *frame)) names.insert(package->name);
    }
  }
  return names;
}

}  // namespace

const Track& telling_track(const Leak& leak, const KnownFault* known) {
  const Suspect::TrackGrowth& largest = leak.suspect.shares.front();
  if (known == nullptr) return *largest.track;
  for (const auto& [track, grew] : leak.suspect.shares) {
    if (grew >= largest.grew / 4 && known->matches(leak.evidence->frames_of(track->stack)))
      return *track;
  }
  return *largest.track;
}

// Only native code can lose memory, so the Python functions that it called are passed over.
Culprit culprit_in(const Leak& leak, const Package& package, const KnownFault* known) {
  std::vector<const Frame*> own = stack_of(leak, known);
  std::erase_if(own, [&](const Frame* frame) {
    return package_of(*leak.evidence, *frame).value_or(Package{}).name != package.name;
  });
  const auto is_native = [](const Frame* frame) { return frame->language == Language::kNative; };
  const auto is_telling = [&](const Frame* frame) {
    return frame->function.find_first_of("+<{") == std::string::npos &&
           !(is_native(frame) && only_allocates(*frame));
  };
  auto first = std::ranges::find_if(own, is_native);
  if (first == own.end() || !is_lost(leak)) first = own.begin();
  if (known != nullptr) {
    const auto its = std::ranges::find_if(own, [&](const Frame* one) { return known->has(*one); });
    if (its != own.end()) first = its;
  }
  const auto found = std::find_if(first, own.end(), is_telling);
  if (found == own.end()) return {package};
  return {package, is_native(*found) ? (*found)->function : qualified_name(**found)};
}

std::optional<Culprit> find_culprit(const Leak& leak) {
  if (is_lost(leak)) return by_stack(leak);
  return leak.holder ? by_holder(leak) : std::nullopt;
}

bool is_in_values(const Leak& leak) {
  if (leak.holder || leak.suspect.largest().kind == BlockKind::kSmallObject) return true;
  for (const Frame* frame : stack_of(leak)) {
    if (frame->language != Language::kNative) break;
    if (std::ranges::any_of(
            std::array{"PyUnicode_", "_PyUnicode", "PyBytes_", "_PyBytes", "PyByteArray_",
                       "_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc", "PyArray_New"},
            [&](const char* start) { return frame->function.starts_with(start); }))
      return true;
  }
  return false;
}

std::vector<Package> suspected_extensions(const Leak& leak) {
  std::map<std::string, Package> loaded;
  std::istringstream names(leak.process().extensions);
  for (std::string name; names >> name;) {
    if (auto package = package_of_name(*leak.evidence, name))
      loaded.try_emplace(package->name, *package);
  }
  const Uses uses = uses_of_packages(*leak.evidence);
  std::vector<Package> all;
  std::vector<Package> direct;
  for (const auto& [name, package] : loaded) {
    all.push_back(package);
    if (uses.by_job.contains(name) || !uses.by_packages.contains(name)) direct.push_back(package);
  }
  if (direct.empty()) direct = all;
  // One that only helped to set the job up was not given the objects that were made later.
  const std::set<std::string> active = packages_at_work(leak);
  const auto is_idle = [&](const Package& one) {
    return !active.contains(one.name) && !any_framework(&Framework::makes_values, one);
  };
  const auto is_at_work = [&](const Package& one) {
    return active.contains(one.name) && !any_framework(&Framework::makes_values, one);
  };
  if (direct.size() > 2 && std::ranges::any_of(direct, is_at_work)) std::erase_if(direct, is_idle);
  return direct;
}

}  // namespace memwhy
