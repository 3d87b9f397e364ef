#include "tsdb/history.h"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <utility>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "proto/cursor_json.h"
#include "tsdb/encoding.h"

namespace millrace::tsdb {
namespace {

constexpr uint64_t kChangeFormat = 1;
constexpr size_t kDigestSize = 32;
constexpr std::string_view kReplacementPrefix = "operator@";
constexpr const char* kReadAtKey = "readAt";

// A checkpoint is due after this many changes, or after one change per kCheckpointBytesPerChange of
// the last checkpoint if that is more. So the cost per change does not grow with the schema.
constexpr size_t kMinChangesPerCheckpoint = 100;
constexpr size_t kCheckpointBytesPerChange = 1024;

// `defined` is the table of a DefineTable, else null.
std::string EncodeChange(const Statement& statement, const TableName* defined) {
  std::string out;
  AppendNumber(out, kChangeFormat);
  AppendText(out, statement.sql);
  AppendText(out, statement.database);
  AppendNumber(out, statement.sql_mode);
  AppendNumber(out, statement.server_version);
  AppendText(out, statement.server_charset);
  AppendNumber(out, statement.has_xid);
  AppendNumber(out, statement.thread_specific);
  AppendNumber(out, statement.failed);
  AppendNumber(out, statement.charset_in_doubt);
  if (defined != nullptr) {
    AppendText(out, defined->database);
    AppendText(out, defined->table);
  }
  return out;
}

Change DecodeChange(std::string_view bytes) {
  ByteReader in(bytes);
  if (const uint64_t format = in.Packed(); format != kChangeFormat) {
    Fail(ErrorKind::kCorrupt,
         "a stored schema change has format {}, not {}; use the Millrace release that wrote it",
         format, kChangeFormat);
  }
  const Statement statement{.sql = std::string(in.PackedBytes()),
                            .database = std::string(in.PackedBytes()),
                            .sql_mode = in.Packed(),
                            .server_version = static_cast<uint32_t>(in.Packed()),
                            .server_charset = std::string(in.PackedBytes()),
                            .has_xid = in.Packed() != 0,
                            .thread_specific = in.Packed() != 0,
                            .failed = in.Packed() != 0,
                            .charset_in_doubt = in.Packed() != 0};
  if (in.empty()) return {statement};
  return {statement, TableName{std::string(in.PackedBytes()), std::string(in.PackedBytes())}};
}

void ApplyEncodedChange(std::string_view bytes, Schema& schema) {
  if (const Change change = DecodeChange(bytes); change.defined) {
    schema.DefineTable(*change.defined, change.statement);
  } else {
    schema.Apply(change.statement);
  }
}

// The id leaves out the position, since each server logs the same change at a different one.
std::string IdOf(const VersionRecord& record) {
  std::string bytes;
  AppendText(bytes, record.parent);
  AppendText(bytes, record.content);
  AppendText(bytes, record.identity);
  return ToHex(Sha256(bytes));
}

VersionRecord MakeRecord(const std::string& parent, std::string content, const Origin& origin) {
  auto position = ToJson(origin.after);
  if (origin.read_at) position[kReadAtKey] = ToJson(*origin.read_at);
  VersionRecord record{.parent = parent,
                       .content = std::move(content),
                       .identity = origin.identity,
                       .position = position.dump(),
                       .stored_at = std::time(nullptr)};
  record.id = IdOf(record);
  return record;
}

std::string CheckpointDigest(const std::string& version, std::string_view schema) {
  return Sha256(version + Sha256(schema));
}

[[noreturn]] void FailDamaged(std::string_view what, const std::string& destination,
                              const std::string& version) {
  Fail({ErrorKind::kCorrupt, Cause::kDamaged},
       "the {} of schema version {} of destination {} is damaged; restore the schema history from "
       "a backup",
       what, version, destination);
}

VersionRecord LoadRecord(HistoryStore& store, const std::string& destination,
                         const std::string& version) {
  std::optional<VersionRecord> record = store.FindVersion(destination, version);
  if (!record) {
    Fail({ErrorKind::kRefused, Cause::kHistoryStale},
         "the schema history of destination {} lacks version {}, so it is older than the cursor or "
         "belongs to another; use the history that goes with the cursor, or run `millrace schema "
         "rebuild`",
         destination, version);
  }
  if (IdOf(*record) != version) FailDamaged("record", destination, version);
  return std::move(*record);
}

std::optional<std::string> LoadCheckpoint(HistoryStore& store, const std::string& destination,
                                          const std::string& version) {
  const std::optional<std::string> bytes = store.FindCheckpoint(destination, version);
  if (!bytes) return std::nullopt;
  std::string schema = bytes->substr(std::min(kDigestSize, bytes->size()));
  if (!bytes->starts_with(CheckpointDigest(version, schema))) {
    FailDamaged("checkpoint", destination, version);
  }
  return schema;
}

// Nothing if the version is not a table's definition, or was pruned since it was listed.
std::optional<Replacement> LoadDefinition(HistoryStore& store, const std::string& destination,
                                          const VersionRecord& head) {
  const std::optional<VersionRecord> record = store.FindVersion(destination, head.id);
  if (!record) return std::nullopt;
  if (IdOf(*record) != head.id) FailDamaged("record", destination, head.id);
  Change change = ChangeOf(*record);
  if (!change.defined) return std::nullopt;
  Replacement found{*change.defined, std::move(change.statement), OriginOf(head)};
  found.time = std::max(found.origin.after.timestamp, found.origin.after.file_created);
  if (found.time == 0) found.time = head.stored_at;
  return found;
}

}  // namespace

Change ChangeOf(const VersionRecord& record) { return DecodeChange(record.content); }

Origin OriginOf(const VersionRecord& record) {
  const auto position = nlohmann::json::parse(record.position, nullptr, /*allow_exceptions=*/false);
  Origin origin{record.identity, PositionFromJson(position)};
  if (position.contains(kReadAtKey)) origin.read_at = PositionFromJson(position[kReadAtKey]);
  return origin;
}

bool LeadsTo(const Position& earlier, const Position& later) {
  const bool names_its_source = earlier.gtids && !earlier.gtids->empty();
  return (names_its_source || earlier.server_uuid == later.server_uuid) &&
         later.ProvablyCovers(earlier);
}

History::History(HistoryStore& store, std::string destination)
    : store_(&store), destination_(std::move(destination)) {}

History History::Begin(HistoryStore& store, const std::string& destination, Schema schema,
                       const Origin& origin) {
  const VersionRecord record = MakeRecord("", schema.Serialize(), origin);
  store.AddVersion(destination, record);
  History history(store, destination);
  history.schema_ = std::move(schema);
  history.version_ = record.id;
  history.origin_ = origin;
  history.checkpoint_size_ = record.content.size();
  return history;
}

History History::Open(HistoryStore& store, const std::string& destination,
                      const std::string& version) {
  History history(store, destination);
  VersionRecord record = LoadRecord(store, destination, version);
  history.version_ = version;
  history.origin_ = OriginOf(record);

  std::vector<std::string> changes;  // Newest first.
  std::optional<std::string> checkpoint;
  while (!record.parent.empty()) {
    checkpoint = LoadCheckpoint(store, destination, record.id);
    if (checkpoint) break;
    changes.push_back(std::move(record.content));
    record = LoadRecord(store, destination, record.parent);
  }
  const std::string& base = checkpoint ? *checkpoint : record.content;
  history.schema_ = Schema::Deserialize(base);
  history.checkpoint_size_ = base.size();
  history.changes_since_checkpoint_ = changes.size();
  for (const std::string& change : std::views::reverse(changes)) {
    ApplyEncodedChange(change, history.schema_);
  }
  return history;
}

void History::Apply(const Statement& statement, const Origin& origin) {
  Record(EncodeChange(statement, nullptr), origin);
}

void History::DefineTable(const TableName& name, const Statement& create, const Origin& origin) {
  Record(EncodeChange(create, &name), origin);
}

std::optional<Statement> History::FindDefinition(const TableName& name,
                                                 const std::string& identity) const {
  const std::vector<VersionRecord> listed = store_->ListVersions(destination_, identity);
  for (const VersionRecord& head : std::views::reverse(listed)) {
    if (head.parent.empty()) continue;
    Change change = ChangeOf(LoadRecord(*store_, destination_, head.id));
    if (change.defined == name) return std::move(change.statement);
  }
  return std::nullopt;
}

std::vector<Replacement> History::DefinitionsAfter(const Position& position) const {
  std::vector<Replacement> found;
  // The identity of a definition has an at sign, and that of logged DDL has none.
  store_->VisitVersions(destination_, {.first_or_containing = "@"}, [&](const VersionRecord& head) {
    if (head.parent.empty() || head.identity.starts_with(kReplacementPrefix) ||
        !LeadsTo(position, OriginOf(head).after)) {
      return;
    }
    if (auto each = LoadDefinition(*store_, destination_, head)) found.push_back(*std::move(each));
  });
  return found;
}

void History::Replace(const TableName& name, const Statement& create, const Position& position) {
  DefineTable(name, create, {std::string(kReplacementPrefix) + ToHex(RandomBytes(8)), position});
}

const std::vector<Replacement>& History::Replacements() {
  if (replacements_) return *replacements_;
  std::vector<Replacement> found;
  std::set<std::string> seen;  // A reader at another parent version stores the same one again.
  const VersionSelection selection{.first_or_containing = std::string(kReplacementPrefix)};
  store_->VisitVersions(destination_, selection, [&](const VersionRecord& head) {
    if (head.parent.empty()) {
      std::erase_if(found, [place = OriginOf(head).after](const Replacement& earlier) {
        return LeadsTo(place, earlier.origin.after) && LeadsTo(earlier.origin.after, place);
      });
      return;
    }
    if (!seen.insert(head.identity).second) return;
    std::optional<Replacement> next = LoadDefinition(*store_, destination_, head);
    if (!next) return;
    std::erase_if(found, [&next](const Replacement& earlier) {
      return earlier.table == next->table && LeadsTo(next->origin.after, earlier.origin.after);
    });
    found.push_back(*std::move(next));
  });
  return replacements_.emplace(std::move(found));
}

void History::StoreCheckpoint() {
  const std::string schema = schema_.Serialize();
  store_->AddCheckpoint(destination_, version_, CheckpointDigest(version_, schema) + schema);
  checkpoint_size_ = schema.size();
  changes_since_checkpoint_ = 0;
}

// Both writes come before the schema changes, so that a failure leaves nothing to undo.
void History::Record(const std::string& change, const Origin& origin) {
  if (changes_since_checkpoint_ >=
      std::max(kMinChangesPerCheckpoint, checkpoint_size_ / kCheckpointBytesPerChange)) {
    StoreCheckpoint();
  }
  const VersionRecord record = MakeRecord(version_, change, origin);
  store_->AddVersion(destination_, record);
  ApplyEncodedChange(change, schema_);
  version_ = record.id;
  origin_ = origin;
  ++changes_since_checkpoint_;
}

}  // namespace millrace::tsdb
