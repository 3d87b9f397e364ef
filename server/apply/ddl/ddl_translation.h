#pragma once

#include "server/apply/ddl/ddl_collations.h"
#include "server/apply/ddl/ddl_plan.h"
#include "server/apply/target/target_session.h"

namespace millrace::apply {

// TargetDefaults holds the settings of a session on the target that decide what DDL does there.
struct TargetDefaults {
  static TargetDefaults Read(mysql::SqlConnection& sql);

  uint32_t version = 0;
  bool folds_names = false;
  bool generates_keys = false;
  bool has_small_rows = false;  // InnoDB's default row format allows only short keys.
  bool explicit_timestamps = false;
};

// A Translation is a statement in a form that leaves nothing to the target's defaults.
struct Translation {
  std::string sql;
  std::string shortfall;  // Why it still cannot mean the same there; empty if it can.
};

// `sql` must use kDdlSession. This and FindCollation change its collation_server.
Translation Translate(const DdlPlan& plan, const TargetDefaults& target, mysql::SqlConnection& sql);

// Looks a collation up on the target. Returns nothing if its character set is not known.
std::optional<Collation> FindCollation(mysql::SqlConnection& sql, const std::string& name_or_id);

// The default collation of a database on the target. None if there is no such database.
std::optional<std::string> DatabaseCollation(mysql::SqlConnection& sql, const std::string& name);

// False if the target lacks the variable or the value, or the account may not set it.
bool TrySet(mysql::SqlConnection& sql, std::string_view variable, std::string_view value);

}  // namespace millrace::apply
