#include "client/change.h"

#include "base/text.h"
#include "proto/fields.h"

// proto/entry.proto has the field numbers.

namespace millrace::client {
namespace {

constexpr uint64_t kPropsField = 12;

std::pair<std::string_view, std::string_view> ParsePair(std::string_view bytes) {
  std::pair<std::string_view, std::string_view> pair;
  for (Fields in(bytes); in.Next();) {
    if (in.field() == 1) pair.first = in.bytes();
    if (in.field() == 2) pair.second = in.bytes();
  }
  return pair;
}

void ParseHeader(Entry& entry) {
  for (Fields in(entry.header); in.Next();) {
    if (in.field() == 2) entry.file = in.bytes();
    if (in.field() == 3) entry.offset = in.number();
    if (in.field() == 6) entry.time_ms = static_cast<int64_t>(in.number());
    if (in.field() == 8) entry.database = in.bytes();
    if (in.field() == 9) entry.table = in.bytes();
  }
}

void ParseRowChange(Entry& entry) {
  uint64_t type = 0;
  std::optional<bool> is_ddl;
  bool has_rows = false;
  for (Fields in(entry.body); !has_rows && in.Next();) {
    if (in.field() == 2) type = in.number();
    if (in.field() == 10) is_ddl = in.number() != 0;
    if (in.field() == 11) entry.sql = in.bytes();
    if (in.field() == 14) entry.default_database = in.bytes();
    has_rows = in.field() == 12;
  }
  if (has_rows) {
    if (type < 1 || type > 3) Fail(ErrorKind::kCorrupt, "rows have the event type {}", type);
    entry.kind = Entry::Kind::kRows;
    entry.operation = type == 1   ? Operation::kInsert
                      : type == 2 ? Operation::kUpdate
                                  : Operation::kDelete;
  } else if (is_ddl && !entry.sql.empty()) {  // The SQL of rows or of XA has no DDL flag.
    entry.kind = Entry::Kind::kSql;
    entry.operation = *is_ddl ? Operation::kDdl : Operation::kStatement;
  }
}

Column ParseColumn(std::string_view bytes) {
  Column column;
  for (Fields in(bytes); in.Next();) {
    if (in.field() == 1) column.index = static_cast<uint32_t>(in.number());
    if (in.field() == 2) column.sql_type = static_cast<int32_t>(in.number());
    if (in.field() == 3) column.name = in.bytes();
    if (in.field() == 4) column.is_key = in.number() != 0;
    if (in.field() == 5) column.updated = in.number() != 0;
    if (in.field() == 6) column.is_null = in.number() != 0;
    if (in.field() == 8) column.text = in.bytes();
    if (in.field() == 10) column.mysql_type = in.bytes();
  }
  return column;
}

}  // namespace

Entry Entry::Parse(std::string_view bytes) {
  Entry entry;
  uint64_t type = 0;
  for (Fields in(bytes); in.Next();) {
    if (in.field() == 1) entry.header = in.bytes();
    if (in.field() == 2) type = in.number();
    if (in.field() == 3) entry.body = in.bytes();
  }
  ParseHeader(entry);
  if (type == 1) entry.kind = Kind::kBegin;
  if (type == 2) ParseRowChange(entry);
  if (type == 3) entry.kind = Kind::kEnd;
  return entry;
}

std::optional<std::string_view> Entry::Prop(std::string_view key) const {
  for (Fields in(header); in.Next();) {
    if (in.field() != kPropsField) continue;
    if (const auto [name, value] = ParsePair(in.bytes()); name == key) return value;
  }
  return std::nullopt;
}

std::vector<std::pair<std::string_view, std::string_view>> Entry::Props() const {
  std::vector<std::pair<std::string_view, std::string_view>> props;
  for (Fields in(header); in.Next();) {
    if (in.field() == kPropsField) props.push_back(ParsePair(in.bytes()));
  }
  return props;
}

void Change::Reset(const Entry& entry, std::string_view row) {
  entry_ = &entry;
  row_ = row;
  is_read_ = false;
}

void Change::ReadImages() const {
  if (is_read_) return;
  before_.clear();
  after_.clear();
  for (Fields in(row_); in.Next();) {
    if (in.field() == 1) before_.push_back(ParseColumn(in.bytes()));
    if (in.field() == 2) after_.push_back(ParseColumn(in.bytes()));
  }
  is_read_ = true;
}

std::span<const Column> Change::before() const {
  ReadImages();
  return before_;
}

std::span<const Column> Change::after() const {
  ReadImages();
  return after_;
}

const Column& Change::operator[](std::string_view name) const {
  for (const std::span<const Column> image : {after(), before()}) {
    for (const Column& column : image) {
      if (EqualsIgnoringCase(column.name, name)) return column;
    }
  }
  Fail(ErrorKind::kInvalid, "this change of {}.{} has no column {}", database(), table(), name);
}

}  // namespace millrace::client
