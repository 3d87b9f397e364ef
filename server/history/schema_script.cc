#include "server/history/schema_script.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "server/rows/charset_decoder.h"
#include "tsdb/lexer.h"
#include "tsdb/sql_mode.h"
#include "tsdb/tokens.h"

namespace millrace::history {
namespace {

// The version that a script's versioned comments and types are read as.
uint32_t DialectOf(std::string_view script, uint32_t server_version = 0) {
  if (tsdb::IsMariaDb(server_version)) return server_version;
  return script.find("MariaDB dump") != std::string_view::npos ? tsdb::kMariaDb + 999998 : 99900;
}

// ScriptSplitter splits a script into statements, as the mysql client does.
class ScriptSplitter {
 public:
  explicit ScriptSplitter(std::string_view text) : text_(text) {}

  std::optional<std::string_view> Next() {
    SkipPreamble();
    if (at_ == text_.size()) return std::nullopt;
    line_ += std::ranges::count(text_.substr(start_, at_ - start_), '\n');
    start_ = at_;
    while (at_ < text_.size() && !rest().starts_with(delimiter_)) {
      if (!SkipComment() && !SkipQuoted()) ++at_;
    }
    const std::string_view statement = text_.substr(start_, at_ - start_);
    at_ = std::min(text_.size(), at_ + delimiter_.size());
    return statement;
  }

  size_t line() const { return line_; }  // Of the last statement.

 private:
  std::string_view rest() const { return text_.substr(at_); }

  void SkipPast(std::string_view end) {
    const size_t found = text_.find(end, at_);
    at_ = found == std::string_view::npos ? text_.size() : found + end.size();
  }

  void SkipPreamble() {
    constexpr std::string_view kCommand = "delimiter ";
    while (at_ < text_.size()) {
      if (Trim(rest().substr(0, 1)).empty()) {
        ++at_;
      } else if (EqualsIgnoringCase(rest().substr(0, kCommand.size()), kCommand)) {
        const size_t value = at_ + kCommand.size();
        SkipPast("\n");
        const std::string_view chosen = Trim(text_.substr(value, at_ - value));
        if (!chosen.empty()) delimiter_ = chosen;
      } else if (!SkipComment()) {
        return;
      }
    }
  }

  bool SkipComment() {
    if (rest().starts_with('#') ||
        (rest().starts_with("--") && Trim(rest().substr(2, 1)).empty())) {
      SkipPast("\n");
    } else if (rest().starts_with("/*") && !rest().starts_with("/*!")) {
      SkipPast("*/");
    } else {
      return false;
    }
    return true;
  }

  bool SkipQuoted() {
    const char quote = text_[at_];
    if (quote != '\'' && quote != '"' && quote != '`') return false;
    for (++at_; at_ < text_.size() && text_[at_] != quote; ++at_) {
      if (text_[at_] == '\\' && quote != '`') ++at_;
    }
    at_ = std::min(text_.size(), at_ + 1);
    return true;
  }

  std::string_view text_;
  std::string_view delimiter_ = ";";
  size_t at_ = 0;
  size_t start_ = 0;
  size_t line_ = 1;
};

uint64_t SqlModeBits(const std::string& names) {
  using namespace tsdb::sql_mode;
  constexpr std::pair<std::string_view, uint64_t> kModes[] = {
      {"ANSI", kAnsi | kAnsiQuotes | kRealAsFloat},
      {"ANSI_QUOTES", kAnsiQuotes},
      {"REAL_AS_FLOAT", kRealAsFloat},
      {"NO_BACKSLASH_ESCAPES", kNoBackslashEscapes},
      {"NO_TABLE_OPTIONS", kNoTableOptions},
      {"ORACLE", kOracle | kAnsiQuotes}};
  uint64_t bits = 0;
  for (const std::string_view name : SplitList(names, ',')) {
    for (const auto& [mode, its_bits] : kModes) {
      if (EqualsIgnoringCase(name, mode)) bits |= its_bits;
    }
  }
  return bits;
}

// Returns an empty name if no variable comes next.
std::string ReadVariableName(tsdb::Tokens& in) {
  const bool is_of_user = !in.Accept("@ @") && in.Accept("@");
  in.Accept("SESSION");
  std::string name = in.IsName() ? ToLower(in.Name()) : "";
  if (name == "session" && in.Accept(".")) name = ToLower(in.Name());
  return is_of_user ? "@" + name : name;
}

// Follows a script's SET statements, and keeps each variable's value as the bits of an sql_mode. A
// dump saves the old mode in a user variable, sets its own, and later puts the old one back.
void FollowSet(const tsdb::Statement& statement, std::map<std::string, uint64_t>& variables) {
  tsdb::Tokens in(statement);
  if (!in.Accept("SET")) return;
  do {
    const std::string target = ReadVariableName(in);
    if (in.AcceptAny({"=", ": ="})) {
      const uint64_t value =
          in.Is("@") ? variables[ReadVariableName(in)] : SqlModeBits(in.Peek().text);
      variables[target] = value;
    }
    while (!in.AtEnd() && !in.Is(",")) in.Take();
  } while (in.Accept(","));
}

// Returns whether the statement defines something.
bool RunScriptStatement(tsdb::Statement& statement, tsdb::Schema& schema) {
  tsdb::Lexer lexer(statement);
  const std::string verb = ToLower(lexer.Next().text);
  if (verb == "use") {
    statement.database = lexer.Next().text;
    return false;
  }
  if (verb != "create" && verb != "alter" && verb != "drop" && verb != "rename") return false;
  const tsdb::StatementSummary summary = tsdb::Summarize(statement);
  const auto lacks_database = [](const tsdb::TableName& name) { return name.database.empty(); };
  if (summary.kind == tsdb::StatementKind::kUnknown ||
      std::ranges::any_of(summary.tables, lacks_database)) {
    throw Error(ErrorKind::kInvalid,
                statement.database.empty()
                    ? "no database is chosen; add a USE, or dump with --databases"
                    : "the statement is not understood");
  }
  if (summary.shapes_schema()) schema.Apply(statement);
  return summary.shapes_schema();
}

struct ScriptText {
  std::string text;
  bool is_utf8;
};

ScriptText ReadScript(const std::filesystem::path& path) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string bytes = ReadFile(path);
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  std::string text = rows::ToUtf8(bytes, "utf8mb4");
  const bool is_utf8 = text == bytes;
  return {std::move(text), is_utf8};
}

void RequireWholeNames(const tsdb::Schema& schema, const std::filesystem::path& path) {
  for (const auto& table : schema.Tables()) {
    std::string names = table->name.ToString();
    for (const tsdb::Column& column : table->columns) names += column.name;
    if (names.find('?') != std::string::npos) {
      Fail(ErrorKind::kInvalid, "{}: a name in {} is not UTF-8; save the file as UTF-8",
           path.string(), table->name.ToString());
    }
  }
}

// Only the CREATE TABLE is supplied, so the effect of a later ALTER would be lost. phpMyAdmin adds
// keys that way; mysqldump's DISABLE KEYS does nothing.
bool MayReshape(const tsdb::Statement& statement, const tsdb::Statement& create) {
  const tsdb::StatementSummary summary = tsdb::Summarize(statement);
  if (!summary.shapes_schema() || summary.kind == tsdb::StatementKind::kDropTable) return false;
  for (const tsdb::TableName& name : summary.tables) {
    tsdb::Schema schema;
    schema.DefineDatabase(name.database, "utf8mb4");
    schema.DefineTable(name, create);
    const auto before = schema.Find(name);
    schema.Apply(statement);
    const auto after = schema.Find(name);
    if (!after || !before->known() || *after != *before) return true;
  }
  return false;
}

}  // namespace

