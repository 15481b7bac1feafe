#include "model/recording/database.h"

#include "model/recording/file_copy.h"

namespace memwhy {
namespace {

[[noreturn]] void fail(sqlite3* database) {
  throw DatabaseError(sqlite3_errcode(database), sqlite3_errmsg(database));
}

}  // namespace

Statement::Statement(sqlite3* database, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    fail(database);
  statement_.reset(statement);
}

bool Statement::next() {
  parameter_ = column_ = fixed_;
  const int result = sqlite3_step(statement_.get());
  if (result == SQLITE_ROW) return true;
  if (sqlite3_reset(statement_.get()) != SQLITE_OK) fail(sqlite3_db_handle(statement_.get()));
  return false;
}

void Statement::bind(const std::string& text) {
  sqlite3_bind_text(statement_.get(), ++parameter_, text.data(), static_cast<int>(text.size()),
                    SQLITE_TRANSIENT);
}

void Statement::read(std::string& text) {
  const auto* bytes =
      reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column_++));
  text = bytes != nullptr ? bytes : "";
}

// A relative name such as ":memory:" or "file:x" would mean something else to SQLite.
Database::Database(const std::string& path) { open(path.starts_with('/') ? path : "./" + path); }

Database Database::for_reading(const std::string& path) {
  std::optional<std::string> bytes = copy_between_writes(path);
  if (!bytes) return Database(path);
  Database database;
  database.open(":memory:");
  std::string& copy = *(database.copy_ = std::make_unique<std::string>(std::move(*bytes)));
  if (sqlite3_deserialize(database.database_.get(), "main",
                          reinterpret_cast<unsigned char*>(copy.data()), std::ssize(copy),
                          std::ssize(copy), SQLITE_DESERIALIZE_READONLY) != SQLITE_OK)
    fail(database.database_.get());
  return database;
}

void Database::open(const std::string& name) {
  // Readers open for writing too, to undo a write that a kill cut short. A protected file still
  // opens.
  sqlite3* database = nullptr;
  const int result = sqlite3_open_v2(name.c_str(), &database, SQLITE_OPEN_READWRITE, nullptr);
  database_.reset(database);
  if (result != SQLITE_OK) fail(database);
  set_patience(kPatienceMs);
  sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
}

void Database::execute(const std::string& sql) {
  if (sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    fail(database_.get());
}

int64_t Database::number(const std::string& sql) const {
  Statement query = prepare(sql);
  int64_t value = 0;
  if (query.next()) query.into(value);
  return value;
}

void Database::roll_back() noexcept {
  sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace memwhy
