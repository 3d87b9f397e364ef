#pragma once

#include <functional>

#include "server/binlog/masks.h"
#include "server/snapshot/keyed_table.h"

// These functions read a table's present definition from the source, for a snapshot.
namespace millrace::snapshot {

// Converts the output of SHOW CREATE TABLE to UTF-8. A server prints a literal in an expression in
// its own character set, such as _latin1'...', and MySQL 5.7 prints a binary default as it is. Such
// a literal is rewritten in hex if it is not UTF-8.
std::string PrintedAsUtf8(std::string bytes);

// Rewrites in hex each default that contains '?', which a server may print for a character beyond
// U+FFFF. `hex_of` takes the column's name, and returns an empty string to leave the default alone.
std::string WithExactDefaults(std::string text,
                              const std::function<std::string(const std::string&)>& hex_of);

// Returns the table's present CREATE TABLE as UTF-8. Throws if the source cannot be read.
std::string ShowCreate(mysql::RowSession& session, const KeyedTable& table);

// Tells the masks which columns are computed from masked ones, even by DDL that bypassed the
// binlog. Throws kRefused if they need the definition and it cannot be parsed.
void NoteLiveColumns(mysql::RowSession& session, const KeyedTable& table, binlog::Masks& masks);

}  // namespace millrace::snapshot
