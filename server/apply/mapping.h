#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tsdb/table.h"

namespace millrace::apply {

inline constexpr std::string_view kRecordsDatabase = "millrace_apply";

// MySQL's own databases and the appliers' records are left out, whatever the filter says.
inline bool IsNeverCopied(std::string_view database) {
  return database == "mysql" || database == "sys" || database == kRecordsDatabase;
}

// Mapping translates the source's names into the target's, by the rules of --map. It never changes
// once it is built, so any thread may call it.
class Mapping {
 public:
  // A rule is db=db2, db.table=db2.table2, or db.table.column=column2; a column that is mapped to
  // nothing is left out. A name with a dot or = goes in back quotes. Throws kInvalid.
  explicit Mapping(const std::vector<std::string>& rules);

  std::string Database(const std::string& name) const;
  tsdb::TableName Table(const tsdb::TableName& name) const;
  std::string Column(const tsdb::TableName& table, std::string_view name) const;
  // The source tables that map to `target`, ignoring case.
  std::vector<tsdb::TableName> SourcesOf(const tsdb::TableName& target) const;
  // The databases and tables that rules name, but that match none of `tables`.
  std::set<std::string> NamesBeyond(const std::vector<tsdb::TableName>& tables) const;
  // The folded names of the columns that rules name, by table.
  std::map<tsdb::TableName, std::set<std::string>> NamedColumns() const;
  // Whether a rule maps another source table to the same target table.
  bool IsShared(const tsdb::TableName& source) const;

 private:
  std::map<std::string, std::string> databases_;
  std::map<tsdb::TableName, tsdb::TableName> tables_;
  std::map<std::pair<tsdb::TableName, std::string>, std::string> columns_;  // By folded name.
};

}  // namespace millrace::apply
