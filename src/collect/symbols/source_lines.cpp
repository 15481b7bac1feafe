#include "collect/symbols/source_lines.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "collect/symbols/function_name.h"

namespace memwhy {
namespace {

constexpr int kDeepest = 256;            // Damaged DWARF may nest or refer without end.
constexpr size_t kMostRanges = 1 << 21;  // Or all its entries may share one long list.

const char* text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

std::optional<Dwarf_Word> number_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

void set_line(Frame& frame, Dwarf_Die& unit, const char* file, int line) {
  if (file == nullptr) return;
  const char* folder = text_attribute(unit, DW_AT_comp_dir);
  frame.file = (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
  frame.line = std::max(line, 0);
}

void set_line_of_call(Frame& frame, Dwarf_Die& unit, Dwarf_Die& call) {
  Dwarf_Files* files = nullptr;
  const auto file = number_attribute(call, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return;
  set_line(frame, unit, dwarf_filesrc(files, *file, nullptr, nullptr),
           static_cast<int>(number_attribute(call, DW_AT_call_line).value_or(0)));
}

// An inlined call refers to the function's definition, and that to its declaration.
Dwarf_Die declaration_of(Dwarf_Die entry) {
  for (int hops = 0; hops < kDeepest; ++hops) {
    Dwarf_Attribute link{};
    Dwarf_Die next{};
    const bool has_link = dwarf_attr(&entry, DW_AT_abstract_origin, &link) != nullptr ||
                          dwarf_attr(&entry, DW_AT_specification, &link) != nullptr;
    if (!has_link || dwarf_formref_die(&link, &next) == nullptr) break;
    entry = next;
  }
  return entry;
}

// The namespaces and classes around a declaration, as "std::vector<Row>::". An entry does not know
// its parent, but it lies between its parent and the parent's next sibling.
std::string scope_of(Dwarf_Die declaration) {
  const Dwarf_Off target = dwarf_dieoffset(&declaration);
  std::string scope;
  Dwarf_Die entry{};
  if (dwarf_diecu(&declaration, &entry, nullptr, nullptr) == nullptr) return scope;
  for (int depth = 0; depth < kDeepest && dwarf_child(&entry, &entry) == 0; ++depth) {
    for (Dwarf_Die next{}; dwarf_siblingof(&entry, &next) == 0 && dwarf_dieoffset(&next) <= target;)
      entry = next;
    if (dwarf_dieoffset(&entry) >= target) break;
    if (const char* name = dwarf_diename(&entry)) scope.append(name).append("::");
  }
  return scope;
}

std::vector<Dwarf_Die> units_of(Dwarf* dwarf) {
  std::vector<Dwarf_Die> units;
  Dwarf_Die entry{};
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    if (entry.addr != nullptr) units.push_back(entry);
  }
  return units;
}

// dwarf_getfuncs has no limit on its recursion. `reached` only rises, so that no entry is visited
// twice, whatever the links between siblings say.
void gather_functions(Dwarf_Die entry, int depth, Dwarf_Off& reached,
                      std::vector<Dwarf_Die>& functions) {
  if (depth == kDeepest || dwarf_child(&entry, &entry) != 0) return;
  do {
    if (dwarf_dieoffset(&entry) <= reached) return;
    reached = dwarf_dieoffset(&entry);
    if (dwarf_tag(&entry) == DW_TAG_subprogram) functions.push_back(entry);
    gather_functions(entry, depth + 1, reached, functions);
  } while (dwarf_siblingof(&entry, &entry) == 0);
}

}  // namespace

SourceLines::Ranges::Ranges(std::vector<Dwarf_Die> entries) {
  for (Dwarf_Die& entry : entries) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &begin, &end)) > 0;) {
      if (ranges_.size() == kMostRanges) break;
      // The linker leaves the code that it discarded at address 0.
      if (begin != 0 && begin < end) ranges_.push_back({begin, end, entry});
    }
  }
  std::ranges::sort(ranges_, {}, &Range::begin);
}

std::optional<Dwarf_Die> SourceLines::Ranges::at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::begin);
  if (after == ranges_.begin() || address >= after[-1].end) return std::nullopt;
  return after[-1].entry;
}

std::vector<Frame> SourceLines::frames_at(uint64_t address, const Frame& function) {
  address -= bias_;
  std::vector<Frame> frames{function};
  const std::optional<Dwarf_Die> found = unit_at(address);
  if (!found) return frames;
  Dwarf_Die unit = *found;
  for (Dwarf_Die& call : inlined_calls(unit, address)) {
    set_line_of_call(frames.back(), unit, call);
    frames.push_back({.function = name_of(call), .library = function.library});
  }
  Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
  int number = 0;
  dwarf_lineno(line, &number);
  set_line(frames.back(), unit, dwarf_linesrc(line, nullptr, nullptr), number);
  return frames;
}

// dwarf_addrdie knows only the units in .debug_aranges, which Clang does not write.
std::optional<Dwarf_Die> SourceLines::unit_at(uint64_t address) {
  if (Dwarf_Die unit{}; dwarf_addrdie(dwarf_, address, &unit) != nullptr) return unit;
  if (!units_) units_.emplace(units_of(dwarf_));
  return units_->at(address);
}

// dwarf_getscopes would walk the whole unit again for each address, and one of C++ has megabytes.
std::optional<Dwarf_Die> SourceLines::function_at(Dwarf_Die& unit, uint64_t address) {
  auto known = functions_.find(unit.addr);
  if (known == functions_.end()) {
    std::vector<Dwarf_Die> functions;
    Dwarf_Off reached = 0;
    gather_functions(unit, 0, reached, functions);
    known = functions_.try_emplace(unit.addr, std::move(functions)).first;
  }
  return known->second.at(address);
}

// Outermost first.
std::vector<Dwarf_Die> SourceLines::inlined_calls(Dwarf_Die& unit, uint64_t address) {
  std::vector<Dwarf_Die> calls;
  const std::optional<Dwarf_Die> function = function_at(unit, address);
  if (!function) return calls;
  Dwarf_Die scope = *function;
  for (int depth = 0; depth < kDeepest && dwarf_child(&scope, &scope) == 0; ++depth) {
    while (dwarf_haspc(&scope, address) != 1) {
      if (dwarf_siblingof(&scope, &scope) != 0) return calls;
    }
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
  }
  return calls;
}

// GCC gives no mangled name to a function with internal linkage. That includes the members of a
// std::vector of a file's own type, and without "std::" they could pass for the user's code.
const std::string& SourceLines::name_of(Dwarf_Die call) {
  const Dwarf_Die declaration = declaration_of(call);
  const auto [entry, added] = names_.try_emplace(declaration.addr, "(inlined)");
  if (!added) return entry->second;
  if (const char* symbol = text_attribute(call, DW_AT_linkage_name)) {
    entry->second = readable_symbol(symbol);
  } else if (const char* name = text_attribute(call, DW_AT_name)) {
    entry->second = shorten_function(scope_of(declaration) + name);
  }
  return entry->second;
}

}  // namespace memwhy
