#include "server/snapshot/generated_values.h"

#include <algorithm>
#include <set>

#include <boost/locale/encoding_utf.hpp>

#include "base/byte_reader.h"
#include "base/text.h"
#include "server/snapshot/images.h"
#include "server/snapshot/watermarks.h"
#include "tsdb/expression.h"

namespace millrace::snapshot {
namespace {

using tsdb::ColumnType;

// RowLayout::Identifying gives each byte as the code point with its value.
std::string PackedKey(const KeyedTable& table, std::span<const rows::Cell> image) {
  std::string packed;
  for (const size_t column : table.key()) {
    const std::string_view text = std::ranges::find(image, column, &rows::Cell::column)->text;
    const std::u32string bytes =
        boost::locale::conv::utf_to_utf<char32_t>(text.begin(), text.end());
    AppendNullable(packed, std::string(bytes.begin(), bytes.end()));
  }
  return packed;
}

// For these types, a SELECT's text differs from the binlog's unless it is rewritten.
bool IsHardToMatch(const tsdb::Column& column) {
  return column.type == ColumnType::kJson || column.type == ColumnType::kFloat;
}

}  // namespace

bool GeneratedValues::Complete(const rows::RowReader& event) {
  is_lacking_ = false;
  images_.clear();
  if (event.operation() == rows::RowOperation::kInsert ||
      !tsdb::IsMariaDb(decoder_.server_version()))
    return true;
  const tsdb::TableName& name = event.layout().name();
  if (const auto plan = plans_.find(name); plan != plans_.end() && plan->second.generated.empty())
    return true;
  const std::shared_ptr<const tsdb::Table> model = decoder_.schema().Find(name);
  if (!model ||
      (model->inputs_known && std::ranges::none_of(model->columns, &tsdb::Column::is_generated))) {
    plans_[name] = {};
    return true;
  }
  const bool deletes = event.operation() == rows::RowOperation::kDelete;
  if (deletes ? model->has_primary_key() : !LacksColumns(event)) return true;
  // The source may have closed an idle connection.
  for (int tries = 0; tries < 2; ++tries) {
    try {
      if (!plans_.contains(name)) plans_[name] = MakePlan(event.layout(), model);
      const Plan& plan = plans_[name];
      return deletes ? plan.generated.empty() || plan.has_key : LookUp(event, *model, plan);
    } catch (const Error&) {
      session_.reset();
    }
  }
  is_lacking_ = !deletes;
  return false;
}

bool GeneratedValues::LacksColumns(const rows::RowReader& event) {
  rows_.StartLike(event, event.layout());
  return rows_.Next() && rows_.after().size() < WidthOf(event.layout());
}

mysql::RowSession& GeneratedValues::Session() {
  if (!session_) session_.emplace(source_, stop_);
  session_->RequireServer(decoder_.position().server_uuid);
  return *session_;
}

GeneratedValues::Plan GeneratedValues::MakePlan(const rows::RowLayout& layout,
                                                const std::shared_ptr<const tsdb::Table>& model) {
  std::map<std::string, mysql::RowSession::Row> live;
  for (mysql::RowSession::Row& row :
       Session().Query("SELECT column_name, generation_expression, extra LIKE '%STORED%' FROM "
                       "information_schema.columns WHERE " +
                       mysql::TableCondition(model->name)))
    live.emplace(row.at(0), row);
  const std::vector<tsdb::Column>& columns = model->columns;
  std::vector<std::set<size_t>> inputs(columns.size());  // Only columns that are not generated.
  std::vector<bool> depends(columns.size());
  std::set<size_t> matched;
  Plan plan;
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto found = live.find(columns[i].name);
    // The column has been renamed or dropped since the event.
    if (found == live.end() && columns[i].is_generated) return {.generated = {i}};
    depends[i] = columns[i].type == ColumnType::kTimestamp;
    if (found == live.end() || found->second.at(1).empty() || columns[i].is_row_start ||
        columns[i].is_row_end)
      continue;
    const std::string& expression = found->second.at(1);
    depends[i] = depends[i] || tsdb::ReadsSessionSettings(expression);
    for (size_t other = 0; other < columns.size(); ++other) {
      if (other == i || !tsdb::ReadsColumn(expression, columns[other].name)) continue;
      depends[i] = depends[i] || depends[other] || columns[other].type == ColumnType::kTimestamp;
      if (inputs[other].empty()) inputs[i].insert(other);
      inputs[i].insert(inputs[other].begin(), inputs[other].end());
    }
    if (!depends[i] || found->second.at(2) != "1" || !layout.Wants(i)) continue;
    plan.generated.push_back(i);
    matched.insert(inputs[i].begin(), inputs[i].end());
  }
  if (plan.generated.empty()) return plan;
  KeyedTable table(Session(), model);
  plan.has_key = !table.key().empty();
  matched.insert(table.key().begin(), table.key().end());
  plan.matched.assign(matched.begin(), matched.end());
  const auto is_hard = [&columns](size_t column) { return IsHardToMatch(columns[column]); };
  if (plan.has_key && std::ranges::none_of(plan.matched, is_hard) &&
      std::ranges::none_of(plan.generated, is_hard))
    plan.table = std::move(table);
  return plan;
}

