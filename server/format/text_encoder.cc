#include "server/format/text_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <iterator>
#include <span>

namespace millrace::format {
namespace {

// Escapes control characters and, unless `quote` is 0, also `quote` and the backslash.
void AppendEscaped(std::string& out, std::string_view text, char quote = 0) {
  for (size_t i = 0; i < text.size(); ++i) {
    auto code = static_cast<unsigned char>(text[i]);
    const bool c1_control =
        code == 0xc2 && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xa0;
    if (c1_control) code = static_cast<unsigned char>(text[++i]);
    if (code == '\n') {
      out += "\\n";
    } else if (code < 0x20 || code == 0x7f || c1_control) {
      fmt::format_to(std::back_inserter(out), "\\x{:02x}", code);
    } else {
      if (quote != 0 && (text[i] == quote || text[i] == '\\')) out += '\\';
      out += text[i];
    }
  }
}

// `text` has one code point for each byte.
void AppendHex(std::string& out, std::string_view text) {
  out += "x'";
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned byte = static_cast<unsigned char>(text[i]);
    if (byte >= 0x80) byte = (byte & 3) << 6 | (text[++i] & 0x3f);
    fmt::format_to(std::back_inserter(out), "{:02x}", byte);
  }
  out += '\'';
}

// By java.sql.Types: BIT, TINYINT and BIGINT, then NUMERIC to DOUBLE.
bool IsNumber(int32_t sql_type) {
  return (sql_type >= -7 && sql_type <= -5) || (sql_type >= 2 && sql_type <= 8);
}

void AppendValue(std::string& out, const rows::OutputColumn& column, const rows::Cell& cell) {
  if (cell.value_class == rows::ValueClass::kNull) {
    out += "NULL";
  } else if (column.is_binary) {
    AppendHex(out, cell.text);
  } else if (IsNumber(column.sql_type[0])) {
    out += cell.text;
  } else {
    AppendEscaped(out += '\'', cell.text, '\'');
    out += '\'';
  }
}

void AppendColumn(std::string& out, const rows::OutputColumn& column, const rows::Cell& cell) {
  AppendEscaped(out += ' ', column.name);
  AppendValue(out += '=', column, cell);
}

// Shows the key, or the whole row where there is none, and then what has changed.
void AppendUpdate(std::string& out, const rows::RowReader& row) {
  const std::span<const rows::OutputColumn> columns = row.layout().columns();
  const bool keyed = std::ranges::any_of(
      row.before(), [&](const rows::Cell& cell) { return columns[cell.column].is_key; });
  for (const rows::Cell& cell : row.before()) {
    if (!keyed || columns[cell.column].is_key) AppendColumn(out, columns[cell.column], cell);
  }
  for (const rows::Cell& cell : row.after()) {
    if (!cell.updated) continue;
    const rows::OutputColumn& column = columns[cell.column];
    AppendEscaped(out += " | ", column.name);
    out += ": ";
    const std::span<const rows::Cell> before = row.before();
    if (const auto old = std::ranges::find(before, cell.column, &rows::Cell::column);
        old != before.end()) {
      AppendValue(out, column, *old);
      out += " -> ";
    }
    AppendValue(out, column, cell);
  }
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  AppendEscaped(printable, text);
  return printable;
}

void TextEncoder::Open(const binlog::TransactionInfo& transaction,
                       const binlog::Boundary& /*after*/) {
  const Position& after = transaction.after;
  const std::time_t local = std::time_t{after.timestamp} + zone_.OffsetAt(after.timestamp);
  std::tm parts{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%F %T", ::gmtime_r(&local, &parts));
  line_.clear();
  AppendEscaped(line_, fmt::format("{}  {}:{}", time.data(), after.file, after.offset));
  if (transaction.gtid != nullptr) line_.append("  ").append(transaction.gtid->gtid().ToString());
  output_(line_);
}

void TextEncoder::Rows(const binlog::EventPlace& /*place*/, const binlog::PreparedTable& table,
                       rows::RowReader& rows) {
  line_.assign("  ").append(binlog::NameOf(binlog::TypeOf(rows.operation()))) += ' ';
  AppendEscaped(line_, table.layout.name().ToString());
  const size_t prefix = line_.size();
  while (rows.Next()) {
    line_.resize(prefix);
    if (rows.operation() == rows::RowOperation::kUpdate) {
      AppendUpdate(line_, rows);
    } else {
      const bool is_insert = rows.operation() == rows::RowOperation::kInsert;
      for (const rows::Cell& cell : is_insert ? rows.after() : rows.before()) {
        AppendColumn(line_, table.layout.columns()[cell.column], cell);
      }
    }
    output_(line_);
  }
}

void TextEncoder::Text(const binlog::EventPlace& /*place*/, const binlog::TextChange& change) {
  line_ = change.is_ddl.value_or(false) ? "  DDL" : "  SQL";
  if (!change.database.empty()) AppendEscaped(line_ += ' ', change.database);
  if (!change.table.value_or("").empty()) AppendEscaped(line_ += '.', *change.table);
  AppendEscaped(line_ += ": ", change.sql);
  output_(line_);
}

}  // namespace millrace::format
