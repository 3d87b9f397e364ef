#pragma once

#include <optional>
#include <string>

#include "server/apply/target/target_table.h"

// These functions tell whether a new definition can hold every value of an old one. LossBetween
// returns a reason such as "it drops the column shop.orders.note", or nothing if all is kept. A
// change that is not known to be safe counts as a loss. Nullability is not compared.
namespace millrace::apply {

// Converts the column to the schema history's model. Throws kInvalid if its type is not known.
tsdb::Column ModelOf(const TargetColumn& column);

std::optional<std::string> LossBetween(const tsdb::TableName& table, const tsdb::Column& from,
                                       const tsdb::Column& to);
std::optional<std::string> LossBetween(const tsdb::TableName& table, const TargetColumn& from,
                                       const TargetColumn& to);
// Columns are paired by name, so one that is renamed counts as dropped.
std::optional<std::string> LossBetween(const TargetTable& from, const TargetTable& to);

std::string DropsColumn(const tsdb::TableName& table, const std::string& column);

}  // namespace millrace::apply
