#include "server/source/source.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace millrace::source {
namespace {

constexpr const char* kVariablesQuery =
    "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'server_id', "
    "'character_set_server', 'lower_case_table_names', 'log_bin', 'binlog_format', "
    "'binlog_row_image', 'binlog_row_metadata', 'binlog_checksum', 'gtid_mode', "
    "'log_slave_updates', 'log_replica_updates', 'binlog_expire_logs_seconds', "
    "'binlog_expire_logs_auto_purge', 'expire_logs_days', 'gtid_strict_mode', 'basedir')";

uint64_t Number(const std::string& text) {
  const std::optional<uint64_t> number = ParseNumber<uint64_t>(text);
  if (!number) Fail(ErrorKind::kCorrupt, "the source gave '{}' where a number is due", text);
  return *number;
}

// Returns MariaDB's SQL for the GTID position at an offset. It gives NULL if no event starts there.
std::string GtidsAt(const std::string& file, uint64_t offset) {
  return fmt::format("BINLOG_GTID_POS({}, {})", QuoteText(file), offset);
}

GtidSet AllUpTo(const std::vector<Gtid>& gtids) {
  GtidSet set;
  for (const Gtid& gtid : gtids) set.Add(gtid);
  return set;
}

}  // namespace

Source::Source(const config::MysqlSettings& settings, std::stop_token stop)
    : settings_(settings),
      stop_(std::move(stop)),
      spare_link_(std::make_unique<ReplicationLink>(settings, stop_)),
      uses_tls_(!spare_link_->socket().peer_fingerprint().empty()),
      sql_(settings,
           {spare_link_->socket().peer_address(), spare_link_->socket().peer_fingerprint()}, {},
           stop_) {
  ReadFacts();
}

std::string Source::Variable(const std::string& name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? "" : found->second;
}

void Source::ReadFacts() {
  for (mysql::SqlConnection::Row& row : sql_.Query(kVariablesQuery))
    variables_[row.at(0)] = row.at(1);
  facts_.version_text = Variable("version");
  facts_.version = binlog::ParseServerVersion(facts_.version_text);
  facts_.uuid =
      facts_.mariadb() ? mysql::MariaDbIdentity(Variable("server_id")) : Variable("server_uuid");
  facts_.server_id = static_cast<uint32_t>(Number(Variable("server_id")));
  facts_.charset = Variable("character_set_server");
  facts_.fold_names = Variable("lower_case_table_names") != "0";
  facts_.log_bin = Variable("log_bin") == "ON";
  facts_.binlog_format = Variable("binlog_format");
  facts_.row_image = Variable("binlog_row_image");
  facts_.gtid_mode = facts_.mariadb() || Variable("gtid_mode") == "ON";
  if (Variable("log_slave_updates") == "ON" || Variable("log_replica_updates") == "ON") return;
  if (facts_.mariadb()) {
    unlogged_ = AllUpTo(MariaDbGtids("@@gtid_slave_pos"));
    facts_.drops_replicated_changes =
        !unlogged_.IsSubsetOf(AllUpTo(MariaDbGtids("@@gtid_binlog_state"))) ||
        !sql_.Query("SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_running' AND Value > 0")
             .empty();
  } else {
    facts_.drops_replicated_changes = !ReplicaStatus().empty();
  }
}

void Source::Refresh() {
  CheckSettings(facts_, settings_);
  facts_.files.clear();
  for (const mysql::SqlConnection::Row& row : sql_.Query("SHOW BINARY LOGS")) {
    facts_.files.push_back({row.at(0), Number(row.at(1))});
  }
  if (facts_.files.empty()) Fail(ErrorKind::kUnavailable, "the source lists no binlog file");
  if (facts_.mariadb()) {
    facts_.binlog_state = MariaDbGtids("@@gtid_binlog_state");
    facts_.executed = AllUpTo(facts_.binlog_state);
    facts_.purged =
        AllUpTo(MariaDbGtids(GtidsAt(facts_.files.front().name, binlog::kFirstEventOffset)));
    facts_.purged.Add(unlogged_);
  } else {
    const auto sets = sql_.Query("SELECT @@GLOBAL.gtid_executed, @@GLOBAL.gtid_purged").at(0);
    facts_.executed = GtidSet::Parse(sets.at(0));
    facts_.purged = GtidSet::Parse(sets.at(1));
  }
}

