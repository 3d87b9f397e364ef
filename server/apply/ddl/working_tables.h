#pragma once

#include "server/apply/ddl/ddl_scope.h"

namespace millrace::apply {

// The tables on the target that pt-online-schema-change or gh-ost has made or left over, and whose
// data another table has too. A name alone does not show that, so each is followed from its
// creation, in millrace_apply.working_tables.
class WorkingTables {
 public:
  // Reads the record. `sql` must outlive it.
  explicit WorkingTables(mysql::SqlConnection& sql);

  // Whether dropping it loses nothing. With `makes_way`, a shadow table may be about to replace it.
  bool IsExpendable(const tsdb::TableName& table, bool makes_way) const;

  // Takes in a statement that has just run.
  void Follow(const client::Entry& entry, const Mapping& mapping, const DdlPlan& plan);
  // Takes in one that was skipped, after which its tables may hold anything.
  void Forget(const DdlPlan& plan);
  // The statements that store what was taken in, for the transaction that records the DDL as done.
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

// Why a shadow table cannot be created: --map does not follow it as it does its original. Empty if
// the statement creates none, or nothing is in the way.
std::string ShadowObstacle(const client::Entry& entry, const Mapping& mapping, const DdlPlan& plan);

}  // namespace millrace::apply
