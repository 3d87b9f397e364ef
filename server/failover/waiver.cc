#include "server/failover/waiver.h"

#include "base/error.h"

namespace millrace::failover {

Cursor Waive(Cursor cursor, const source::ServerFacts& server, const GtidSet& waived) {
  if (server.mariadb() || !server.DumpsByGtid(cursor.position)) {
    Fail(ErrorKind::kRefused,
         "only a cursor with MySQL's GTIDs can do without single transactions; use `millrace "
         "cursor set`");
  }
  const GtidSet lacking = waived.Minus(server.executed);
  const GtidSet purged = waived.Minus(waived.Minus(server.purged));
  const auto apply = [&](Position& position) {
    if (!position.gtids) return;
    GtidSet gtids = position.gtids->Minus(lacking);
    if (position.gtids->Minus(gtids).ToString().find(server.uuid) != std::string::npos) {
      Fail(ErrorKind::kRefused,
           "the source has lost transactions of its own, and may have given their numbers to "
           "others since; choose a position on it with `millrace cursor set`");
    }
    gtids.Add(purged);
    if (gtids == position.gtids) return;
    position = {.gtids = gtids, .timestamp = position.timestamp, .server_id = position.server_id};
  };
  apply(cursor.position);
  if (cursor.acknowledged) apply(*cursor.acknowledged);
  if (cursor.delivered) cursor.delivered = cursor.delivered->Minus(lacking);
  return cursor;
}

}  // namespace millrace::failover
