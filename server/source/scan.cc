#include "server/source/scan.h"

#include "server/binlog/table_catalog.h"

namespace millrace::source {
namespace {

class DdlList : public ScanVisitor {
 public:
  explicit DdlList(const Position& end) : end_(end) {}

  void OnStatement(const binlog::Event& event, const binlog::QueryEvent& query) override {
    const binlog::GtidEvent* gtid = reader().group().gtid;
    if (gtid != nullptr && end_.gtids && !end_.gtids->Contains(gtid->gtid())) return;
    tsdb::Statement statement = binlog::ToStatement(query, reader().server_version());
    if (!tsdb::Summarize(statement).shapes_schema()) return;
    found.push_back({std::move(statement), binlog::OriginOf(event, reader()), event.place.offset});
  }

  std::vector<LoggedDdl> found;

 private:
  const Position& end_;
};

}  // namespace

bool Scan::Passed(const Position& target) const {
  if (reader_.in_group()) return false;
  const Position& position = reader_.position();
  return position.gtids && target.gtids ? position.Covers(target)
                                        : !ComesBefore(files_, position, target);
}

std::vector<LoggedDdl> ReadDdl(Source& source, const Position& from, const Position& to) {
  DdlList list(to);
  Scan(source, from, list).ReadThrough(to);
  return std::move(list.found);
}

Position TopOf(const Source& source, const std::string& file) {
  return {.server_uuid = source.facts().uuid, .file = file, .offset = binlog::kFirstEventOffset};
}

void DdlWatch::OnStatement(const binlog::Event& event, const binlog::QueryEvent& query) {
  using Kind = tsdb::StatementKind;
  const tsdb::Statement statement = binlog::ToStatement(query, reader().server_version());
  const tsdb::StatementSummary summary = tsdb::Summarize(statement);
  if (!summary.shapes_schema()) return;
  const std::string place = fmt::format("{}:{}", reader().position().file, event.place.offset);
  for (const tsdb::TableName& table : summary.tables) tables.emplace(names_.Fold(table), place);
  if (!summary.database.empty()) databases.emplace(names_.Fold(summary.database), place);
  if (summary.kind == Kind::kDropDatabase || summary.replaces_database) {
    dropped_databases.emplace(names_.Fold(summary.database), place);
  }
  if (summary.kind != Kind::kUnknown) return;
  if (!everything) everything = place;
  unrecognised_.emplace_back(tsdb::Mentions(statement), place);
}

std::optional<std::string> DdlWatch::ChangeOf(const tsdb::TableName& table) const {
  const tsdb::TableName name = names_.Fold(table);
  if (const auto found = tables.find(name); found != tables.end()) return found->second;
  const auto dropped = dropped_databases.find(name.database);
  if (dropped != dropped_databases.end()) return dropped->second;
  for (const auto& [mentions, place] : unrecognised_) {
    if (mentions.MayConcern(table)) return place;
  }
  return std::nullopt;
}

}  // namespace millrace::source
