#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/binlog/group_reader.h"
#include "server/binlog/held_transaction.h"
#include "server/binlog/table_catalog.h"

namespace millrace::binlog {

// Collector gathers the wanted events of each group in a HeldTransaction, and applies its DDL to
// the schema history. A Decoder owns it and calls it from one thread. It throws kCorrupt for a
// malformed event, and kRefused for a change that cannot be delivered.
class Collector : public GroupVisitor {
 public:
  // All arguments must outlive it.
  Collector(TableCatalog& catalog, const DecodeOptions& options, DdlContext* ddl_context = nullptr);

  HeldTransaction& held() { return held_; }
  // Says that the consumer has acknowledged the current group. Its DDL is still applied, but its
  // rows are kept only if it is the first half of an XA transaction.
  void MarkAcknowledged() { acknowledged_ = true; }
  bool acknowledged() const { return acknowledged_; }

  void OnStart(const GroupReader& reader) override;
  void OnStatement(const Event& event, const QueryEvent& query) override;
  void OnSavepoint(const std::string& name) override { held_.AddSavepoint(name); }
  void OnRollbackTo(const std::string& name) override { held_.RollBackTo(name); }
  void OnEvent(const Event& event) override;

 private:
  struct PlacedText {
    EventPlace place;
    std::string sql;
    bool names_table = true;  // Canal gives none for MariaDB's annotations.
  };

  bool passing_over() const { return acknowledged_ && reader_->group().xa_id.empty(); }
  bool Drops(rows::RowOperation operation) const;
  void OnRows(const Event& event, rows::RowsFormat format);
  void AddRowsQuery();

  TableCatalog& catalog_;
  const DecodeOptions& options_;
  DdlContext* ddl_context_;
  const GroupReader* reader_ = nullptr;
  HeldTransaction held_;
  bool acknowledged_ = false;

  // These belong to the current statement.
  std::vector<std::pair<uint64_t, TableCatalog::Entry*>> tables_;
  std::optional<PlacedText> rows_query_;
  std::vector<PlacedText> context_;
};

}  // namespace millrace::binlog
