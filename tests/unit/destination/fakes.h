#pragma once

#include "server/destination/destination.h"
#include "server/stream/block_writer.h"

namespace millrace::destination {

using Record = coordinator::DestinationRecord;

// The fake source's transactions are numbered, and each ends at the offset of its number.
inline Cursor After(uint64_t transaction) {
  return {.position = {.server_uuid = "u", .file = "b.000001", .offset = transaction},
          .schema_version = "v"};
}

// What the fake store, source and schema history hold. Tests change it to inject faults.
struct World {
  struct Reading {
    stream::Consumer* consumer;
    uint16_t source_port;
    std::string filter;
  };

  std::optional<Record> record;
  int writes = 0;
  std::optional<Error> store_failure;

  uint64_t present = 10;
  std::vector<tsdb::TableName> tables = {{"shop", "orders"}, {"hr", "pay"}};
  std::optional<Error> source_failure;
  int start_attempts = 0;
  bool lacks_threads = false;
  std::map<int16_t, Reading> readers;  // Those that run.
  coordinator::ConsumerStatus reader_status{coordinator::ConsumerState::kReading};
  failover::SourceWatch::Host* watch = nullptr;
  bool was_missing = false;
  bool has_exported = false;
};

class FakeStore : public coordinator::CursorStore {
 public:
  explicit FakeStore(World& world) : world_(world) {}

  std::optional<Record> Load() override { return world_.record; }
  bool Save(const Record& record) override {
    if (world_.store_failure) throw Error(*world_.store_failure);
    if (world_.record && world_.record->edits != record.edits) return false;
    ++world_.writes;
    world_.record = saved_ = record;
    return true;
  }
  bool IsAsSaved() override { return saved_ == world_.record; }
  void Edit(const std::function<void(Record&)>& change) override {
    ++world_.record.value().edits;
    change(*world_.record);
  }

 private:
  World& world_;
  std::optional<Record> saved_;
};

class FakeReader : public stream::Consumer::Reader {
 public:
  FakeReader(World& world, int16_t id) : world_(world), id_(id) {}

  coordinator::ConsumerStatus Status() const override { return world_.reader_status; }
  void RetryNow() override {}
  void RequestStop() override {
    if (!std::exchange(stopped_, true)) world_.readers.erase(id_);
  }
  bool finished() const override { return stopped_; }

 private:
  World& world_;
  const int16_t id_;
  bool stopped_ = false;
};

class FakeUpstream : public Upstream {
 public:
  using Server = config::MysqlSettings;

  FakeUpstream(World& world, const config::DestinationSettings& settings)
      : world_(world), options_(OptionsOf(settings)) {}

  void Open(Record& /*record*/, bool is_missing) override { world_.was_missing = is_missing; }
  void WatchSource(failover::SourceWatch::Host& host) override { world_.watch = &host; }
  Identity Identify() override {
    ++world_.start_attempts;
    return {"history", "fence"};
  }
  Cursor LocateFirstStart(const Server& source, const Record& record) override {
    return LocatePresent(source, record);
  }
  void CheckRules(const Server& /*source*/, const Record& /*record*/) override { Connect(); }
  void MaintainHistory(Executor& /*executor*/, Flush /*flush*/) override {}
  Cursor LocatePresent(const Server& /*source*/, const Record& /*record*/) override {
    Connect();
    return After(world_.present);
  }
  std::vector<tsdb::TableName> ListTables(const Server& /*source*/) override {
    Connect();
    return world_.tables;
  }
  std::unique_ptr<stream::Consumer::Reader> StartReader(
      const Server& source, int16_t client_id, const coordinator::ConsumerRecord& record,
      stream::Consumer& consumer, const stream::StreamSetup& /*setup*/) override {
    if (world_.lacks_threads) Fail(ErrorKind::kUnavailable, "cannot start a thread");
    world_.readers[client_id] = {&consumer, source.port, record.filter};
    return std::make_unique<FakeReader>(world_, client_id);
  }
  coordinator::StoredRow Seal(const BadRow& row) override { return {.marks = row.packed_keys}; }
  const binlog::DecodeOptions& options() const override { return options_; }
  std::optional<size_t> drifted_tables() const override { return std::nullopt; }
  void RequestStop() override {}
  void Join() override {}
  void ExportToCanal(const Record& /*record*/) override { world_.has_exported = true; }

 private:
  void Connect() const {
    if (world_.source_failure) throw Error(*world_.source_failure);
  }

  World& world_;
  const binlog::DecodeOptions options_;
};

}  // namespace millrace::destination
