#include "server/destination/upstream.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include "base/event_log.h"
#include "base/threads.h"
#include "server/destination/checked_settings.h"
#include "server/destination/history_maintenance.h"
#include "server/destination/takeover.h"
#include "server/history/canal_export.h"
#include "server/history/key_cipher.h"
#include "server/history/rule_check.h"
#include "server/history/start.h"
#include "server/history/stored_row.h"
#include "server/source/live_schema.h"
#include "server/source/locate.h"
#include "tsdb/canal_tables.h"

namespace millrace::destination {
namespace {

class MysqlUpstream : public Upstream {
 public:
  explicit MysqlUpstream(const config::DestinationSettings& settings) : settings_(settings) {
    options_.on_ddl = std::bind_front(&MysqlUpstream::LogDdl, this);
  }

  void Open(Record& record, bool is_missing) override {
    options_.zone = rows::TimeZone::Named(record.time_zone);
    schemas_.emplace(settings_.history, settings_.name, InstallationOf(record), stop_.get_token());
    if (is_missing) RequireFirstRun(*schemas_);
    // The first release stored the keys of snapshots unencrypted.
    for (auto& [id, consumer] : record.consumers) {
      if (consumer.cursor &&
          history::HasReadableValues(consumer.snapshot, consumer.cursor->snapshot)) {
        history::KeyCipher(schemas_->store(), schemas_->destination())
            .Encrypt(consumer.snapshot, consumer.cursor->snapshot);
      }
    }
  }

  void WatchSource(failover::SourceWatch::Host& host) override {
    if (!watch_) watch_.emplace(settings_, *schemas_, host, stop_.get_token());
  }

  Identity Identify() override {
    constexpr size_t kIdDigits = 8;
    const std::string history_id = schemas_->store().Id();
    const std::string key = schemas_->destination();
    const std::string& name = settings_.name;
    const std::string id = key == name ? history_id : key.substr(name.size() + 1);
    return {history_id, name + "-" + id.substr(0, kIdDigits)};
  }

  Cursor LocateFirstStart(const config::MysqlSettings& server, const Record& record) override {
    source::Source source(server, stop_.get_token());
    // If Canal has left a cursor, the configured position is one that was used long ago.
    const std::optional<Position> past =
        record.LiveCursors().empty() ? source::LocateStart(source, settings_.start) : std::nullopt;
    if (past) schemas_->Inherit(source);
    Cursor start = past ? history::StartAt(source, *schemas_, *past)
                        : history::StartAtPresent(source, *schemas_);
    ::malloc_trim(0);  // Reading all definitions leaves much free memory in this thread's arena.
    return start;
  }

  void CheckRules(const config::MysqlSettings& source, const Record& record) override {
    history::CheckRulesAtStart(source, stop_.get_token(), *schemas_, record.NewestCursor(),
                               options_);
  }

  void MaintainHistory(Executor& executor, Flush flush) override {
    maintenance_.Start(*schemas_, executor, std::move(flush));
  }

  Cursor LocatePresent(const config::MysqlSettings& server, const Record& record) override {
    source::Source source(server, stop_.get_token());
    Cursor present = history::StartAtPresent(source, *schemas_);
    history::FollowMasks(source, record.NewestCursor(), present.position, *options_.masks);
    return present;
  }

  std::vector<tsdb::TableName> ListTables(const config::MysqlSettings& server) override {
    source::Source source(server, stop_.get_token());
    return source::ListTables(source);
  }

  coordinator::StoredRow Seal(const BadRow& row) override {
    history::KeyCipher cipher(schemas_->store(), schemas_->destination());
    return history::ToStoredRow(row, cipher);
  }

  std::unique_ptr<stream::Consumer::Reader> StartReader(const config::MysqlSettings& source,
                                                        int16_t /*client_id*/,
                                                        const coordinator::ConsumerRecord& record,
                                                        stream::Consumer& consumer,
                                                        const stream::StreamSetup& setup) override {
    stream::ReaderSettings reading{source, options_, settings_.failover.rewind};
    reading.options.subscription = record.filter;
    reading.options.tables.subscription = filter::TablePatterns(record.filter);
    reading.options.copy = record.copy;
    if (record.exact) reading.options.MakeExact();
    return std::make_unique<stream::Stream>(settings_, std::move(reading), *schemas_, consumer,
                                            setup);
  }

  const binlog::DecodeOptions& options() const override { return options_; }
  std::optional<size_t> drifted_tables() const override { return maintenance_.drifted_tables(); }
  void RequestStop() override { stop_.request_stop(); }
  void Join() override { watch_.reset(); }

  // Canal may be started next, and its own history has missed all DDL since it last ran.
  void ExportToCanal(const Record& record) override try {
    if (!settings_.history.shared) return;
    std::stop_source deadline;
    const std::jthread timer = StartThread([&](const std::stop_token& done) {
      if (SleepFor(done, kLongestExport)) deadline.request_stop();
    });
    const history::SchemaHistory schemas(settings_.history, settings_.name, InstallationOf(record),
                                         deadline.get_token());
    if (tsdb::CanalTables(*schemas.shared_database(), settings_.name).snapshots().empty()) return;
    history::ExportToCanal(schemas, record.LiveCursors());
  } catch (const std::exception& failure) {
    spdlog::warn(
        "[{}] cannot update Canal's meta_snapshot: {}; before Canal runs again, use `millrace "
        "schema export-canal`",
        settings_.name, failure.what());
  }

 private:
  static constexpr std::chrono::milliseconds kLongestExport{1500};

  void LogDdl(const tsdb::Statement& statement, const tsdb::Origin& origin) const {
    const std::vector<tsdb::TableName> tables = tsdb::Summarize(statement).tables;
    const auto is_allowed = [this](const tsdb::TableName& name) {
      return options_.tables.Allows(name.database, name.table);
    };
    if (!tables.empty() && std::ranges::none_of(tables, is_allowed)) return;
    EventLog::OfProcess().Add(
        {settings_.name, "ddl", statement.sql, origin.after.timestamp, origin.identity});
  }

  const config::DestinationSettings& settings_;
  binlog::DecodeOptions options_ = OptionsOf(settings_);
  std::stop_source stop_;
  std::optional<history::SchemaHistory> schemas_;
  HistoryMaintenance maintenance_{settings_, options_.tables, stop_.get_token()};
  std::optional<failover::SourceWatch> watch_;
};

}  // namespace

std::unique_ptr<Upstream> MakeUpstream(const config::DestinationSettings& settings) {
  return std::make_unique<MysqlUpstream>(settings);
}

}  // namespace millrace::destination
