#pragma once

#include <functional>
#include <string>

#include "server/rows/row_reader.h"

// Values that a SELECT gives, in a session with UTC and binary results, as the binlog path does.

namespace millrace::rows {

// The expression that loses nothing of a column. `name` is quoted.
std::string SelectedForm(const tsdb::Column& column, const std::string& name);
// The SQL for a value that this expression gave. It compares as the column does.
std::string SelectedLiteral(const tsdb::Column& column, std::string_view value);

ValueFormat SelectedFormat(const tsdb::Column& column);
// JSON has to have been through RewriteJson.
void DecodeSelected(const ValueFormat& format, std::string_view value, const TimeZone& zone,
                    TextArena& texts, Cell& cell);

// A document's text does not tell a decimal from a double, or a date from a string. `type_at` is
// asked for the JSON_TYPE at each path where that matters; it may give nothing. MySQL 5.7
// also prints a whole double as an integer, and so `hides_doubles`.
void RewriteJson(std::string_view text, JsonStyle style, TextArena& out,
                 const std::function<std::string_view(const std::string& path)>& type_at,
                 bool hides_doubles = false);

}  // namespace millrace::rows
