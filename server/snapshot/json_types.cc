#include "server/snapshot/json_types.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "base/sql_text.h"
#include "base/text.h"
#include "server/rows/selected.h"
#include "server/snapshot/chunk_reader.h"

namespace millrace::snapshot {
namespace {

constexpr size_t kMostQueryBytes = size_t{128} << 10;
constexpr size_t kMostListBytes = size_t{1} << 20;

// MySQL 5.7 has no path for an empty key, but such a key is always the first in its object.
std::string ValueAt(std::string document, std::string path) {
  constexpr std::string_view kEmptyKey = R"(."")";
  for (size_t at = path.find(kEmptyKey); at != std::string::npos; at = path.find(kEmptyKey)) {
    document = fmt::format("JSON_EXTRACT({}, {})", document, QuoteText(path.substr(0, at) + ".*"));
    path.replace(0, at + kEmptyKey.size(), "$[0]");
  }
  return fmt::format("JSON_EXTRACT({}, {})", document, QuoteText(path));
}

// Returns one item of a list of types. '-' stands for NULL, which CONCAT_WS would leave out.
std::string TypeItem(const tsdb::Column& column, const std::string& path) {
  return fmt::format(", IFNULL(JSON_TYPE({}), '-')", ValueAt(QuoteName(column.name), path));
}

std::string_view TypeIn(std::string_view item) { return item == "-" ? "" : item; }

bool HasJson(const tsdb::Table& table) {
  return std::ranges::count(table.columns, tsdb::ColumnType::kJson, &tsdb::Column::type) > 0;
}

bool HidesDoubles(const mysql::RowSession& session) { return session.version() < 80000; }

// Appends a selected row to `out`. `type_at` takes the index of a column, and a path.
template <typename TypeAt>
void AppendRewritten(std::span<const std::optional<std::string_view>> values,
                     const tsdb::Table& table, const rows::RowLayout& layout, bool hides_doubles,
                     rows::TextArena& texts, const TypeAt& type_at, std::string& out) {
  for (size_t column = 0; column < values.size(); ++column) {
    std::optional<std::string_view> value = values[column];
    if (value && table.columns.at(column).type == tsdb::ColumnType::kJson) {
      texts.Clear();
      rows::RewriteJson(
          *value, layout.JsonStyleOf(column), texts,
          [&](const std::string& path) { return type_at(column, path); }, hides_doubles);
      value = texts.Finish();
    }
    AppendNullable(out, value);
  }
}

// TypeQuery asks the source for the JSON types at paths in rows, many in one statement. An answer
// may be newer than its row, but then the row changed before the high mark and is replaced anyway.
class TypeQuery {
 public:
  TypeQuery(mysql::RowSession& session, const KeyedTable& table)
      : session_(session), table_(table) {}

  void Ask(std::string_view row, const tsdb::Column& column, const std::string& path) {
    if (row.data() != row_.data() || items_.size() > kMostQueryBytes) EndRow();
    if (items_.empty()) items_ = fmt::format("SELECT {}, CONCAT_WS(','", types_.size());
    row_ = row;
    items_ += TypeItem(column, path);
    types_.emplace_back();
  }

  // Returns the types in the order of the calls to Ask.
  std::vector<std::string> Finish() {
    EndRow();
    Send();
    return std::move(types_);
  }

 private:
  void EndRow() {
    if (items_.empty()) return;
    query_ +=
        fmt::format("{}{}) {} WHERE {}", query_.empty() ? "" : " UNION ALL ",
                    std::exchange(items_, {}), table_.From(), table_.Equals(table_.KeyOf(row_)));
    if (++selects_ % kMostSelects == 0 || query_.size() > kMostQueryBytes) Send();
  }

  void Send() {
    if (query_.empty()) return;
    for (const mysql::RowSession::Row& answer : session_.Query(std::exchange(query_, {}))) {
      size_t next = ParseNumber<size_t>(answer.at(0)).value();
      for (const std::string_view type : SplitList(answer.at(1), ','))
        types_.at(next++) = TypeIn(type);
    }
  }

  static constexpr size_t kMostSelects = 50;

  mysql::RowSession& session_;
  const KeyedTable& table_;
  std::string_view row_;
  std::string items_;
  std::string query_;
  size_t selects_ = 0;
  std::vector<std::string> types_;
};

}  // namespace

void RewriteJsonColumns(mysql::RowSession& session, const KeyedTable& table,
                        const rows::RowLayout& layout, Chunk& chunk) {
  if (!HasJson(table.model())) return;
  rows::TextArena texts;
  TypeQuery query(session, table);
  std::vector<std::string> types;
  size_t next = 0;
  // The first pass asks for the types that it lacks. If there are any, a second pass uses them.
  const auto rewrite = [&] {
    Chunk result;
    for (size_t index = 0; index < chunk.ends.size(); ++index) {
      const std::string_view row = chunk.Row(index);
      const auto type_at = [&](size_t column, const std::string& path) -> std::string_view {
        if (!types.empty()) return types.at(next++);
        query.Ask(row, table.model().columns[column], path);
        return {};
      };
      AppendRewritten(mysql::ValuesOf(row), table.model(), layout, HidesDoubles(session), texts,
                      type_at, result.rows);
      result.ends.push_back(result.rows.size());
    }
    return result;
  };
  Chunk result = rewrite();
  types = query.Finish();
  if (!types.empty()) result = rewrite();
  chunk.rows = std::move(result.rows);
  chunk.ends = std::move(result.ends);
}

JsonTypeColumn::JsonTypeColumn(const mysql::RowSession& session, const KeyedTable& table,
                               const rows::RowLayout& layout)
    : table_(table),
      layout_(layout),
      has_json_(HasJson(table.model())),
      hides_doubles_(HidesDoubles(session)) {}

std::string JsonTypeColumn::Sql() {
  listed_ = places_.size();
  return has_json_ ? fmt::format(", CONCAT_WS(',', '-'{})", list_) : "";
}

std::optional<std::string_view> JsonTypeColumn::Rewrite(std::string_view row) {
  if (!has_json_) return row;
  auto values = mysql::ValuesOf(row);
  const std::vector<std::string_view> types = SplitList(values.back().value_or(""), ',');
  values.pop_back();
  bool is_whole = true;
  const auto type_at = [&](size_t column, const std::string& path) -> std::string_view {
    const auto [place, is_new] = places_.try_emplace({column, path}, places_.size());
    if (place->second < listed_) return TypeIn(types.at(1 + place->second));
    if (is_new) list_ += TypeItem(table_.model().columns[column], path);
    is_whole = false;
    return {};
  };
  row_.clear();
  AppendRewritten(values, table_.model(), layout_, hides_doubles_, texts_, type_at, row_);
  if (list_.size() > kMostListBytes) {
    Fail(ErrorKind::kRefused,
         "the JSON of {} has numbers or dates at too many different paths to be read in one "
         "statement; give the table a key, or filter the column out",
         table_.model().name.ToString());
  }
  return is_whole ? std::optional<std::string_view>(row_) : std::nullopt;
}

}  // namespace millrace::snapshot
