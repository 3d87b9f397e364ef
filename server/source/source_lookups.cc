#include "server/source/source_lookups.h"

#include <algorithm>

#include "base/error.h"
#include "server/source/ddl_context.h"
#include "server/source/live_schema.h"
#include "server/source/scan.h"

namespace millrace::source {
namespace {

class OpenPrepares : public ScanVisitor {
 public:
  void OnEnd() override {
    const binlog::Group& group = reader().group();
    if (group.ending == binlog::Ending::kXaPrepare) {
      offsets[group.xa_id] = group.start.offset;
    } else if (!group.xa_id.empty()) {
      offsets.erase(group.xa_id);
    }
  }

  std::map<std::string, uint64_t> offsets;
};

}  // namespace

std::unique_ptr<Source> SourceLookups::Connect(const Position& position) const {
  auto source = std::make_unique<Source>(settings_, stop_);
  if (source->facts().uuid != position.server_uuid) {
    Fail(ErrorKind::kUnavailable, "another server now answers at the source's address");
  }
  return source;
}

// Canal's TableMetaCache recognises Aliyun RDS by the same variables.
bool SourceLookups::HidesRowIds(const Position& position) {
  if (!hides_row_ids_) {
    hides_row_ids_ =
        !Connect(position)->sql().Query(R"(SHOW GLOBAL VARIABLES LIKE 'rds\_%')").empty();
  }
  return *hides_row_ids_;
}

std::unique_ptr<binlog::DdlContext> SourceLookups::OpenDdlContext(const Position& position) {
  return MakeDdlContext(DdlDefaults::Read(*Connect(position)),
                        [this, position] { return Connect(position); });
}

tsdb::Statement SourceLookups::Definition(const tsdb::TableName& table, const Position& position) {
  const std::unique_ptr<Source> source = Connect(position);
  const LiveTable live = ReadLiveTable(*source, table);
  if (live.state == LiveTable::State::kUnreadable) {
    Fail(ErrorKind::kRefused, "the source does not show it: {}", live.problem);
  }
  const Position present = source->Present();
  DdlWatch changed(source->facts().fold_names);
  Scan scan(*source, position, changed);
  while (!scan.Passed(present) && !changed.ChangeOf(table)) scan.Step();
  if (const std::optional<std::string> place = changed.ChangeOf(table)) {
    Fail(ErrorKind::kRefused, "today's may differ because of the DDL at {}", *place);
  }
  if (live.state != LiveTable::State::kTable) {
    Fail(ErrorKind::kRefused, "the source no longer has it");
  }
  return live.create;
}

binlog::Group SourceLookups::VisitPrepare(const std::string& xa_id, const Position& position,
                                          binlog::GroupVisitor& visitor) {
  const std::unique_ptr<Source> source = Connect(position);
  source->Refresh();
  while (!prepares_.contains(xa_id)) {
    if (!SearchOneMoreFile(*source, position)) {
      Fail(ErrorKind::kRefused,
           "the XA transaction {} commits here, and its PREPARE is in no binlog file that the "
           "source still has; repair its rows in the consumer's data, and move past this point "
           "with `millrace cursor set`",
           xa_id);
    }
  }
  const Position before = prepares_.extract(xa_id).mapped();
  Position inside = before;
  ++inside.offset;
  Scan scan(*source, before, visitor);
  scan.ReadThrough(inside);
  binlog::Group group = scan.reader().group();
  group.gtid = nullptr;
  return group;
}

bool SourceLookups::SearchOneMoreFile(Source& source, const Position& position) {
  Position end = TopOf(source, position.file);
  end.offset = position.offset;
  if (!oldest_searched_.empty()) {
    const std::vector<BinlogFile>& files = source.facts().files;
    const auto searched = std::ranges::find(files, oldest_searched_, &BinlogFile::name);
    if (searched == files.begin() || searched == files.end()) return false;
    end.file = (searched - 1)->name;
    end.offset = (searched - 1)->size;
  }
  OpenPrepares open;
  Scan(source, TopOf(source, end.file), open).ReadThrough(end);
  for (const auto& [xa_id, offset] : open.offsets) {
    Position before = end;
    before.offset = offset;
    prepares_.emplace(xa_id, before);
  }
  oldest_searched_ = end.file;
  return true;
}

}  // namespace millrace::source