bool GeneratedValues::LookUp(const rows::RowReader& event, const tsdb::Table& model,
                             const Plan& plan) {
  is_lacking_ = !plan.generated.empty();
  if (!plan.table) return !is_lacking_;

  const rows::RowLayout logged = event.layout().Identifying(plan.matched);
  std::vector<std::string> keys;
  for (matched_.StartLike(event, logged); matched_.Next();) {
    if (matched_.after().size() < plan.matched.size()) return false;  // A minimal image.
    keys.push_back(plan.table->Equals(PackedKey(*plan.table, matched_.after())));
  }
  mysql::RowSession& session = Session();
  if (!visible_ || !visible_->ProvablyCovers(decoder_.position())) {
    Position end = HighMark::Take(session).end;
    AwaitVisible(session, end, stop_);
    visible_ = std::move(end);
  }
  bool hides_columns = false;
  const rows::RowLayout selected =
      options_.Shape(event.layout().name(), model, hides_columns, [&](const auto& wanted) {
        return rows::RowLayout(model, options_.zone, wanted, options_.exact);
      });
  std::vector<size_t> columns = plan.matched;
  columns.insert(columns.end(), plan.generated.begin(), plan.generated.end());
  const rows::RowLayout matching = selected.Identifying(plan.matched);
  Found found;
  session.Scan(fmt::format("{} {} WHERE {}", plan.table->Select(selected.Identifying(columns)),
                           plan.table->From(), Join(keys, " OR ")),
               [&](std::string_view row) {
                 found.emplace(KeptImage(SelectedImage(selected_, matching, row)), row);
                 return true;
               });
  Merge(event, plan, selected.Only(plan.generated), found);
  return true;
}

void GeneratedValues::Merge(const rows::RowReader& event, const Plan& plan,
                            const rows::RowLayout& selected, const Found& found) {
  const rows::RowLayout logged = event.layout().Identifying(plan.matched);
  matched_.StartLike(event, logged);
  for (rows_.StartLike(event, event.layout()); rows_.Next() && matched_.Next();) {
    std::vector<rows::Cell> after(rows_.after().begin(), rows_.after().end());
    if (const auto row = found.find(KeptImage(matched_.after())); row != found.end()) {
      for (const rows::Cell& cell : SelectedImage(selected_, selected, row->second)) {
        const auto at = std::ranges::lower_bound(after, cell.column, {}, &rows::Cell::column);
        if (at == after.end() || at->column != cell.column) after.insert(at, cell);
      }
    }
    rows::RowReader::AppendImage(images_, rows_.before());
    rows::RowReader::AppendImage(images_, after);
  }
}

}  // namespace millrace::snapshot
