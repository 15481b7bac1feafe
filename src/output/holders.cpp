#include "output/holders.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analyze/holder_paths.h"
#include "analyze/holder_tree.h"
#include "output/text.h"

namespace memwhy {
namespace {

using Json = nlohmann::ordered_json;

struct Tree {
  explicit Tree(const Search& census) : nodes(holder_tree(census)), children(nodes.size()) {
    for (size_t at = 1; at < nodes.size(); ++at) children[nodes[at].parent].push_back(at);
  }

  std::vector<HolderNode> nodes;
  std::vector<std::vector<size_t>> children;
};

struct Row {
  Bytes bytes;
  std::string name;
  std::string detail;
};

// A long name has "~" for the part that is on the row above.
std::string shortened(const std::string& name, const std::string& above) {
  constexpr size_t kLongest = 44;
  const bool repeats = above.size() > 3 && name.starts_with(above) && name != above;
  return name.size() > kLongest && repeats ? "~" + name.substr(above.size()) : name;
}

void add_rows(const Tree& tree, size_t parent, const std::string& indent, std::vector<Row>& rows) {
  const Bytes least = std::max(tree.nodes.front().bytes / 100, 256 * kKiB);
  Bytes rest = 0;
  int64_t others = 0;
  for (const size_t at : tree.children[parent]) {
    const HolderNode& node = tree.nodes[at];
    if (node.bytes < least) {
      rest += node.bytes;
      ++others;
      continue;
    }
    std::string detail = node.detail.substr(0, 60);
    if (!node.shared_with.empty())
      detail += fmt::format("{}also held by {}", detail.empty() ? "" : "; ", node.shared_with);
    rows.push_back({node.bytes, indent + shortened(node.name, tree.nodes[parent].name), detail});
    add_rows(tree, at, indent + "  ", rows);
  }
  if (rest >= least)
    rows.push_back({rest, fmt::format("{}({} smaller ones)", indent, count_text(others))});
}

Json json_of(const Tree& tree, size_t parent) {
  Json all = Json::array();
  for (const size_t at : tree.children[parent]) {
    const HolderNode& node = tree.nodes[at];
    all.push_back({{"holder", node.name},
                   {"bytes", node.bytes},
                   {"detail", node.detail},
                   {"shared_with", node.shared_with.empty() ? Json() : Json(node.shared_with)},
                   {"holders", json_of(tree, at)}});
  }
  return all;
}

}  // namespace

std::string holders_text(const HoldersReport& report, size_t width) {
  constexpr size_t kWidestColumn = 50;
  const Tree tree(report.census);
  const Bytes held = tree.nodes.front().bytes;
  std::string text = wrap(fmt::format("memwhy: the objects of {} ({}) hold {}. Each size is what "
                                      "dropping that object would free.",
                                      report.pid, printable(report.command), size_text(held)),
                          0, width) +
                     "\n\n";
  std::vector<Row> rows;
  add_rows(tree, 0, "", rows);
  size_t column = 0;
  for (const Row& row : rows) column = std::max(column, std::min(row.name.size(), kWidestColumn));
  for (const auto& [bytes, name, detail] : rows) {
    const std::string line =
        fmt::format("{:>9}  {:{}}  {}", size_text(bytes), name, column, detail);
    text += printable(line.substr(0, line.find_last_not_of(' ') + 1)) + '\n';
  }
  std::string ending =
      fmt::format("The process has {} of private memory.", size_text(report.private_memory));
  if (const auto reason = why_incomplete(report.census.outcome)) {
    ending += fmt::format(" Some objects are left out, as {}.", *reason);
  } else if (report.private_memory - held > report.private_memory / 5) {
    ending +=
        " The rest is freed memory that malloc keeps, libraries' own pools and variables, or "
        "lost. `memwhy run` tells these apart.";
  }
  return text + '\n' + wrap(ending, 0, width) + '\n';
}

std::string holders_json(const HoldersReport& report) {
  const Tree tree(report.census);
  const auto reason = why_incomplete(report.census.outcome);
  const Json json{{"pid", report.pid},
                  {"command", report.command},
                  {"private_memory", report.private_memory},
                  {"bytes", tree.nodes.front().bytes},
                  {"objects", report.census.objects_visited},
                  {"left_out", reason ? Json(*reason) : Json()},
                  {"holders", json_of(tree, 0)}};
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace memwhy
