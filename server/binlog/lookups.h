#pragma once

#include <string>

#include "proto/text.h"
#include "server/binlog/group_reader.h"
#include "tsdb/statement.h"

namespace millrace::binlog {

// What a decoder asks for when the events before it are not enough. Each call throws kRefused,
// with the reason and the way out, if there is no answer that is certain.
class Lookups {
 public:
  virtual ~Lookups() = default;

  // The CREATE TABLE of a table as it was at `position`.
  virtual tsdb::Statement Definition(const tsdb::TableName& table, const Position& position) = 0;

  // An operator's CREATE TABLE for a table that is unknown or contradicted here. Never throws.
  virtual std::optional<tsdb::Statement> Supplied(const tsdb::TableName& /*table*/,
                                                  const Position& /*position*/) {
    return std::nullopt;
  }

  // What an operator can do about a table for which there is no definition.
  virtual std::string WayOut(const tsdb::TableName& table) const {
    return "supply the CREATE TABLE of that time with `millrace schema set " +
           ShellWord(table.ToString()) + "`, or leave the table out of the filter";
  }

  // Shows `visitor` the group that prepared an XA transaction which is open at `position`, and
  // returns it, without its GTID.
  virtual Group VisitPrepare(const std::string& xa_id, const Position& position,
                             GroupVisitor& visitor) = 0;
};

}  // namespace millrace::binlog
