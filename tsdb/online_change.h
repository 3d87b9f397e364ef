#pragma once

#include <string>
#include <string_view>
#include <vector>

// These functions recognise the working tables of pt-online-schema-change and gh-ost. Both tools
// fill a shadow table that has the new definition, and then swap it with the original.

namespace millrace::tsdb {

// The names that a shadow of `original` may have, such as _orders_new and _orders_gho.
std::vector<std::string> ShadowNamesOf(std::string_view original);
bool MayBeShadowName(std::string_view name);
// Whether it may name the original after the cut-over, such as _orders_old and _orders_del.
bool IsOldTableName(std::string_view name);
// Whether it names gh-ost's changelog or checkpoint table.
bool IsChangelogName(std::string_view name);

}  // namespace millrace::tsdb
