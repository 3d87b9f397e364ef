#pragma once

#include <string_view>

// These constants name what the entries of an exact subscription carry beyond Canal's, mostly as
// header props. A "copy" is a subscription with `copy`, such as that of `millrace apply`. A
// "notice" is an entry whose SQL is only a comment.
namespace millrace::exact {

// On a transaction's first entry. The origin and the number identify the transaction on any server
// that has it. That origin's numbers from kRunStart up to this one lie earlier in the stream.
inline constexpr std::string_view kOrigin = "origin";
inline constexpr std::string_view kNumber = "number";
inline constexpr std::string_view kRunStart = "runStart";
// Without GTIDs, an origin is this prefix, the server's UUID, a slash, and the binlog file.
inline constexpr std::string_view kFileOrigin = "file:";

// A statement has a prop for each session variable, named by this prefix and the variable.
inline constexpr std::string_view kSessionPrefix = "@@";
// On rows that were written without foreign key checks, or whose cascades are logged as rows.
inline constexpr std::string_view kNoForeignKeys = "noForeignKeys";
// "true" on the deletes and updates that a copy gets of a table outside its filter. They hold only
// the columns that the cascading keys of the copy's tables refer to.
inline constexpr std::string_view kOnlyCascades = "onlyCascades";

// "true" on a copy's updates whose generated values the binlog lacks. The server has added the
// values that depend on the session. Where it could not, a later entry brings the row's values.
inline constexpr std::string_view kGeneratedLater = "generatedLater";

// On changes during a snapshot: "table" if the snapshot has yet to finish their table, so that a
// copy may lack the table or the rows; otherwise "other".
inline constexpr std::string_view kLoading = "loading";
// "true" on rows that a snapshot has read, for every subscription. An exact one also gets each
// table's CREATE TABLE with this prop, before the table's rows.
inline constexpr std::string_view kSnapshot = "snapshot";
// A snapshot sends a table without a key in one transaction, which starts with a TRUNCATE. This is
// "true" on that TRUNCATE, for every subscription.
inline constexpr std::string_view kReplaces = "replaces";
// With kReplaces: "true" if the table does have a primary key, which may partition its rows.
inline constexpr std::string_view kHasPrimaryKey = "hasPrimaryKey";

// For a copy, while a snapshot replaces a table that has changed in a way that the stream does not
// show. The copy builds the new table beside the old one, and keeps the old one until the end. The
// prop's values follow.
inline constexpr std::string_view kReplacement = "replacement";
// On a change or a statement: the new table, which has not started yet, will include its effect.
inline constexpr std::string_view kAwaited = "awaited";
// On the snapshot's CREATE TABLE: the new table starts empty, perhaps not for the first time. With
// kStartsTable it takes that definition; with kStartsContent it keeps the copy's own.
inline constexpr std::string_view kStartsTable = "startsTable";
inline constexpr std::string_view kStartsContent = "startsContent";
// On snapshot rows and on changes: they belong to the new table.
inline constexpr std::string_view kFilling = "filling";
// On a notice that names the table: the new table is complete (kEnds), is no longer wanted
// (kAbandoned), or is held up (kHeld) for the reason in the prop kProblem.
inline constexpr std::string_view kEnds = "ends";
inline constexpr std::string_view kAbandoned = "abandoned";
inline constexpr std::string_view kHeld = "held";
inline constexpr std::string_view kProblem = "problem";
// Replaces kHeld at each further try, once the snapshot has made no progress for half a minute.
inline constexpr std::string_view kStuck = "stuck";

// On a notice to a copy: a JSON array of the tables that it gets from here on, but that no snapshot
// will send. Each item is an array of the schema, the name, whether the table is known to have rows
// here, and the foreign keys whose cascades the binlog lacks. A key is its columns, and its rules
// on update and on delete (1 for CASCADE, 2 for SET NULL).
inline constexpr std::string_view kUnloaded = "unloaded";
// With kUnloaded: "true" if both the server's list and the subscription's pass all tables.
inline constexpr std::string_view kUnfiltered = "unfiltered";
// With kUnloaded: a JSON array of the schema and name of each table that the subscription gets.
inline constexpr std::string_view kTables = "tables";
// With kUnloaded: a JSON array of the server's list, its black list, and the subscription's list.
inline constexpr std::string_view kFilter = "filter";
// With kUnloaded or kStartsContent: "true" if a change of the filter has added the tables.
inline constexpr std::string_view kAdded = "added";
// "true" on a notice: no table is left for a snapshot to send.
inline constexpr std::string_view kLoaded = "loaded";
// On a notice: the id of a Refill whose tables have all been sent.
inline constexpr std::string_view kRefilled = "refilled";

// Text whose character set does not survive a round trip through Unicode is sent as bytes. Its
// mysqlType then ends in this mark and the name of the character set.
inline constexpr std::string_view kCharsetMark = " character set ";

// Starts a JSON string that stands for a value of an SQL type. A JsonType letter follows, and then
// the usual text. No real string can start so, because this is half a surrogate pair.
inline constexpr std::string_view kTypedJson = R"("\udc00)";
enum class JsonType : char {
  kDecimal = 'n',
  kDate = 'd',
  kTime = 't',
  kDateTime = 's',
  kBytes = 'b'
};

}  // namespace millrace::exact
