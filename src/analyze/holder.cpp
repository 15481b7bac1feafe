#include "analyze/holder.h"

#include <algorithm>
#include <map>
#include <set>

namespace memwhy {

Bytes weight_of(const std::vector<const Target*>& targets) {
  Bytes sum = 0;
  for (const Target* target : targets) sum += target->weight;
  return sum;
}

double share(Bytes part, Bytes whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Bytes>(whole, 1));
}

std::vector<std::string> Holder::keys() const {
  std::vector<std::string> found;
  for (const Hop& child : paths->search.hops) {
    const bool is_number =
        child.link == Link::kKey && !child.label.empty() && !child.label.starts_with('\'');
    if (child.parent == hop && is_number && std::ranges::count(found, child.label) == 0)
      found.push_back(child.label);
  }
  return found;
}

std::optional<int64_t> Holder::capacity() const {
  const Hop& own = object();
  if (own.capacity || !own.parent) return own.capacity;
  // An item of a bounded container is not bounded by it.
  const Hop& owner = paths->search.hops[*own.parent];
  const bool is_its_store = own.link != Link::kIndex && (!owner.length || is_a(own, "dict"));
  return is_its_store ? owner.capacity : std::nullopt;
}

bool Holder::is_by_native_words() const {
  return std::ranges::all_of(targets, [&](const Target* target) {
    const Hop& last = paths->search.hops[target->hop.value_or(0)];
    return last.link == Link::kNative && target->viewed == 0;
  });
}

size_t Holder::count_roots() const {
  std::set<uint32_t> roots;
  for (const Target* target : targets)
    roots.insert(paths->path_to(target->hop.value_or(0)).front());
  size_t count = 0;
  for (const uint32_t root : roots) count += paths->search.hops[root].count;
  return count;
}

double Holder::share_retained() const {
  const size_t depth = paths->path_to(hop).size() - 1;
  Bytes retained = 0;
  for (const Target* target : targets)
    retained += is_dominated_at(*target, depth) ? target->weight : 0;
  return share(retained, weight_of(targets));
}

std::optional<std::string> Holder::sharer() const {
  const size_t depth = paths->path_to(hop).size() - 1;
  std::map<std::string, Bytes> others;
  for (const Target* target : targets) {
    if (target->other_hop && !is_dominated_at(*target, depth))
      others[paths->other_holder_of(*target)] += target->weight;
  }
  others.erase(text);
  for (const auto& [other, bytes] : others) {
    if (2 * bytes > weight_of(targets)) return other;
  }
  return std::nullopt;
}

double Holder::share_through(const std::function<bool(const Hop&)>& matches) const {
  Bytes through = 0;
  for (const Target* target : targets) {
    const auto is_match = [&](uint32_t at) { return matches(paths->search.hops[at]); };
    if (std::ranges::any_of(paths->path_to(target->hop.value_or(0)), is_match))
      through += target->weight;
  }
  return share(through, weight_of(targets));
}

}  // namespace memwhy
