#pragma once

#include "server/apply/ddl/ddl_scope.h"

namespace millrace::apply {

// WorkingTables tracks the target's tables that pt-online-schema-change or gh-ost has made or left
// over, and whose data another table has too. A name alone does not prove that, so each is followed
// from its creation, in millrace_apply.working_tables. It is a local value for one statement, and
// throws ServerError.
class WorkingTables {
 public:
  // Reads the record. `sql` must outlive it.
  explicit WorkingTables(mysql::SqlConnection& sql);

  // Whether dropping it loses nothing. With `makes_way`, a shadow table may be about to replace it.
  bool IsExpendable(const tsdb::TableName& table, bool makes_way) const;

  // Notes the effect of a statement that has just run.
  void Follow(const client::Entry& entry, const Mapping& mapping, const DdlPlan& plan);
  // Stops tracking the statement's tables. After a skipped statement, they may hold anything.
  void Forget(const DdlPlan& plan);
  // Returns the SQL that stores these changes, for the transaction that records the DDL as done.
  std::vector<std::string> PrepareUpdate() const;

 private:
  struct Role {
    tsdb::TableName original;  // Empty if it stands for no table on the target.
    bool is_shadow = false;

    bool operator==(const Role&) const = default;
  };
  using Roles = std::map<tsdb::TableName, Role>;

  std::optional<Role> RoleOfNew(const client::Entry& entry, const Mapping& mapping,
                                const tsdb::ParsedStatement& parsed) const;
  void FollowRename(const tsdb::ParsedStatement& parsed, bool is_loading);
  std::vector<tsdb::TableName> ShadowsOf(const tsdb::TableName& original) const;
  bool HasAsManyRows(const tsdb::TableName& shadow, const tsdb::TableName& original) const;

  mysql::SqlConnection& sql_;
  Roles stored_;
  Roles roles_;
};

// Returns a reason to hold the creation of a shadow table if --map changes a column of its original
// and not of the shadow. Otherwise it returns "".
std::string ShadowObstacle(const client::Entry& entry, const Mapping& mapping, const DdlPlan& plan);

}  // namespace millrace::apply
