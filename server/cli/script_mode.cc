#include "server/cli/script_mode.h"

#include "base/text.h"
#include "tsdb/sql_mode.h"
#include "tsdb/tokens.h"

namespace millrace::cli {
namespace {

uint64_t BitsOf(const std::string& names) {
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

// Empty if no variable is next.
std::string ReadVariable(tsdb::Tokens& in) {
  const bool is_of_user = !in.Accept("@ @") && in.Accept("@");
  in.Accept("SESSION");
  std::string name = in.IsName() ? ToLower(in.Name()) : "";
  if (name == "session" && in.Accept(".")) name = ToLower(in.Name());
  return is_of_user ? "@" + name : name;
}

}  // namespace

void ScriptMode::Follow(const tsdb::Statement& statement) {
  tsdb::Tokens in(statement);
  if (!in.Accept("SET")) return;
  do {
    const std::string target = ReadVariable(in);
    if (in.AcceptAny({"=", ": ="})) {
      const uint64_t value = in.Is("@") ? variables_[ReadVariable(in)] : BitsOf(in.Peek().text);
      variables_[target] = value;
    }
    while (!in.AtEnd() && !in.Is(",")) in.Take();
  } while (in.Accept(","));
}

uint64_t ScriptMode::bits() const {
  const auto found = variables_.find("sql_mode");
  return found == variables_.end() ? 0 : found->second;
}

}  // namespace millrace::cli
