#include "server/encode/flat_encoder.h"

#include <fmt/core.h>

#include <iterator>
#include <span>
#include <vector>

namespace millrace::encode {
namespace {

// The escapes of fastjson2, which writes Canal's messages.
void AppendQuoted(std::string& out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out += '"';
  size_t plain = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte >= 0x20 && byte != '"' && byte != '\\') continue;
    out.append(text, plain, i - plain);
    plain = i + 1;
    if (const size_t letter = kEscaped.find(text[i]); letter != std::string_view::npos) {
      out.append({'\\', kLetters[letter]});
    } else {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", byte);
    }
  }
  out.append(text, plain) += '"';
}

// Ends a list whose items were each followed by a comma.
void Close(std::string& out, char bracket) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

struct FlatTable : binlog::PreparedTable {
  explicit FlatTable(rows::RowLayout row_layout) : PreparedTable(std::move(row_layout)) {
    for (const rows::OutputColumn& column : layout.columns()) {
      AppendQuoted(names.emplace_back(), column.name);
      AppendQuoted(types.emplace_back(), column.mysql_type);
    }
  }

  void AppendMember(std::string& out, const rows::Cell& cell) const {
    out.append(names[cell.column]) += ':';
    if (cell.value_class == rows::ValueClass::kNull) {
      out += "null";
    } else {
      AppendQuoted(out, cell.text);
    }
    out += ',';
  }

  void AppendKeyNames(std::string& out, std::span<const rows::Cell> image) const {
    const size_t start = out.size();
    for (const rows::Cell& cell : image) {
      if (!layout.columns()[cell.column].is_key) continue;
      out.append(out.size() == start ? "[" : ",").append(names[cell.column]);
    }
    out += out.size() == start ? "null" : "]";
  }

  std::vector<std::string> names;
  std::vector<std::string> types;
};

}  // namespace

std::shared_ptr<const binlog::PreparedTable> FlatEncoder::Prepare(rows::RowLayout layout) {
  return std::make_shared<FlatTable>(std::move(layout));
}

void FlatEncoder::Open(const binlog::TransactionInfo& transaction,
                       const binlog::Boundary& /*after*/) {
  ++id_;
  gtids_.clear();
  if (transaction.after.gtids) transaction.after.gtids->AppendTo(gtids_);
}

void FlatEncoder::Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                       rows::RowReader& rows) {
  const auto& prepared = static_cast<const FlatTable&>(table);
  const bool is_update = rows.operation() == rows::RowOperation::kUpdate;
  const bool is_delete = rows.operation() == rows::RowOperation::kDelete;
  // As in Canal, `old` lists what this row or an earlier one of the event has changed.
  std::vector<bool> changed(prepared.names.size());
  std::vector<rows::Cell> last;  // Their texts are not used.
  message_ = R"({"data":[)";
  old_ = "[";
  while (rows.Next()) {
    const std::span<const rows::Cell> image = is_delete ? rows.before() : rows.after();
    message_ += '{';
    for (const rows::Cell& cell : image) {
      prepared.AppendMember(message_, cell);
      if (cell.updated) changed[cell.column] = true;
    }
    Close(message_, '}');
    message_ += ',';
    last.assign(image.begin(), image.end());
    if (!is_update) continue;
    old_ += '{';
    for (const rows::Cell& cell : rows.before()) {
      if (changed[cell.column]) prepared.AppendMember(old_, cell);
    }
    Close(old_, '}');
    old_ += ',';
  }
  Close(message_, ']');
  Close(old_, ']');

  AppendOrigin(table.layout.name().database, place, false);
  message_ += R"(,"mysqlType":{)";
  for (const rows::Cell& cell : last) {
    message_.append(prepared.names[cell.column]).append(":").append(prepared.types[cell.column]);
    message_ += ',';
  }
  Close(message_, '}');
  message_.append(R"(,"old":)").append(is_update ? std::string_view(old_) : "null");
  prepared.AppendKeyNames(message_.append(R"(,"pkNames":)"), last);
  message_ += R"(,"sql":"","sqlType":{)";
  for (const rows::Cell& cell : last) {
    const rows::OutputColumn& column = table.layout.columns()[cell.column];
    fmt::format_to(std::back_inserter(message_), "{}:{},", prepared.names[cell.column],
                   column.sql_type[static_cast<size_t>(cell.value_class)]);
  }
  Close(message_, '}');
  Finish(table.layout.name().table, binlog::TypeOf(rows.operation()));
}

void FlatEncoder::Text(const binlog::EventPlace& place, const binlog::TextChange& change) {
  message_ = R"({"data":null)";
  AppendOrigin(change.database, place, change.is_ddl.value_or(false));
  AppendQuoted(message_.append(R"(,"mysqlType":null,"old":null,"pkNames":null,"sql":)"),
               change.sql);
  message_ += R"(,"sqlType":null)";
  Finish(change.table.value_or(""), change.type);
}

void FlatEncoder::AppendOrigin(std::string_view database, const binlog::EventPlace& place,
                               bool is_ddl) {
  AppendQuoted(message_.append(R"(,"database":)"), database);
  fmt::format_to(std::back_inserter(message_), R"(,"es":{},"gtid":"{}","id":{},"isDdl":{})",
                 place.timestamp * int64_t{1000}, gtids_, id_, is_ddl);
}

void FlatEncoder::Finish(std::string_view table, binlog::ChangeType type) {
  AppendQuoted(message_.append(R"(,"table":)"), table);
  fmt::format_to(std::back_inserter(message_), R"(,"ts":{},"type":"{}"}})", clock_(),
                 binlog::NameOf(type));
  output_(message_);
}

}  // namespace millrace::encode
