#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/cli/commands.h"
#include "server/cli/cursor_access.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::cli {

// One destination's stores and source, for an operator's command. Each is opened when first used.
class AdminContext {
 public:
  explicit AdminContext(const DestinationArguments& arguments);

  // With the cluster's definition, where the files hold an older one.
  const config::DestinationSettings& settings() const { return settings_; }
  const config::DestinationSettings& files() const { return files_; }
  std::optional<coordinator::DefinitionStore> OpenDefinitions() {
    return access_.OpenDefinitions(files_.name);
  }
  const coordinator::DestinationRecord& record() const { return record_; }  // As at the start.
  const history::SchemaHistory& schemas();
  // The server in use; if that cannot be reached, the first of the others that can.
  source::Source& source();
  const config::MysqlSettings& source_settings();

  int16_t Client(std::optional<int16_t> named) const;  // Else the only one.
  // Throws kRefused if the destination has none with a schema version yet.
  Cursor NewestCursor() const;
  // The boundary that "now", "FILE:OFFSET", a time or a GTID set stands for.
  Position Locate(const std::string& text);
  // To be called before a version is chosen for a cursor, so that it is not pruned meanwhile. Where
  // the cursors or their history were lost, it first recovers the versions that it can.
  void HoldOffPruning();
  void Edit(const std::function<void(coordinator::DestinationRecord&)>& change);
  // The same for a change to one cursor, or to the start, that was worked out from record(). Throws
  // kRefused if another command has changed that one since.
  void EditCursor(std::optional<int16_t> client_id,
                  const std::function<void(coordinator::DestinationRecord&)>& change);

 private:
  AdminContext(const config::Configuration& configuration, const std::string& destination);

  void FollowStoredDefinition();

  const config::DestinationSettings files_;
  config::DestinationSettings settings_;
  CursorAccess access_;
  std::unique_ptr<coordinator::CursorStore> cursors_;
  coordinator::DestinationRecord record_;
  bool has_no_record_ = false;
  std::optional<history::SchemaHistory> schemas_;
  const config::MysqlSettings* source_settings_ = nullptr;
  std::optional<source::Source> source_;
};

// Throws kRefused unless that client has a cursor.
template <typename Record>
auto& ConsumerIn(Record& record, int16_t client_id) {
  const auto found = record.consumers.find(client_id);
  if (found == record.consumers.end() || !found->second.cursor)
    Fail(ErrorKind::kRefused, "client {} has no cursor; let it subscribe first", client_id);
  return found->second;
}

// Gives a consumer a snapshot, and returns its number. Throws kRefused while it has another.
uint64_t PlaceOrder(AdminContext& context, int16_t client_id, SnapshotRequest order);

// Reads schema.table, or `schema`.`table`.
tsdb::TableName ParseTableName(std::string_view text);
// Prints a line with its control characters escaped, since names and DDL are anybody's text.
void PrintLine(std::string_view line);
std::string FormatTime(int64_t seconds);
// Says that nothing was done, and why.
ExitCode AskForConfirmation();

}  // namespace millrace::cli
