#pragma once

#include <functional>
#include <optional>
#include <string>

#include "server/rows/row_reader.h"

// These functions let a snapshot's SELECT give the same values as the binlog does. The session must
// use UTC and binary results. They throw kCorrupt for a malformed value.

namespace millrace::rows {

// The SQL expression that selects a column without loss. `name` is already quoted.
std::string SelectedForm(const tsdb::Column& column, const std::string& name);
// The SQL literal for a value that SelectedForm gave. It compares as the column does.
std::string SelectedLiteral(const tsdb::Column& column, std::string_view value);

ValueFormat SelectedFormat(const tsdb::Column& column);
// A JSON value must have been through RewriteJson first.
void DecodeSelected(const ValueFormat& format, std::string_view value, const TimeZone& zone,
                    TextArena& texts, Cell& cell);
// The selected text of a TIMESTAMP that is delivered as `local`; nothing in an hour that repeats.
std::optional<std::string> InUtc(std::string_view local, const TimeZone& zone);

// Rewrites MySQL's text of a JSON document as JsonPrinter would print it. The text does not tell a
// decimal from a double, or a date from a string, so `type_at` is asked for the JSON_TYPE at each
// such path; it may return nothing. Set `hides_doubles` for MySQL 5.7, which prints 1.0 as 1.
void RewriteJson(std::string_view text, JsonStyle style, TextArena& out,
                 const std::function<std::string_view(const std::string& path)>& type_at,
                 bool hides_doubles = false);

}  // namespace millrace::rows
