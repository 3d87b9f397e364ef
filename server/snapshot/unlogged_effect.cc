#include "server/snapshot/unlogged_effect.h"

#include "base/error.h"
#include "tsdb/tokens.h"

namespace millrace::snapshot {
namespace {

// The time of day is not volatile, since a copy runs the statement with the source's timestamp.
bool IsVolatileValue(tsdb::Tokens& in) {
  if (in.IsAny({"@", "CURRENT_USER", "CURRENT_ROLE", "NEXT VALUE", "PREVIOUS VALUE", "NEXTVAL"}))
    return true;
  return in.Is("(", 1) &&
         in.IsAny({"UUID",          "UUID_SHORT",     "UUID_V4",     "UUID_V7",   "SYS_GUID",
                   "RAND",          "RANDOM_BYTES",   "SYSDATE",     "LASTVAL",   "ENCRYPT",
                   "CONNECTION_ID", "LAST_INSERT_ID", "FOUND_ROWS",  "ROW_COUNT", "VERSION",
                   "USER",          "SESSION_USER",   "SYSTEM_USER", "DATABASE",  "SCHEMA"});
}

bool IsCounter(tsdb::Tokens& in) {
  return in.Is("SERIAL") ||
         (in.Is("AUTO_INCREMENT") && !in.Is("=", 1) && in.Peek(1).kind != tsdb::TokenKind::kNumber);
}

UnloggedEffect EffectOfAlter(tsdb::Tokens& in) {
  UnloggedEffect effect;
  if (!in.Accept("ALTER")) return effect;
  in.Accept("ONLINE");
  effect.fills_rows = in.Is("IGNORE");
  bool adds = false;  // These four describe the present clause.
  bool has_default = false;
  bool is_stored = false;
  bool reads_settings = false;
  bool has_counter = false;
  bool has_new_key = false;
  for (int depth = 0; !in.AtEnd(); in.Take()) {
    depth += static_cast<int>(in.Is("(")) - static_cast<int>(in.Is(")"));
    if (depth == 0 && in.Is(",")) adds = has_default = is_stored = reads_settings = false;
    adds |= in.Is("ADD");
    has_default |= in.Is("DEFAULT");
    has_counter |= IsCounter(in);
    has_new_key |= in.IsAny({"PRIMARY", "UNIQUE", "SERIAL DEFAULT"});
    effect.fills_rows |= adds && (IsCounter(in) || (has_default && IsVolatileValue(in)));
    effect.advances_sequences |= adds && in.IsAny({"NEXT VALUE", "NEXTVAL"});
    // The binlog has neither div_precision_increment nor default_week_format.
    is_stored |= in.IsAny({"STORED", "PERSISTENT"});
    reads_settings |= in.IsAny({"/", "WEEK ("});
    effect.fills_rows |= reads_settings && (is_stored || (adds && has_default));
    effect.imports_rows |= in.IsAny({"IMPORT TABLESPACE", "IMPORT PARTITION"});
    effect.exchanges_rows |= in.Is("EXCHANGE PARTITION");
  }
  // A counter numbers NULLs in row order, which is fixed only by a key that already exists.
  effect.fills_rows |= has_counter && has_new_key;
  return effect;
}

std::optional<tsdb::TableName> ModelOfCreate(tsdb::Tokens& in) {
  while (!in.AtEnd() && !in.Accept("TABLE")) in.Take();
  in.Accept("IF NOT EXISTS");
  in.Table();
  if (!in.AcceptAny({"LIKE", "( LIKE"})) return std::nullopt;
  return in.Table();
}

}  // namespace

UnloggedEffect EffectOf(const tsdb::Statement& statement, const tsdb::StatementSummary& summary) {
  using enum tsdb::StatementKind;
  const bool alters = summary.kind == kAlterTable || summary.kind == kRenameTable ||
                      summary.kind == kCreateIndex || summary.kind == kDropIndex;
  try {
    tsdb::Tokens in(statement);
    if (summary.kind == kCreateTable) return {.like = ModelOfCreate(in)};
    return alters ? EffectOfAlter(in) : UnloggedEffect();
  } catch (const Error&) {
    return {.fills_rows = alters};
  }
}

}  // namespace millrace::snapshot
