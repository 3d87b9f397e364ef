#include "server/snapshot/source_keys.h"

#include "server/rows/charset_decoder.h"
#include "tsdb/fold_case.h"

namespace millrace::snapshot {
namespace {

// Returns an empty text if the table has just been dropped or renamed; the stream will see that.
std::string DefinitionOf(mysql::RowSession& session, const tsdb::TableName& name) try {
  return rows::ToUtf8(mysql::ShowCreateTable(session, name), "utf8mb4");
} catch (const mysql::ServerError& error) {
  constexpr int kDenied = 1142;  // The account cannot read all columns, so no copy has the table.
  if (!error.lacks_table() && error.code() != kDenied) throw;
  return "";
}

}  // namespace

void SourceKeys::Attach(const binlog::Decoder& decoder, std::stop_token stop) {
  decoder_ = &decoder;
  stop_ = std::move(stop);
  // This may be another server, on which the old marks mean nothing.
  if (IsBeforeFirstReading()) first_.reset();
  Read();
  if (IsBeforeFirstReading()) first_ = read_until_;
}

const KeyGraph& SourceKeys::graph() {
  if (!is_current_ && !read_until_) Read();
  if (read_until_ && read_until_->IsReachedAt(decoder_->position())) {
    read_until_.reset();
    is_current_ = reading_.has_value();
    if (reading_) graph_ = *std::exchange(reading_, std::nullopt);
    ++version_;
  }
  return graph_;
}

void SourceKeys::NoteDdl(const std::vector<source::ForeignKey>& declared) {
  for (const source::ForeignKey& key : declared) AddFolded(key, graph_);
  reading_.reset();
  is_current_ = false;
  if (read_until_ && read_until_->IsReachedAt(decoder_->position())) read_until_.reset();
  ++version_;
}

// Skips a key whose DDL leaves out the parent's columns. The next reading brings it.
void SourceKeys::AddFolded(source::ForeignKey key, KeyGraph& graph) const {
  if (key.parent_columns.empty() || key.child_columns.size() != key.parent_columns.size()) return;
  key.child = decoder_->schema().Fold(key.child);
  key.parent = decoder_->schema().Fold(key.parent);
  for (auto* columns : {&key.child_columns, &key.parent_columns}) {
    for (std::string& column : *columns) column = tsdb::FoldCase(column);
  }
  graph.Add(key);
}

// Before MySQL 8.0, referential_constraints hides its rows from an account that has only SELECT.
void SourceKeys::Read() {
  mysql::RowSession session(source_, stop_);
  AwaitVisible(session, decoder_->position(), stop_);
  KeyGraph reading;
  for (const mysql::RowSession::Row& row : session.Query(
           "SELECT DISTINCT CAST(table_schema AS BINARY), CAST(table_name AS BINARY) FROM "
           "information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL")) {
    const tsdb::TableName child{row.at(0), row.at(1)};
    const source::KeyClauses clauses = source::KeyClauses::Of(
        {.sql = DefinitionOf(session, child), .server_version = session.version()}, child);
    for (const source::ForeignKey& key : clauses.foreign_keys) AddFolded(key, reading);
    for (const std::string& column : clauses.unique_columns)
      reading.AddUnique(decoder_->schema().Fold(child), tsdb::FoldCase(column));
  }
  read_until_ = HighMark::Take(session);
  graph_.Add(reading);
  reading_ = std::move(reading);
  ++version_;
}

}  // namespace millrace::snapshot