tsdb::Schema ReadSchemaScript(const std::filesystem::path& path, uint32_t server_version) {
  const auto [text, is_utf8] = ReadScript(path);

  // The script runs as on an empty server, so its IF NOT EXISTS clauses can be believed.
  tsdb::Schema schema;
  schema.MarkComplete();
  tsdb::Statement statement{.server_version = DialectOf(text, server_version)};
  // A dump in ANSI mode lacks the tables' character sets. The database's character set can stand
  // in for them if every table map names its own, because a wrong guess is then noticed.
  const bool maps_name_charsets = server_version >= 80001 && !tsdb::IsMariaDb(server_version);
  const uint64_t ignored_modes = maps_name_charsets ? tsdb::sql_mode::kAnsi : 0;
  std::map<std::string, uint64_t> variables;  // By name, such as "sql_mode" and "@old".
  bool defines_something = false;
  ScriptSplitter script(text);
  while (const std::optional<std::string_view> sql = script.Next()) {
    statement.sql = *sql;
    try {
      FollowSet(statement, variables);
      statement.sql_mode = variables["sql_mode"] & ~ignored_modes;
      defines_something |= RunScriptStatement(statement, schema);
    } catch (const Error& error) {
      Fail(ErrorKind::kInvalid, "{}:{}: {}", path.string(), script.line(), error.what());
    }
  }
  if (!defines_something) {
    Fail(ErrorKind::kInvalid, "{} defines no table or database; it has to be SQL in UTF-8",
         path.string());
  }
  // Bytes that are not UTF-8 are harmless in comments and binary defaults.
  if (!is_utf8) RequireWholeNames(schema, path);
  // The real server may have more tables than the script.
  schema.ForgetCompleteness();
  return schema;
}

std::string ReadCreateTable(const std::filesystem::path& path) {
  const auto [text, is_utf8] = ReadScript(path);
  std::vector<tsdb::Statement> creates;
  size_t reshaped_at = 0;
  const uint32_t dialect = DialectOf(text);
  ScriptSplitter script(text);
  while (const std::optional<std::string_view> sql = script.Next()) {
    tsdb::Statement statement{.sql = std::string(*sql),
                              .database = "script",
                              .server_version = dialect,
                              .server_charset = "utf8mb4"};
    if (tsdb::Summarize(statement).kind == tsdb::StatementKind::kCreateTable) {
      creates.push_back(std::move(statement));
    } else if (creates.size() == 1 && reshaped_at == 0 && MayReshape(statement, creates[0])) {
      reshaped_at = script.line();
    }
  }
  if (creates.size() != 1) {
    Fail(ErrorKind::kInvalid, "{} has to hold one CREATE TABLE, in UTF-8, and holds {}",
         path.string(), creates.size());
  }
  if (reshaped_at != 0) {
    Fail(ErrorKind::kInvalid,
         "{}:{}: this may change the table; give all of it in the CREATE TABLE, as SHOW CREATE "
         "TABLE does",
         path.string(), reshaped_at);
  }
  if (!is_utf8) {
    tsdb::Schema schema;
    schema.DefineDatabase("script", "utf8mb4");
    schema.DefineTable({"script", "table"}, creates[0]);
    RequireWholeNames(schema, path);
  }
  return creates[0].sql;
}

}  // namespace millrace::history
