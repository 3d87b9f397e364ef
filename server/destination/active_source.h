#pragma once

#include "base/executor.h"
#include "server/destination/cursor_ledger.h"
#include "server/destination/delivery.h"

namespace millrace::destination {

// ActiveSource knows which server a destination reads from, the master or a standby, and carries
// out the switches that the SourceWatch decides on. The Destination owns it. Any thread but the
// control executor's may switch; that waits for the cursor store, and changes nothing if it throws.
class ActiveSource : public failover::SourceWatch::Host {
 public:
  // All references must outlive it.
  ActiveSource(const config::DestinationSettings& settings, Executor& control, CursorLedger& ledger,
               ConsumerSet& consumers, Health& health, Delivery& delivery)
      : settings_(settings),
        control_(control),
        ledger_(ledger),
        consumers_(consumers),
        health_(health),
        delivery_(delivery) {}

  const config::MysqlSettings& get() const { return *current_; }
  // Goes on with the server that the last run has left in the record.
  void Resume(const CursorLedger::Record& record) {
    current_ = &settings_.SourceAt(record.standby);
  }

  const config::MysqlSettings& CurrentSource() override { return get(); }
  GtidSet WaivedGtids() override { return ledger_.stored()->accepted; }
  std::vector<Cursor> CursorsToServe() override;
  void SwitchSource(const config::MysqlSettings& source) override;
  void OnFindings(failover::SourceWatch::Findings findings) override;

 private:
  const config::DestinationSettings& settings_;
  Executor& control_;
  CursorLedger& ledger_;
  ConsumerSet& consumers_;
  Health& health_;
  Delivery& delivery_;
  std::atomic<const config::MysqlSettings*> current_ = &settings_.source;
};

}  // namespace millrace::destination
