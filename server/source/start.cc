#include "server/source/start.h"

#include "server/source/live_schema.h"
#include "tsdb/history.h"

namespace millrace::source {

Cursor EstablishCursor(Source& source, const std::optional<Position>& boundary,
                       tsdb::HistoryStore& store, const std::string& destination) {
  Checkpoint first = boundary ? CaptureAt(source, *boundary) : CapturePresent(source);
  Position& position = first.position;
  if (!position.file.empty() && position.file_created == 0) {
    position.file_created = source.CreationTime(position.file);
  }
  const tsdb::Origin origin{position.gtids ? position.gtids->ToString()
                                           : position.server_uuid + "/" + position.ToString(),
                            position};
  return {position,
          tsdb::History::Begin(store, destination, std::move(first.schema), origin).version()};
}

}  // namespace millrace::source
