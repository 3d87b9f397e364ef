// The input is a byte of settings, then statements on lines of their own.

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "tsdb/charset.h"
#include "tsdb/schema.h"
#include "tsdb/sql_mode.h"

namespace millrace::tsdb {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

void Run(uint8_t settings, std::string_view script) {
  Schema schema((settings & 1) != 0);
  schema.DefineDatabase("d", "utf8mb4");
  schema.MarkComplete();
  Statement statement{.database = "d", .server_version = 80402, .server_charset = "latin1"};
  if ((settings & 2) != 0) statement.sql_mode |= sql_mode::kAnsiQuotes;
  if ((settings & 4) != 0) statement.sql_mode |= sql_mode::kNoBackslashEscapes;
  statement.has_xid = (settings & 8) != 0;
  statement.thread_specific = (settings & 16) != 0;
  if ((settings & 32) != 0) statement.server_version = kMariaDb + 101119;

  for (const std::string_view line : SplitList(script, '\n')) {
    statement.sql = line;
    const std::string before = schema.Serialize();
    schema.Apply(statement);
    const std::string after = schema.Serialize();
    Require(Summarize(statement).shapes_schema() || after == before);
    Require(Schema::Deserialize(after).Serialize() == after);
  }
  for (const auto& table : schema.Tables()) {
    Require(schema.Find(table->name) == table);
    Require(std::ranges::all_of(table->columns, [](const Column& column) {
      return HasCharset(column.type) == (FindCharset(column.charset) != nullptr);
    }));
  }
}

}  // namespace
}  // namespace millrace::tsdb

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) millrace::tsdb::Run(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
