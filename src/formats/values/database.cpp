#include "formats/values/database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"

namespace traindiff::formats {
namespace {

// Views, virtual tables and computed columns would run what the file says, so they are not read.
constexpr const char* kStoredColumns = R"(
  SELECT t.name, c.name, printf('SELECT "%w"."%w" FROM "%w" NOT INDEXED', t.name, c.name, t.name)
  FROM (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 LIMIT -1) t,
       pragma_table_xinfo(t.name) c
  WHERE c.hidden IN (0, 3))";

std::string text_at(sqlite3_stmt* row, int column) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(row, column));
  return {bytes, bytes + sqlite3_column_bytes(row, column)};
}

std::string cell_of(sqlite3_stmt* row) {
  switch (sqlite3_column_type(row, 0)) {
    case SQLITE_NULL:
      return "null";
    case SQLITE_FLOAT:  // SQLite itself would print only 15 digits.
      return fmt::format("{}", sqlite3_column_double(row, 0));
    case SQLITE_TEXT:
      return "'" + text_at(row, 0) + "'";
    case SQLITE_BLOB:
      return "bytes (digest " + digest_of_text(text_at(row, 0)).hex() + ")";
    default:
      return text_at(row, 0);
  }
}

template <typename Visit>
void for_each_row(sqlite3* database, const std::string& query, const Visit& visit) {
  sqlite3_stmt* row = nullptr;
  int status = sqlite3_prepare_v2(database, query.c_str(), -1, &row, nullptr);
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> owner(row, sqlite3_finalize);
  if (status == SQLITE_OK) {
    while ((status = sqlite3_step(row)) == SQLITE_ROW) visit(row);
  }
  if (status != SQLITE_DONE) throw Error(sqlite3_errmsg(database));
}

}  // namespace

bool looks_like_database(std::string_view head) { return head.starts_with("SQLite format 3"); }

// A copy in memory takes no lock, and makes no journal beside the user's file.
void add_database_values(std::string bytes, ValueSet& values) {
  constexpr size_t kJournalMode = 18;  // A write-ahead log cannot be opened in memory.
  bytes.replace(std::min(kJournalMode, bytes.size()), 2, "\1\1");
  sqlite3* database = nullptr;
  const int opened = sqlite3_open(":memory:", &database);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> owner(database, sqlite3_close);
  const auto size = static_cast<sqlite3_int64>(bytes.size());
  if (opened != SQLITE_OK ||
      sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr) != SQLITE_OK ||
      sqlite3_deserialize(database, "main", reinterpret_cast<unsigned char*>(bytes.data()), size,
                          size, SQLITE_DESERIALIZE_READONLY) != SQLITE_OK)
    throw Error(sqlite3_errmsg(database));
  for_each_row(database, kStoredColumns, [&](sqlite3_stmt* column) {
    const std::string name = text_at(column, 0) + ".*." + text_at(column, 1);
    for_each_row(database, text_at(column, 2),
                 [&](sqlite3_stmt* row) { values.add(name, cell_of(row)); });
  });
}

}  // namespace traindiff::formats
