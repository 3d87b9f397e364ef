#pragma once

#include "server/output/output.h"

namespace millrace::output {

// A copy goes on from its cursor after a change of its map, so what it has written must already be
// where the new map wants it, or a snapshot must be about to put it there. This asks both servers,
// and throws kRefused if that is not so for one of the tables.
void RequireSoundMapChange(const config::OutputSettings& settings,
                           const config::MysqlSettings& source, const config::MysqlSettings& target,
                           const MapChange& change, const std::vector<tsdb::TableName>& tables);

}  // namespace millrace::output
