#include "server/destination/active_source.h"

namespace millrace::destination {

// Absent consumers are left out, so that one abandoned long ago cannot keep the others from a
// standby.
std::vector<Cursor> ActiveSource::CursorsToServe() {
  std::vector<Cursor> cursors;
  for (const auto& [id, consumer] : consumers_.All()) {
    if (consumer->activity.active()) cursors.push_back(consumer->buffer.cursor());
  }
  if (const auto newest = ledger_.stored()->NewestCursor(); newest && cursors.empty())
    cursors.push_back(*newest);
  return cursors;
}

// Every consumer restarts, since its buffer may hold transactions that only the old source has.
void ActiveSource::SwitchSource(const config::MysqlSettings& source) {
  control_.Run([&] {
    const CursorLedger::Record record = ledger_.Save([&](CursorLedger::Record& next) {
      next.standby = &source == &settings_.source ? std::nullopt : std::optional(source.address());
    });
    current_ = &source;
    for (const auto& [id, consumer] : consumers_.All())
      consumers_.Start(id, record.consumers.at(id), consumer->activity.active());
  });
}

void ActiveSource::OnFindings(failover::SourceWatch::Findings findings) {
  health_.Update([&](Health::Facts& facts) { facts.findings = findings; });
  if (!findings.block.empty()) delivery_.WakeWaitingGets();
}

}  // namespace millrace::destination
