#include "server/binlog/query_event.h"

#include "base/byte_reader.h"
#include "base/sql_text.h"
#include "base/text.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/number_text.h"
#include "tsdb/charset.h"
#include "tsdb/lexer.h"
#include "tsdb/sql_mode.h"

namespace millrace::binlog {
namespace {

constexpr size_t kLoadFieldsSize = 13;

struct Session {
  uint64_t sql_mode = 0;
  uint16_t client_collation = 0;
  uint16_t connection_collation = 0;
  uint16_t server_collation = 0;
  bool hides_charset = false;  // An unknown variable ended the parse before the character set.
  bool has_xid = false;
  uint32_t flags = 0;
  uint32_t microseconds = 0;
  uint16_t increment = 1;
  uint16_t increment_offset = 1;
  std::string_view time_zone;
  std::optional<bool> explicit_defaults;
  uint16_t utf8mb4_collation = 0;
  std::string_view default_collations;  // MariaDB's pairs of a character set and a collation.
  uint16_t time_names = 0;
};

enum class Variable : uint8_t {
  kFlags = 0,
  kSqlMode = 1,
  kAutoIncrement = 3,
  kCharsets = 4,
  kTimeZone = 5,
  kCatalog = 6,
  kTimeNames = 7,
  kDatabaseCharset = 8,
  kTablesForUpdate = 9,
  kRelayedSize = 10,
  kInvoker = 11,
  kUpdatedDatabases = 12,
  kMicroseconds = 13,
  kExplicitDefaults = 16,
  kDdlXid = 17,
  kUtf8mb4Collation = 18,
  kMariaDbMicroseconds = 128,
  kMariaDbDefaultCollations = 131,
};

void SkipUpdatedDatabases(ByteReader& in) {
  constexpr uint8_t kMostListed = 16;
  const uint8_t count = in.U8();
  for (uint8_t i = 0; count <= kMostListed && i < count; ++i) in.UntilNul();
}

// Status variables carry no length, so parsing has to stop at the first unknown one. MySQL writes
// them in a fixed order, with newer ones last.
Session ParseSession(std::string_view variables) {
  Session session;
  ByteReader in(variables);
  while (!in.empty()) {
    switch (Variable{in.U8()}) {
      case Variable::kSqlMode:
        session.sql_mode = in.U64();
        break;
      case Variable::kCharsets:
        session.client_collation = in.U16();
        session.connection_collation = in.U16();
        session.server_collation = in.U16();
        break;
      case Variable::kDdlXid:
        session.has_xid = true;
        in.Skip(8);
        break;
      case Variable::kUtf8mb4Collation:
        session.utf8mb4_collation = in.U16();
        break;
      case Variable::kExplicitDefaults:
        session.explicit_defaults = in.U8() != 0;
        break;
      case Variable::kTimeNames:
        session.time_names = in.U16();
        break;
      case Variable::kDatabaseCharset:
        in.Skip(2);
        break;
      case Variable::kMicroseconds:
      case Variable::kMariaDbMicroseconds:
        session.microseconds = static_cast<uint32_t>(in.LittleEndian(3));
        break;
      case Variable::kFlags:
        session.flags = in.U32();
        break;
      case Variable::kAutoIncrement:
        session.increment = in.U16();
        session.increment_offset = in.U16();
        break;
      case Variable::kTimeZone:
        session.time_zone = in.Bytes(in.U8());
        break;
      case Variable::kRelayedSize:
        in.Skip(4);
        break;
      case Variable::kTablesForUpdate:
        in.Skip(8);
        break;
      case Variable::kInvoker:
        in.Skip(in.U8());
        [[fallthrough]];
      case Variable::kCatalog:
        in.Skip(in.U8());
        break;
      case Variable::kUpdatedDatabases:
        SkipUpdatedDatabases(in);
        break;
      case Variable::kMariaDbDefaultCollations:
        session.default_collations = in.Bytes(size_t{4} * in.U8());
        break;
      default:
        session.hides_charset = session.client_collation == 0;
        return session;
    }
  }
  return session;
}

std::string_view CharsetName(uint32_t collation) {
  const tsdb::Charset* charset = tsdb::CharsetOfCollation(collation);
  if (charset == nullptr) {
    Fail(ErrorKind::kRefused, "a statement uses the collation {}, which is not known", collation);
  }
  return charset->name;
}

// MySQL reads the names that a binary client sends as UTF-8.
std::string DecodeText(uint32_t collation, std::string_view text) {
  const std::string_view charset = collation == 0 ? "binary" : CharsetName(collation);
  return rows::ToUtf8(text, charset == "binary" ? "utf8mb4" : charset);
}

// ASCII reads the same in every client character set, so it needs no known collation.
std::string DecodeClientText(const Session& session, std::string_view text) {
  if (tsdb::CharsetOfCollation(session.client_collation) == nullptr && rows::IsAscii(text)) {
    return std::string(text);
  }
  if (session.hides_charset) {
    Fail(ErrorKind::kRefused,
         "a statement has a status variable that is not known, so its character set cannot be "
         "read; upgrade Millrace to a release that supports this server");
  }
  return DecodeText(session.client_collation, text);
}

bool HasNonAsciiBeyondComments(const tsdb::Statement& statement) try {
  tsdb::Lexer lexer(statement);
  bool in_comment = false;
  while (const tsdb::Token token = lexer.Next()) {
    if (!in_comment && !rows::IsAscii(token.text)) return true;
    in_comment = token.kind == tsdb::TokenKind::kWord ? EqualsIgnoringCase(token.text, "COMMENT")
                                                      : in_comment && token.text == "=";
  }
  return false;
} catch (const Error&) {
  return true;
}

// For CREATE TABLE ... SELECT, the server generates the definition in UTF-8, yet labels the event
// with the client's character set. A client could send the same bytes in its own character set, so
// the reading may stay in doubt.
void RereadPrintedDefinition(std::string_view bytes, tsdb::Statement& statement) {
  if (!LooksPrinted(bytes)) return;
  const bool is_certain = bytes.find("\n) START TRANSACTION") != std::string_view::npos;
  // The server prints backslash escapes in any mode.
  if (is_certain) statement.sql_mode &= ~tsdb::sql_mode::kNoBackslashEscapes;
  if (statement.sql == bytes) return;
  statement.sql = bytes;
  statement.charset_in_doubt = !is_certain && HasNonAsciiBeyondComments(statement);
}

// The ids of the session's default collations, joined with commas.
std::string DefaultCollationsOf(const Session& session) {
  std::vector<std::string> ids;
  if (session.utf8mb4_collation != 0) ids.push_back(std::to_string(session.utf8mb4_collation));
  for (ByteReader in(session.default_collations); !in.empty();) {
    in.Skip(2);
    ids.push_back(std::to_string(in.U16()));
  }
  return Join(ids, ",");
}

std::string DecimalText(ByteReader& in) {
  const uint8_t precision = in.U8();
  const uint8_t scale = in.U8();
  const std::string_view digits = in.Bytes(rows::DecimalSize(precision, scale));
  std::string text(rows::kMaxScalarText, '\0');
  text.resize(rows::WriteDecimal(text.data(), digits, precision, scale) - text.data());
  return text;
}

std::string UserVariableValue(ByteReader& in) {
  enum : uint8_t { kString = 0, kReal = 1, kInteger = 2, kDecimal = 4 };
  if (in.U8() != 0) return "NULL";
  const uint8_t type = in.U8();
  const uint32_t collation = in.U32();
  ByteReader value(in.Bytes(in.U32()));
  switch (type) {
    case kString:
      if (CharsetName(collation) == "binary") return "X'" + ToHex(value.rest()) + "'";
      return QuoteText(DecodeText(collation, value.rest()));
    case kReal:
      return fmt::format("{:.16e}", std::bit_cast<double>(value.U64()));
    case kInteger:
      return !in.empty() && (in.U8() & 1) != 0 ? std::to_string(value.U64())
                                               : std::to_string(static_cast<int64_t>(value.U64()));
    case kDecimal:
      return DecimalText(value);
    default:
      Fail(ErrorKind::kCorrupt, "a user variable has the type {}", type);
  }
}

}  // namespace

bool LooksPrinted(std::string_view sql) {
  return sql.starts_with("CREATE ") && sql.find(" (\n  ") != std::string_view::npos &&
         rows::ToUtf8(sql, "utf8mb4") == sql;
}

QueryEvent ParseQuery(const Event& event) {
  ByteReader in(event.body);
  QueryEvent query{.thread_id = in.U32(),
                   .thread_specific = (event.flags & EventHeader::kThreadSpecific) != 0};
  in.Skip(4);  // Execution time.
  const uint8_t database_size = in.U8();
  query.failed = in.U16() != 0;
  const uint16_t session_size = in.U16();
  if (event.type == EventType::kExecuteLoadQuery) in.Skip(kLoadFieldsSize);
  query.session = in.Bytes(session_size);
  query.database = in.Bytes(database_size);
  in.Skip(1);
  query.sql = in.rest();
  return query;
}

tsdb::Statement ToStatement(const QueryEvent& query, uint32_t server_version) {
  const Session session = ParseSession(query.session);
  const tsdb::Charset* server_charset = tsdb::CharsetOfCollation(session.server_collation);
  tsdb::Statement statement{
      .sql = DecodeClientText(session, query.sql),
      .database = rows::ToUtf8(query.database, "utf8mb4"),
      .sql_mode = session.sql_mode,
      .server_version = server_version,
      .server_charset = std::string(server_charset != nullptr ? server_charset->name : ""),
      .has_xid = session.has_xid,
      .thread_specific = query.thread_specific,
      .failed = query.failed};
  RereadPrintedDefinition(query.sql, statement);
  return statement;
}

std::vector<std::pair<std::string, std::string>> SessionVariables(const Event& event,
                                                                  const QueryEvent& query,
                                                                  uint32_t server_version) {
  constexpr uint32_t kNoForeignKeyChecks = 1 << 26;
  constexpr uint32_t kMariaDbExplicitDefaults = 1 << 24;
  constexpr uint32_t kMariaDbIfExists = 1 << 28;
  Session session = ParseSession(query.session);
  std::vector<std::pair<std::string, std::string>> variables;
  const auto add = [&variables](const char* name, const auto& value) {
    variables.emplace_back(name, fmt::format("{}", value));
  };
  add("version", server_version);
  add("sql_mode", session.sql_mode);
  add("timestamp", fmt::format("{}.{:06}", event.place.timestamp, session.microseconds));
  add("foreign_key_checks", (session.flags & kNoForeignKeyChecks) != 0 ? 0 : 1);
  add("auto_increment_increment", session.increment);
  add("auto_increment_offset", session.increment_offset);
  if (session.server_collation != 0) {
    add("character_set_client", session.client_collation);
    add("collation_connection", session.connection_collation);
    add("collation_server", session.server_collation);
  }
  if (session.time_names != 0) add("lc_time_names", session.time_names);
  if (tsdb::IsMariaDb(server_version)) {
    session.explicit_defaults = (session.flags & kMariaDbExplicitDefaults) != 0;
    if ((session.flags & kMariaDbIfExists) != 0) add("sql_if_exists", 1);
  }
  if (const std::string ids = DefaultCollationsOf(session); !ids.empty())
    add("character_set_collations", ids);
  if (!session.time_zone.empty()) add("time_zone", rows::ToUtf8(session.time_zone, "utf8mb4"));
  if (session.explicit_defaults) {
    add("explicit_defaults_for_timestamp", *session.explicit_defaults ? 1 : 0);
  }
  if (session.utf8mb4_collation != 0) {
    add("default_collation_for_utf8mb4", session.utf8mb4_collation);
  }
  return variables;
}

std::string ClientText(std::string_view session, std::string_view text) {
  return DecodeClientText(ParseSession(session), text);
}

std::string ContextStatement(const Event& event) {
  ByteReader in(event.body);
  if (event.type == EventType::kIntvar) {
    const char* name = in.U8() == 1 ? "LAST_INSERT_ID" : "INSERT_ID";
    return fmt::format("SET {} = {}", name, in.U64());
  }
  if (event.type == EventType::kRand) {
    const uint64_t first = in.U64();
    return fmt::format("SET SESSION rand_seed1 = {} , rand_seed2 = {}", first, in.U64());
  }
  std::string name = rows::ToUtf8(in.Bytes(in.U32()), "utf8mb4");
  if (ToLower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_$.") !=
      std::string::npos) {
    name = QuoteName(name);
  }
  return fmt::format("SET @{} := {}", name, UserVariableValue(in));
}

}  // namespace millrace::binlog
