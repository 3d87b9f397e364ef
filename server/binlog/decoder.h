#pragma once

#include <list>
#include <optional>
#include <string>

#include "server/binlog/boundary.h"
#include "server/binlog/collector.h"

namespace millrace::binlog {

// Decoder turns the events of one dump into committed changes and the boundaries between them. A
// consumer's reader or a command owns it, and calls it from one thread. It throws an Error that
// names the binlog position, and is then of no further use.
//
// Events go through GroupReader, which finds transactions, to Collector, which filters and holds
// them. At the commit, rows::RowReader decodes them for the ChangeSink.
class Decoder : private GroupVisitor {
 public:
  // `history` must be at the cursor's schema version. All references must outlive the decoder.
  Decoder(const Cursor& from, const ReadMode& mode, tsdb::History& history,
          const DecodeOptions& options, ChangeSink& sink, Lookups& lookups);

  // Takes one whole event. After an Error, go on with a new decoder at reached().
  Event Feed(std::string_view bytes) {
    const Event event = reader_.Feed(bytes);
    catalog_.Pass(event);
    return event;
  }
  void StartFile(const std::string& name) { reader_.StartFile(name); }

  // Sets the snapshot progress that all later boundaries carry.
  void SetLoad(const SnapshotProgress& progress);
  // Lets `write` give the sink changes that are not from the binlog, and then gives the sink a
  // boundary at the current position. Call it only between transactions.
  void Interject(const std::function<void(const Boundary& after)>& write);

  // Null unless the options are exact and the lookups have a source.
  const DdlContext* ddl_context() const { return ddl_context_.get(); }
  const tsdb::Schema& schema() const { return history_.schema(); }
  const Boundary& reached() const { return reached_; }  // The last that the sink was given.
  const Position& position() const { return reader_.position(); }  // The last that was read.
  uint32_t server_version() const { return reader_.server_version(); }
  bool in_transaction() const { return reader_.in_group(); }
  // Whether it is reading acknowledged transactions again, to rebuild open XA transactions.
  bool replaying() const { return acknowledged_.has_value(); }
  // Whether the sink has received a part of the transaction that follows reached().
  bool delivering() const { return delivering_; }

 private:
  // An XA transaction that is prepared, and waits for its commit or rollback.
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
