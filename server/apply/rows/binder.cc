#include "server/apply/rows/binder.h"

#include "base/crypto.h"
#include "base/error.h"

namespace millrace::apply {
namespace {

std::string PlaceOf(const client::Change& change) {
  return fmt::format("{}:{}", change.entry().file, change.entry().offset);
}

}  // namespace

void FailWithoutTable(const tsdb::TableName& table, const client::Change& change) {
  Fail(ErrorKind::kRefused,
       "the target has no table {} for the rows at {}; load it with `millrace snapshot`, or leave "
       "it out with --filter",
       table.ToString(), PlaceOf(change));
}

std::string BoundRow::Describe() const {
  constexpr size_t kDigestBytes = 6;
  const auto& image = operation() == Operation::kInsert ? after : before;
  std::vector<std::string> key;
  for (size_t i = 0; i < (table->locator.empty() ? image.size() : table->locator.size()); ++i) {
    if (const client::Column* value = image[table->locator.empty() ? i : table->locator[i]])
      key.emplace_back(value->text);
  }
  const char* verb = operation() == Operation::kInsert   ? "insert into"
                     : operation() == Operation::kUpdate ? "update of"
                                                         : "delete from";
  return fmt::format("the {} {} with the key digest {}, at {}", verb, table->name.ToString(),
                     ToHex(Sha256(Join(key, ",")).substr(0, kDigestBytes)), PlaceOf(*change));
}

Binder::Plan& Binder::PlanOf(const client::Change& change) {
  const std::string_view replacement = row_.role < SnapshotRole::kUnfinished
                                           ? ""
                                           : change.entry().Prop(exact::kReplacement).value_or("");
  if (last_ != nullptr && last_->source.table == change.table() &&
      last_->source.database == change.database() && last_->replacement == replacement)
    return *last_;
  const tsdb::TableName source = SourceTableOf(change.entry());
  Plan& plan = plans_[source];
  if (!plan.table || plan.replacement != replacement) {
    plan = {.source = source,
            .table = catalog_.TableFor(change.entry()),
            .replacement = std::string(replacement)};
    if (plan.table) plan.session_columns = plan.table->session_columns;
    std::erase_if(plan.session_columns, [&](size_t column) {
      return mapping_.Column(source, plan.table->columns[column].name).empty();
    });
    std::ranges::copy_if(
        plan.session_columns, std::back_inserter(plan.stored_session_columns),
        [&plan](size_t column) { return !plan.table->columns[column].is_virtual; });
  }
  last_ = &plan;
  return plan;
}

void Binder::Fill(Plan& plan, std::span<const client::Column> image,
                  std::vector<const client::Column*>& out) const {
  constexpr uint32_t kMostColumns = 4096;
  out.assign(plan.table->columns.size(), nullptr);
  for (const client::Column& value : image) {
    if (value.index >= kMostColumns)
      Fail(ErrorKind::kCorrupt, "a column has the index {}", value.index);
    if (value.index >= plan.slots.size()) plan.slots.resize(value.index + 1);
    Slot& slot = plan.slots[value.index];
    if (slot.name != value.name) {
      const std::string name = mapping_.Column(plan.source, value.name);
      const std::optional<size_t> column = plan.table->Find(name);
      if (!column && !name.empty()) {
        Fail(ErrorKind::kRefused,
             "the target's {} has no column {} for the rows at {}; add it, or leave it out with "
             "--map {}.{}=",
             plan.table->name.ToString(), name, PlaceOf(*row_.change), plan.source.ToString(),
             value.name);
      }
      slot = {std::string(value.name), column};
    }
    if (slot.column) out[*slot.column] = &value;
  }
}

const BoundRow& Binder::Bind(const client::Change& change, bool follows_delete) {
  row_.change = &change;
  row_.follows_delete = follows_delete;
  row_.role = RoleOf(change.entry());
  Plan& plan = PlanOf(change);
  if (row_.table != plan.table) row_.table = plan.table;
  if (!plan.table) {
    // After a logged change of a key, the server also sends the row as a snapshot row. Skip both.
    plan.is_awaited |= row_.role == SnapshotRole::kUnfinished;
    if (row_.role == SnapshotRole::kUnfinished ||
        (row_.role == SnapshotRole::kLoaded && plan.is_awaited))
      return row_;
    FailWithoutTable(mapping_.Table(plan.source), change);
  }
  if (refills_memory_ && plan.table->is_in_memory)
    row_.role = std::max(row_.role, SnapshotRole::kUnfinished);
  // A snapshot has computed its virtual columns in its own session, and not in the writer's.
  row_.session_columns =
      row_.role == SnapshotRole::kLoaded ? plan.stored_session_columns : plan.session_columns;
  Fill(plan, change.before(), row_.before);
  Fill(plan, change.after(), row_.after);
  return row_;
}

}  // namespace millrace::apply
