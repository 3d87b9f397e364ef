#pragma once

#include <list>
#include <optional>
#include <string>

#include "server/binlog/boundary.h"
#include "server/binlog/collector.h"

namespace millrace::binlog {

// Turns the events of one dump into committed changes and the boundaries between them.
class Decoder : private GroupVisitor {
 public:
  // `history` stands at the cursor's version. All references must outlive the decoder.
  Decoder(const Cursor& from, const ReadMode& mode, tsdb::History& history,
          const DecodeOptions& options, ChangeSink& sink, Lookups& lookups);

  // After an Error, go on with a new decoder at reached().
  Event Feed(std::string_view bytes) {
    const Event event = reader_.Feed(bytes);
    catalog_.Pass(event);
    return event;
  }
  void StartFile(const std::string& name) { reader_.StartFile(name); }

  // What all later boundaries say of a snapshot.
  void SetLoad(const SnapshotProgress& progress);
  // Between transactions: reaches a boundary where it stands, after any changes that `write` makes.
  void Interject(const std::function<void(const Boundary& after)>& write);

  // Null unless the options are exact and the lookups have a source.
  const DdlContext* ddl_context() const { return ddl_context_.get(); }
  const tsdb::Schema& schema() const { return history_.schema(); }
  const Boundary& reached() const { return reached_; }  // The last that the sink was given.
  const Position& position() const { return reader_.position(); }  // The last that was read.
  uint32_t server_version() const { return reader_.server_version(); }
  bool in_transaction() const { return reader_.in_group(); }
  // It is reading again what was acknowledged, to rebuild open XA transactions.
  bool replaying() const { return acknowledged_.has_value(); }
  // The sink has a part of the transaction behind reached().
  bool delivering() const { return delivering_; }

 private:
  struct Prepared {
    std::string xa_id;
    Cursor before;
    HeldTransaction held;
    uint32_t thread_id;
    EventPlace begin;
  };

  void OnStart(const GroupReader& reader) override;
  void OnStatement(const Event& event, const QueryEvent& query) override {
    collector_.OnStatement(event, query);
  }
  void OnSavepoint(const std::string& name) override { collector_.OnSavepoint(name); }
  void OnRollbackTo(const std::string& name) override { collector_.OnRollbackTo(name); }
  void OnEvent(const Event& event) override { collector_.OnEvent(event); }
  void OnEnd() override;
  void OnMove() override;

  void Park();
  std::optional<Prepared> TakePrepared();
  Prepared FindEarlierPrepare();
  void Deliver(HeldTransaction& changes, const Boundary& after, const Prepared* prepared);
  Boundary ReadBoundary() const;
  Boundary HeldBackBoundary();

  tsdb::History& history_;
  const DecodeOptions& options_;
  ChangeSink& sink_;
  Lookups& lookups_;
  std::unique_ptr<DdlContext> ddl_context_;
  TableCatalog catalog_;
  Collector collector_;
  GroupReader reader_;
  rows::RowReader rows_;

  Boundary read_;  // Where the reader is.
  std::string read_version_;
  Boundary reached_;
  std::optional<Position> acknowledged_;  // Set until the reader has caught up with it.
  bool delivering_ = false;
  std::optional<SnapshotProgress> load_;
  std::list<Prepared> prepared_;  // Oldest first.
};

}  // namespace millrace::binlog
