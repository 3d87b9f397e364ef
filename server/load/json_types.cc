#include <map>

#include "proto/byte_reader.h"
#include "proto/sql_text.h"
#include "proto/text.h"
#include "server/load/chunk_reader.h"
#include "server/rows/selected.h"

namespace millrace::load {
namespace {

constexpr size_t kMostQuestionBytes = size_t{128} << 10;

// MySQL 5.7 has no path for an empty key, but that is always the first of its object.
std::string ValueAt(std::string document, std::string path) {
  constexpr std::string_view kEmptyKey = R"(."")";
  for (size_t at = path.find(kEmptyKey); at != std::string::npos; at = path.find(kEmptyKey)) {
    document = fmt::format("JSON_EXTRACT({}, {})", document, QuoteText(path.substr(0, at) + ".*"));
    path.replace(0, at + kEmptyKey.size(), "$[0]");
  }
  return fmt::format("JSON_EXTRACT({}, {})", document, QuoteText(path));
}

// Asks for the types at some paths of some rows, many to a statement. An answer may be newer than
// the row; that row has then changed before the chunk's high mark, and is replaced anyway.
class TypeQuestions {
 public:
  TypeQuestions(RowSession& session, const KeyedTable& table) : session_(session), table_(table) {}

  void Ask(std::string_view row, const tsdb::Column& column, const std::string& path) {
    if (row.data() != row_.data() || items_.size() > kMostQuestionBytes) EndRow();
    if (items_.empty()) items_ = fmt::format("SELECT {}, CONCAT_WS(','", types_.size());
    row_ = row;
    items_ += fmt::format(", IFNULL(JSON_TYPE({}), '-')", ValueAt(QuoteName(column.name), path));
    types_.emplace_back();
  }

  // In the order they were asked for.
  std::vector<std::string> Finish() {
    EndRow();
    Send();
    return std::move(types_);
  }

 private:
  void EndRow() {
    if (items_.empty()) return;
    query_ += fmt::format("{}{}) FROM {} WHERE {}", query_.empty() ? "" : " UNION ALL ",
                          std::exchange(items_, {}), table_.quoted_name(),
                          table_.Equals(table_.KeyOf(row_)));
    if (++selects_ % kMostSelects == 0 || query_.size() > kMostQuestionBytes) Send();
  }

  void Send() {
    if (query_.empty()) return;
    for (const RowSession::Row& answer : session_.Query(std::exchange(query_, {}))) {
      size_t next = ParseInteger<size_t>(answer.at(0)).value();
      for (const std::string_view type : SplitList(answer.at(1), ','))
        types_.at(next++) = type == "-" ? "" : type;
    }
  }

  static constexpr size_t kMostSelects = 50;

  RowSession& session_;
  const KeyedTable& table_;
  std::string_view row_;
  std::string items_;
  std::string query_;
  size_t selects_ = 0;
  std::vector<std::string> types_;
};

}  // namespace

void RewriteJsonColumns(RowSession& session, const KeyedTable& table, const rows::RowLayout& layout,
                        Chunk& chunk) {
  const std::vector<tsdb::Column>& columns = table.model().columns;
  if (std::ranges::count(columns, tsdb::ColumnType::kJson, &tsdb::Column::type) == 0) return;
  const bool hides_doubles = session.version() < 80000;
  rows::TextArena texts;
  const auto rewrite = [&](const auto& type_at) {
    std::pair<std::string, std::vector<size_t>> result;
    auto& [bytes, ends] = result;
    for (size_t index = 0; index < chunk.ends.size(); ++index) {
      auto values = ValuesOf(chunk.Row(index));
      for (size_t column = 0; column < columns.size(); ++column) {
        if (columns[column].type == tsdb::ColumnType::kJson && values.at(column)) {
          texts.Clear();
          rows::RewriteJson(
              *values[column], layout.JsonStyleOf(column), texts,
              [&](const std::string& path) {
                return type_at(chunk.Row(index), columns[column], path);
              },
              hides_doubles);
          values[column] = texts.Finish();
        }
        AppendNullable(bytes, values.at(column));
      }
      ends.push_back(bytes.size());
    }
    return result;
  };
  TypeQuestions questions(session, table);
  auto result = rewrite(
      [&questions](std::string_view row, const tsdb::Column& column, const std::string& path) {
        questions.Ask(row, column, path);
        return std::string_view();
      });
  if (const std::vector<std::string> types = questions.Finish(); !types.empty()) {
    size_t next = 0;
    result = rewrite([&](auto&&...) -> std::string_view { return types.at(next++); });
  }
  std::tie(chunk.rows, chunk.ends) = std::move(result);
}

}  // namespace millrace::load
