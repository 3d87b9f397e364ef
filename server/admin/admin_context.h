#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "server/admin/stores.h"
#include "server/binlog/decode_options.h"
#include "server/config/configuration.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::admin {

// AdminContext gives the operations in this folder one destination's settings, stores and source.
// The caller makes one for each request, and uses it from one thread. It reads the record at once,
// and opens the schema history and the source when they are first used. Any call may throw what
// those do. The operations work whether or not a server runs the destination.
class AdminContext {
 public:
  // Takes each sentence that an operation has for the operator before it returns or throws.
  using Listener = std::function<void(const std::string& note)>;
  using Change = std::function<void(coordinator::DestinationRecord&)>;

  // Only a cluster has `definitions`.
  AdminContext(config::DestinationSettings files, std::unique_ptr<coordinator::CursorStore> cursors,
               std::optional<coordinator::DefinitionStore> definitions, Listener listener);
  // Opens the stores that a conf folder names. `destination` may be empty if there is only one.
  AdminContext(const config::Configuration& configuration, const std::string& destination,
               Listener listener);

  // The same with stores that outlive it.
  AdminContext(Stores& stores, const std::string& destination, Listener listener);

  // As this node's files have them, or the admin API.
  const config::DestinationSettings& files() const { return files_; }
  // The same as files(), but with the cluster's definition if the files hold an older one.
  const config::DestinationSettings& settings() const { return settings_; }
  const coordinator::DestinationRecord& record() const {
    return record_;
  }  // Only Reread reads it again.
  void Reread() { record_ = cursors_->Load().value_or(coordinator::DestinationRecord()); }
  // Throws kInvalid on a single node.
  coordinator::DefinitionStore& definitions();
  const history::SchemaHistory& schemas();
  // The server in use. If that cannot be reached, the first of the others that can.
  source::Source& source();
  void Note(const std::string& note) const { listener_(note); }

  // The client that a request names, or else the only one. Throws kInvalid if there are several.
  int16_t Client(std::optional<int16_t> named) const;
  // The client id of an output, also of one that is left over. Throws NotFound.
  int16_t IdOfOutput(const std::string& name) const;
  // The same for an output's name or a client id.
  int16_t IdOfConsumer(const std::string& name) const;
  std::string LabelOf(int16_t client_id) const;  // "client 1001" or "output NAME".
  // Null unless the settings have an output with that client id.
  const config::OutputSettings* FindOutput(int16_t client_id) const;
  // How the destination decodes. Given a client, its subscription narrows the tables.
  binlog::DecodeOptions Options(std::optional<int16_t> client_id = std::nullopt) const;
  // Throws kRefused if no cursor has a schema version yet.
  Cursor NewestCursor() const;
  tsdb::Schema SchemaOf(const Cursor& cursor);
  // These call history::SchemaAt and history::StartAt, with the help of the record's cursors.
  tsdb::Schema SchemaAt(const Position& boundary);
  Cursor StartAt(const Position& boundary);
  // The boundary that "now", "FILE:OFFSET", a time or a GTID set stands for.
  Position Locate(const std::string& text);
  // Call this before choosing a schema version for a cursor, so that no server prunes the version
  // meanwhile. If the cursors or their history were lost, it first recovers the versions it can.
  void HoldOffPruning();

  // Changes the stored record. `change` may be called more than once.
  void Edit(const Change& change);
  // The same for a change to one cursor, or without a client to the start, that was worked out from
  // record(). Throws kRefused if another operator has changed that cursor since.
  void EditCursor(std::optional<int16_t> client_id, const Change& change);

 private:
  AdminContext(std::unique_ptr<Stores> own_stores, Stores* lent_stores,
               const std::string& destination, Listener listener);

  void Load();

  std::unique_ptr<Stores> own_stores_;  // Null if the stores were passed in.
  const config::DestinationSettings files_;
  config::DestinationSettings settings_ = files_;
  std::unique_ptr<coordinator::CursorStore> cursors_;
  std::optional<coordinator::DefinitionStore> definitions_;
  const Listener listener_;
  coordinator::DestinationRecord record_;
  bool has_no_record_ = false;
  std::optional<history::SchemaHistory> schemas_;
  std::optional<source::Source> source_;
};

// Reads a time, FILE:OFFSET or a GTID set. Throws kInvalid.
config::StartSettings ParsePlace(const std::string& text);

// The destination that a command names, or else the only one. Throws kInvalid.
std::string ChooseDestination(Stores& stores, const std::string& named);

// Throws kRefused unless that client has a cursor.
template <typename Record>
auto& ConsumerIn(Record& record, int16_t client_id) {
  const auto found = record.consumers.find(client_id);
  if (found == record.consumers.end() || !found->second.cursor)
    Fail(ErrorKind::kRefused, "{} has no cursor; let it subscribe first",
         record.LabelOf(client_id));
  return found->second;
}

}  // namespace millrace::admin
