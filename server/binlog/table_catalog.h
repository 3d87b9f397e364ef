#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/binlog/change_sink.h"
#include "server/binlog/decode_options.h"
#include "server/binlog/group_reader.h"
#include "server/binlog/lookups.h"
#include "tsdb/history.h"

namespace millrace::binlog {

// TableCatalog pairs each table map with the definition that the table had at that point, and
// caches the layout until either changes. A Decoder owns it and calls it from one thread. It throws
// kRefused if a definition is not certain.
//
// DDL that bypasses the binlog leaves only one trace there: the table gets a new id. So the model
// (the history's definition) is compared with the live table at the first rows of each id.
class TableCatalog {
 public:
  struct Entry {
    tsdb::TableName name;
    bool allowed = false;
    bool cascades = false;  // Filtered out, but the sink wants its deletes and updates.
    uint64_t table_id = 0;  // This and the next two come from its latest table map.
    std::string columns;
    bool of_mariadb = false;
    std::shared_ptr<const PreparedTable> prepared;
    bool hides_columns = false;
    std::shared_ptr<const tsdb::Table> model;  // What the schema held when it was prepared.
    uint64_t checked_in = 0;                   // The generation in which `model` was current.
    bool follows_model = false;  // `prepared` was made from `model`, and not from the map.
    bool confirmed = false;      // The rows of `table_id` need no further comparison.
  };

  // All arguments must outlive it.
  TableCatalog(tsdb::History& history, const DecodeOptions& options, ChangeSink& sink,
               Lookups& lookups);

  // Loads the operators' replacements (`millrace schema set`) that lie at or after `from`.
  void StartAt(const Position& from);
  // Applies the replacements that are due at this boundary.
  void Reach(const Position& position) {
    if (!ahead_.empty()) ApplyReplacements(position);
  }
  // Must see every event, after the GroupReader has.
  void Pass(const Event& event) {
    if (event.type == EventType::kRotate || event.type == EventType::kFormatDescription) {
      WatchForRestart(event);
    }
    if (comparing_) comparing_ = !lookups_.ReleaseIfIdle();
  }

  // The entry stays valid until Trim.
  Entry& Note(const rows::TableMapHead& map);
  // Makes the layout of an entry whose rows are wanted. Throws kRefused unless the table's
  // definition at the reader's current group is certain.
  void Prepare(Entry& entry, const GroupReader& reader) {
    if (!entry.prepared || entry.checked_in != generation_) Refresh(entry, reader);
    if (!entry.confirmed) Confirm(entry, reader);
  }
  // Applies DDL of the reader's current group to the history.
  void Apply(const tsdb::Statement& statement, const Event& event, const GroupReader& reader);
  const tsdb::Schema& schema() const { return history_.schema(); }
  ChangeSink& sink() const { return sink_; }
  // Now and then, forgets the entries of tables that DDL may have dropped.
  void Trim() {
    if (generation_ >= next_trim_) ForgetDropped();
  }

 private:
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void ApplyReplacements(const Position& position);
  void WatchForRestart(const Event& event);
  void ForgetDropped();
  void Refresh(Entry& entry, const GroupReader& reader);
  void FindDefinition(Entry& entry, const GroupReader& reader, const std::string& obstacle);
  // These return why the definition does not fit the entry's table map, if it does not.
  std::optional<std::string> Adopt(Entry& entry, const tsdb::Statement& create,
                                   const tsdb::Origin& origin);
  std::optional<std::string> Build(Entry& entry, const tsdb::Table& table,
                                   const Position& position);
  bool HasRowId(const Entry& entry, const tsdb::Table& table, const Position& position);

  void Confirm(Entry& entry, const GroupReader& reader);
  void MaskAsLive(Entry& entry, const Position& position);
  bool MayConcernRows(const Entry& entry, const LiveDifference& difference,
                      const Position& position);
  bool IsDefinedIn(const std::vector<tsdb::Replacement>& definitions, const tsdb::Table& table,
                   const Position& after) const;

  tsdb::History& history_;
  const DecodeOptions& options_;
  ChangeSink& sink_;
  Lookups& lookups_;
  std::unordered_map<std::string, Entry, NameHash, std::equal_to<>> entries_;
  uint64_t generation_ = 1;
  uint64_t next_trim_ = 0;  // The generation at which Trim next does its work.
  bool rotated_ = false;    // The last file ended with a rotate event.
  bool comparing_ = false;  // The lookups may hold a connection.
  std::vector<tsdb::Replacement> ahead_;
  std::optional<std::vector<tsdb::Replacement>> recorded_ahead_;  // Read at the first difference.
  uint32_t first_file_created_ = 0;
};

// Where the DDL of `event` takes effect. `reader` must be inside the event's group.
tsdb::Origin OriginOf(const Event& event, const GroupReader& reader);

}  // namespace millrace::binlog
