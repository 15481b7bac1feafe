// Turns the entries of tables.h into statements.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "model/recording/database.h"
#include "model/recording/tables.h"

namespace memwhy::sql {

template <typename Value>
std::string_view type_of(const Value& /*value*/) {
  if constexpr (std::is_same_v<Value, std::string>) return "TEXT";
  return std::is_floating_point_v<Value> ? "REAL" : "INT";
}

template <typename Value>
std::string_view type_of(const std::optional<Value>& /*value*/) {
  return type_of(Value{});
}

struct Columns {
  std::vector<std::string_view> names;
  std::vector<std::string> definitions;

  void add(std::string_view name, std::string_view type) {
    names.push_back(name);
    definitions.push_back(fmt::format("{} {}", name, type));
  }
};

template <typename Table>
Columns columns_of() {
  Columns columns;
  if constexpr (!std::is_same_v<Table, tables::Attempts>) {
    columns.add("attempt", "INT");
    for (const std::string_view name : Table::kPosition) columns.add(name, "INT");
  }
  const typename Table::Row row{};
  Table::columns(
      [&](std::string_view name, const auto& value) { columns.add(name, type_of(value)); }, row);
  return columns;
}

template <typename Table>
std::string create() {
  Columns columns = columns_of<Table>();
  if constexpr (std::is_same_v<Table, tables::Attempts>) {
    columns.definitions.front() = "id INTEGER PRIMARY KEY";
    return fmt::format("CREATE TABLE {} ({});", Table::kName, fmt::join(columns.definitions, ", "));
  } else {
    columns.names.resize(1 + Table::kPosition.size() + Table::kKeyColumns);
    return fmt::format("CREATE TABLE {} ({}, PRIMARY KEY ({})) WITHOUT ROWID;", Table::kName,
                       fmt::join(columns.definitions, ", "), fmt::join(columns.names, ", "));
  }
}

template <typename Table>
std::string select(std::string_view source = Table::kName) {
  const Columns columns = columns_of<Table>();
  return fmt::format("SELECT {} FROM {}", fmt::join(columns.names, ", "), source);
}

template <typename Table>
std::string replace() {
  const std::vector<char> marks(columns_of<Table>().names.size(), '?');
  return fmt::format("REPLACE INTO {} VALUES ({})", Table::kName, fmt::join(marks, ","));
}

// Reads the columns that follow the position.
template <typename Table>
void read(Statement& query, typename Table::Row& row) {
  Table::columns([&](std::string_view /*name*/, auto& value) { query.into(value); }, row);
}

// Binds the columns that follow the position, and runs the statement.
template <typename Table>
void write(Statement& insert, const typename Table::Row& row) {
  Table::columns([&](std::string_view /*name*/, const auto& value) { insert.with(value); }, row);
  insert.run();
}

// Writes rows of one attempt.
template <typename Table>
class Inserter {
 public:
  Inserter(const Database& database, int attempt)
      : insert_(database.prepare(replace<Table>()).within(attempt)) {}

  template <typename... Position>
  void operator()(const Table::Row& row, Position... position) {
    static_assert(sizeof...(position) == Table::kPosition.size());
    write<Table>(insert_.with(position...), row);
  }

 private:
  Statement insert_;
};

}  // namespace memwhy::sql
