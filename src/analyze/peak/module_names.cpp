#include "analyze/peak/module_names.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "analyze/holder_paths.h"

namespace memwhy {
namespace {

bool is_number(const std::string& name) {
  return std::ranges::all_of(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
}

// A model that only some library's frame leads to is better known by its class.
std::string name_of_root(const Paths& paths, const Module& module, const std::string& type) {
  constexpr size_t kLongest = 40;
  const std::string text = module.hop ? without_function(paths.text_of(*module.hop)) : "";
  const bool is_telling = !text.empty() && text.size() <= kLongest && text != "self" &&
                          text.find_first_of("( ") == std::string::npos;
  return is_telling ? text : type;
}

}  // namespace

std::string without_function(const std::string& holder) {
  const size_t call = holder.find("(): ");
  return call != std::string::npos ? holder.substr(call + 4) : holder;
}

ModuleNames::ModuleNames(const Evidence& evidence) {
  for (const Search& search : evidence.peak_searches) add(search);
}

// A later search replaces an earlier, which may have met a model while it was being built.
void ModuleNames::add(const Search& search) {
  constexpr size_t kLongestPattern = 400;
  if (search.modules.empty()) return;
  const Paths paths(search, nullptr);
  std::vector<int64_t> children(search.modules.size());
  for (const Module& module : search.modules) {
    if (module.parent) ++children[*module.parent];
  }
  std::vector<ModuleName> names;
  for (const Module& module : search.modules) {
    ModuleName name = module.parent ? names[*module.parent] : ModuleName{};
    name.type = module.hop ? short_type(search.hops[*module.hop]) : "Module";
    if (!module.parent) {
      name.model = name.pattern = name_of_root(paths, module, name.type);
    } else if (name.pattern.size() < kLongestPattern) {
      name.pattern += is_number(module.name) ? "[*]" : '.' + module.name;
    }
    if (module.parent && is_number(module.name) && name.series.empty()) {
      name.series = name.pattern;
      name.instance = module.address;
      name.series_length = children[*module.parent];
    }
    names.push_back(names_[{search.process, module.address}] = name);
    if (module.hop) addresses_[{&search, *module.hop}] = module.address;
  }
}

const ModuleName* ModuleNames::find(ProcessId process, int64_t address) const {
  const auto found = names_.find({process, address});
  return found != names_.end() ? &found->second : nullptr;
}

std::optional<std::string> ModuleNames::holder_on(const Search& search,
                                                  std::span<const uint32_t> path) const {
  for (size_t next = path.size(); next-- > 1;) {
    const auto address = addresses_.find({&search, path[next - 1]});
    if (address == addresses_.end()) continue;
    const ModuleName& name = *find(search.process, address->second);
    const std::string& attribute = search.hops[path[next]].label;
    const bool is_weight =
        attribute.empty() || attribute == "_parameters" || attribute == "_buffers";
    return is_weight ? name.model : name.pattern + '.' + attribute;
  }
  return std::nullopt;
}

}  // namespace memwhy