std::vector<Gtid> Source::MariaDbGtids(const std::string& expression) {
  return ParseMariaDbGtids(sql_.Value(expression));
}

std::vector<mysql::SqlConnection::Row> Source::ReplicaStatus() {
  return sql_.Query(facts_.version >= 80022 ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS");
}

std::vector<mysql::SqlConnection::Row> Source::Replicas() {
  return sql_.Query(facts_.version >= 80022 ? "SHOW REPLICAS" : "SHOW SLAVE HOSTS");
}

mysql::SqlConnection::Row Source::BinlogStatus() {
  CheckSettings(facts_, settings_);
  const auto status =
      sql_.Query(facts_.IsMySqlSince(80200) ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
  if (status.empty()) Fail(ErrorKind::kUnavailable, "the source has closed its binlog");
  return status[0];
}

Position Source::Present() {
  // The GTIDs are read first, so that the offset is never behind them.
  std::optional<GtidSet> gtids;
  if (facts_.mariadb()) gtids = GtidSet::After(MariaDbGtids("@@gtid_binlog_state"));
  const mysql::SqlConnection::Row status = BinlogStatus();
  if (facts_.gtid_mode && !facts_.mariadb()) gtids = GtidSet::Parse(status.at(4));
  return {.gtids = std::move(gtids),
          .server_uuid = facts_.uuid,
          .file = status.at(0),
          .offset = Number(status.at(1)),
          .timestamp = static_cast<uint32_t>(Number(sql_.Value("UNIX_TIMESTAMP()"))),
          .server_id = facts_.server_id};
}

uint32_t Source::CreationTime(const std::string& file) { return TakeLink()->CreationTime(file); }

void Source::Check(const Cursor& from) {
  Refresh();
  CheckCursor(facts_, from);
  const Position& position = from.position;
  if (position.server_uuid != facts_.uuid || position.file.empty()) return;
  const bool by_gtid = facts_.DumpsByGtid(position);
  const bool listed = std::ranges::count(facts_.files, position.file, &BinlogFile::name) > 0;
  if (listed && position.file_created != 0 && (!by_gtid || facts_.MayReuseGtids(position))) {
    CheckNotReset(position, CreationTime(position.file));
  }
  if (by_gtid && !facts_.mariadb()) RefuseAnonymousTransactions(position);
}

// A dump by GTID would silently pass over the files that were written while gtid_mode was off.
void Source::RefuseAnonymousTransactions(const Position& position) {
  for (const BinlogFile& file : facts_.files) {
    if (!ComesBefore(facts_.files, position, {.file = file.name, .offset = file.size})) continue;
    const std::string opening =
        FirstGtidEvent(file, file.name == position.file ? position.offset : 0);
    if (opening.starts_with("Gtid")) return;
    if (opening.empty()) continue;
    Fail(ErrorKind::kRefused,
         "{} has transactions without GTIDs, which MySQL does not send while gtid_mode is ON; "
         "set it to ON_PERMISSIVE until they have been read",
         file.name);
  }
}

// Returns the type of the event that opens the first transaction from `offset` on, or "". It asks
// for one event at a time, since the server fails on an event larger than max_allowed_packet.
std::string Source::FirstGtidEvent(const BinlogFile& file, uint64_t offset) {
  constexpr int kEventsAtTheTop = 3;  // Format_desc, Previous_gtids, and the wanted one.
  for (int count = 0; count < kEventsAtTheTop && offset < file.size; ++count) {
    const auto events = sql_.Query(
        fmt::format("SHOW BINLOG EVENTS IN {} FROM {} LIMIT 1", QuoteText(file.name), offset));
    if (events.empty()) break;
    const mysql::SqlConnection::Row& event = events.front();
    if (event.at(2).find("Gtid") != std::string::npos) return event.at(2);
    // An event's end offset wraps at 4 GiB, but its start offset does not.
    offset = Number(event.at(1));
    offset += static_cast<uint32_t>(Number(event.at(4)) - offset);
  }
  return "";
}

Dump Source::StartDump(const Cursor& from, const DumpIdentity* identity) {
  Check(from);
  Dump dump{TakeLink(), from.position, {facts_.DumpsByGtid(from.position), facts_.gtid_mode}};
  // A dump by file succeeds only if its file still exists, so all purged GTIDs lie before it.
  if (!dump.mode.by_gtid && !facts_.mariadb()) dump.mode.purged = facts_.purged;
  if (dump.from.server_uuid != facts_.uuid) {
    dump.from.server_uuid = facts_.uuid;
    dump.from.file.clear();
    dump.from.offset = 0;
    dump.from.file_created = 0;
  }
  // MariaDB can log a GTID twice, as when its own binlog is replayed into it, and a dump by GTID
  // would start at the first. So dump by file and offset if they match the GTID position exactly.
  const Position& place = dump.from;
  if (facts_.mariadb() && dump.mode.by_gtid && !place.file.empty() && !place.gtids->empty()) {
    dump.mode.by_gtid = AllUpTo(MariaDbGtids(GtidsAt(place.file, place.offset))) != *place.gtids;
  }
  dump.link->StartDump(dump.from, dump.mode.by_gtid, identity);
  if (facts_.mariadb()) {
    dump.link->OnCutEvent([settings = settings_, stop = stop_, from = dump.from,
                           by_gtid = dump.mode.by_gtid,
                           own = identity != nullptr ? std::optional(*identity)
                                                     : std::nullopt](std::string_view message) {
      return Source(settings, stop).DumpAfterCutFile(message, from, by_gtid, own ? &*own : nullptr);
    });
  }
  return dump;
}

// Resumes in the file after one that a crash has truncated. GroupReader checks at the top of that
// file that no committed transaction was left out.
std::unique_ptr<ReplicationLink> Source::DumpAfterCutFile(std::string_view message, Position from,
                                                          bool by_gtid,
                                                          const DumpIdentity* identity) {
  if (facts_.uuid != from.server_uuid) return nullptr;
  Refresh();
  const auto cut = std::ranges::find_if(facts_.files, [message](const BinlogFile& file) {
    return message.find("read from '" + file.name + "'") != std::string_view::npos;
  });
  if (facts_.files.end() - cut < 2) return nullptr;
  from.file = cut[1].name;
  from.offset = binlog::kFirstEventOffset;
  if (by_gtid) from.gtids->Add(AllUpTo(MariaDbGtids(GtidsAt(from.file, from.offset))));
  std::unique_ptr<ReplicationLink> link = TakeLink();
  link->StartDump(from, by_gtid, identity);
  return link;
}

void Source::DropSpareLink() {
  if (const std::unique_ptr<ReplicationLink> link = std::move(spare_link_)) link->Quit();
}

std::unique_ptr<ReplicationLink> Source::TakeLink() {
  std::unique_ptr<ReplicationLink> link = std::move(spare_link_);
  if (!link) link = std::make_unique<ReplicationLink>(settings_, stop_);
  if (link->server_uuid() != facts_.uuid) {
    Fail(ErrorKind::kUnavailable, "two servers answer at {}:{}: {} and {}", settings_.host,
         settings_.port, facts_.uuid, link->server_uuid());
  }
  return link;
}

}  // namespace millrace::source
