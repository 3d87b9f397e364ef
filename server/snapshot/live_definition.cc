#include "server/snapshot/live_definition.h"

#include <algorithm>
#include <utility>

#include "base/sql_text.h"
#include "base/text.h"
#include "server/rows/charset_decoder.h"
#include "tsdb/lexer.h"
#include "tsdb/schema.h"

namespace millrace::snapshot {
namespace {

// Returns the hex to replace a string with, or nothing. `column` is the name that starts its line.
using Respell = std::function<std::string(const tsdb::Token& string, const tsdb::Token& before,
                                          const std::string& column)>;

std::string WithHexStrings(std::string sql, const Respell& respell) {
  const tsdb::Statement create{std::move(sql)};
  std::string text;
  const char* copied = create.sql.data();
  tsdb::Lexer lexer(create);
  tsdb::Token before;
  std::string column;
  for (tsdb::Token token = lexer.Next(); token; before = std::exchange(token, lexer.Next())) {
    const std::string_view spelling = lexer.spelling();
    if (std::string_view(create.sql.data(), spelling.data()).ends_with("\n  ")) column = token.text;
    if (token.kind != tsdb::TokenKind::kString || before.kind != tsdb::TokenKind::kWord) continue;
    if (const std::string hex = respell(token, before, column); !hex.empty()) {
      text.append(copied, spelling.data()).append(" X'" + hex + "'");
      copied = spelling.data() + spelling.size();
    }
  }
  return text.append(copied, create.sql.data() + create.sql.size());
}

}  // namespace

std::string PrintedAsUtf8(std::string bytes) {
  if (rows::IsUtf8(bytes)) return bytes;
  const auto respell = [](const tsdb::Token& string, const tsdb::Token& before,
                          const std::string&) {
    const bool has_bytes = before.text.starts_with('_') || before.text == "DEFAULT";
    return has_bytes && !rows::IsUtf8(string.text) ? ToHex(string.text) : "";
  };
  return rows::ToUtf8(WithHexStrings(std::move(bytes), respell), "utf8mb4");
}

std::string WithExactDefaults(std::string text,
                              const std::function<std::string(const std::string&)>& hex_of) {
  if (text.find('?') == std::string::npos) return text;
  return WithHexStrings(std::move(text), [&hex_of](const tsdb::Token& string,
                                                   const tsdb::Token& before,
                                                   const std::string& column) {
    const bool is_doubtful = before.text == "DEFAULT" && string.text.find('?') != std::string::npos;
    return is_doubtful ? hex_of(column) : "";
  });
}

std::string ShowCreate(mysql::RowSession& session, const KeyedTable& table) {
  const auto hex_of = [&](const std::string& name) -> std::string {
    const std::vector<tsdb::Column>& columns = table.model().columns;
    const auto column = std::ranges::find(columns, name, &tsdb::Column::name);
    if (column == columns.end() || column->type == tsdb::ColumnType::kEnum ||
        column->type == tsdb::ColumnType::kSet)
      return "";
    // A table without rows gives NULL for a column that is NOT NULL.
    return session.Value(
        fmt::format("HEX(DEFAULT(own.{})) FROM (SELECT 1) one LEFT JOIN {} own ON TRUE LIMIT 1",
                    QuoteName(name), table.quoted_name()));
  };
  return WithExactDefaults(PrintedAsUtf8(mysql::ShowCreateTable(session, table.model().name)),
                           hex_of);
}

void NoteLiveColumns(mysql::RowSession& session, const KeyedTable& table, binlog::Masks& masks) {
  const tsdb::TableName& name = table.model().name;
  tsdb::Schema schema;
  schema.DefineTable(name, {.sql = ShowCreate(session, table),
                            .database = name.database,
                            .server_version = session.version()});
  const std::shared_ptr<const tsdb::Table> live = schema.Find(name);
  if (live && live->known()) return masks.Note(name, live->columns);
  if (masks.LacksInputs(name, table.model())) {
    Fail({ErrorKind::kRefused, Cause::kUnknownTable},
         "{} has masks, and its definition on the source is not understood; give it to `millrace "
         "schema set`",
         name.ToString());
  }
}

}  // namespace millrace::snapshot
