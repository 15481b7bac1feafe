// A thin typed layer over SQLite.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace memwhy {

struct DatabaseError : std::runtime_error {
  DatabaseError(int code, const std::string& message) : runtime_error(message), code(code & 0xff) {}
  int code;
};

class Statement {
 public:
  Statement(sqlite3* database, const std::string& sql);

  // Binds the next parameters.
  template <typename... Values>
  Statement& with(const Values&... values) {
    (bind(values), ...);
    return *this;
  }

  template <typename... Values>
  void run(const Values&... values) {
    with(values...).next();
  }

  // The first column of each row is the attempt, which is bound already, or known to the reader.
  Statement&& within(int attempt) && {
    with(attempt);
    fixed_ = 1;
    return std::move(*this);
  }

  // Steps to the next row. After the last, the statement can be used again.
  bool next();

  // Reads the next columns.
  template <typename... Values>
  void into(Values&... values) {
    (read(values), ...);
  }

 private:
  template <typename Value>
  void bind(const Value& value) {
    if constexpr (std::is_floating_point_v<Value>) {
      sqlite3_bind_double(statement_.get(), ++parameter_, value);
    } else {
      sqlite3_bind_int64(statement_.get(), ++parameter_, static_cast<int64_t>(value));
    }
  }
  template <typename Value>
  void bind(const std::optional<Value>& value) {
    if (value) return bind(*value);
    sqlite3_bind_null(statement_.get(), ++parameter_);
  }
  void bind(const std::string& text);

  template <typename Value>
  void read(Value& value) {
    if constexpr (std::is_floating_point_v<Value>) {
      value = sqlite3_column_double(statement_.get(), column_++);
    } else {
      value = static_cast<Value>(sqlite3_column_int64(statement_.get(), column_++));
    }
  }
  template <typename Value>
  void read(std::optional<Value>& value) {
    if (sqlite3_column_type(statement_.get(), column_) != SQLITE_NULL) return read(value.emplace());
    value.reset();
    ++column_;
  }
  void read(std::string& text);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
  int parameter_ = 0;
  int column_ = 0;
  int fixed_ = 0;
};

class Database {
 public:
  static constexpr int kPatienceMs = 10'000;

  // The file must exist.
  explicit Database(const std::string& path);

  // It holds no lock on the file, unless that has to be repaired.
  static Database for_reading(const std::string& path);

  // How long to wait for another process's lock.
  void set_patience(int milliseconds) { sqlite3_busy_timeout(database_.get(), milliseconds); }

  void execute(const std::string& sql);
  [[nodiscard]] Statement prepare(const std::string& sql) const { return {database_.get(), sql}; }
  [[nodiscard]] int64_t number(const std::string& sql) const;
  void roll_back() noexcept;

 private:
  Database() = default;
  void open(const std::string& name);

  std::unique_ptr<std::string> copy_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close_v2};
};

}  // namespace memwhy
