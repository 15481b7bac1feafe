#include "analyze/known_faults.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "analyze/holder_paths.h"
#include "analyze/packages.h"
#include "known_faults_table.h"

namespace memwhy {
namespace {

bool is_path(const std::string& part) { return part.starts_with('/'); }

// "/numpy/ pad" is a function with "pad" in its name, in a file with "/numpy/" in its path.
bool fits(const Frame& frame, const std::string& part) {
  if (!is_path(part)) return frame.function.find(part) != std::string::npos;
  const size_t space = std::min(part.find(' '), part.size());
  const std::string& path = frame.language == Language::kPython ? frame.file : frame.library;
  return path.find(part.data(), 0, space) != std::string::npos &&
         frame.function.find(std::string_view(part).substr(std::min(space + 1, part.size()))) !=
             std::string::npos;
}

bool has_any_of(const std::vector<const Frame*>& stack, const std::vector<std::string>& parts) {
  return std::ranges::any_of(parts, [&](const std::string& part) {
    return std::ranges::any_of(stack, [&](const Frame* frame) { return fits(*frame, part); });
  });
}

// The words of the form NAME=value.
std::vector<std::string> settings_in(const std::string& text) {
  std::vector<std::string> settings;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t end = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (end == 0 || end == std::string::npos || word[end] != '=') continue;
    settings.push_back(word.substr(0, word.find_last_not_of(".,;") + 1));
  }
  return settings;
}

}  // namespace

bool KnownFault::is_installed(const Evidence& evidence, const Process& process) const {
  if (since.empty() && fixed.empty()) return true;
  const std::optional<Package> found = find_package(evidence, process, package);
  return found && !is_older(found->version, since) &&
         (fixed.empty() || is_older(found->version, fixed));
}

bool KnownFault::has(const Frame& frame) const {
  return std::ranges::any_of(frames, [&](const std::string& part) { return fits(frame, part); });
}

bool KnownFault::matches(const std::vector<const Frame*>& stack) const {
  return (frames.empty() || has_any_of(stack, frames)) &&
         (callers.empty() || has_any_of(stack, callers)) && !has_any_of(stack, without);
}

bool KnownFault::is_held_by(const std::string& holder, std::span<const Hop* const> path) const {
  return std::ranges::any_of(holders, [&](const std::string& part) {
    if (part.starts_with('=')) return holder == part.substr(1);
    return holder.find(part) != std::string::npos ||
           std::ranges::any_of(path, [&](const Hop* hop) { return mentions(*hop, part); });
  });
}

std::string KnownFault::advice_for(const Process& process) const {
  const std::vector<std::string> set = settings_in(process.settings);
  const auto is_set = [&](const std::string& one) { return std::ranges::count(set, one) > 0; };
  std::vector<std::string> sentences;
  if (!fixed.empty()) {
    sentences.push_back(
        fmt::format("{} has the fix, so upgrade.", text_of(Package{"", package, fixed})));
  }
  for (const std::string& cure : cures) {
    const std::vector<std::string> advised = settings_in(cure);
    const bool is_applied = !advised.empty() && std::ranges::all_of(advised, is_set);
    sentences.push_back(
        is_applied ? fmt::format("The job already has {}.", fmt::join(advised, " and ")) : cure);
  }
  return fmt::format("{}", fmt::join(sentences, " "));
}

const std::vector<KnownFault>& known_faults() {
  static const std::vector<KnownFault> all = parse_known_faults(kKnownFaultsTable);
  return all;
}

std::set<std::string> advised_variables() {
  std::set<std::string> names;
  for (const KnownFault& fault : known_faults()) {
    for (const std::string& cure : fault.cures) {
      for (const std::string& setting : settings_in(cure))
        names.insert(setting.substr(0, setting.find('=')));
    }
  }
  return names;
}

bool makes_pool_buffer(const Frame& frame) {
  return std::ranges::any_of(
      known_faults(), [&](const KnownFault& fault) { return has_any_of({&frame}, fault.buffers); });
}

// A library that has no symbols is known only by its file, and mallocs much besides its pool.
Pool pool_under(const Frame& frame) {
  Pool pool = Pool::kNo;
  for (const KnownFault& fault : known_faults()) {
    if (fault.kind != KnownFault::Kind::kPool) continue;
    for (const std::string& part : fault.frames) {
      if (fits(frame, part)) pool = std::max(pool, is_path(part) ? Pool::kIfMapped : Pool::kYes);
    }
  }
  return pool;
}

}  // namespace memwhy
