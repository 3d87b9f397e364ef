#include "server/history/drift.h"

#include "server/binlog/table_difference.h"
#include "server/source/scan.h"

namespace millrace::history {

Drift FindDrift(source::Source& source, source::Checkpoint& model,
                const filter::TableFilter& tables) {
  const source::Checkpoint live = source::CapturePresent(source);
  for (const source::LoggedDdl& ddl : source::ReadDdl(source, model.position, live.position)) {
    model.schema.Apply(ddl.statement);
  }
  model.position = live.position;

  Drift drift;
  for (const auto& table : live.schema.Tables()) {
    const tsdb::TableName& name = table->name;
    if (!tables.Allows(name.database, name.table)) continue;
    const auto ours = model.schema.Find(name);
    if (!ours) {
      drift.unknown[name] = "the model has not seen it";
    } else if (!ours->known() || !table->known()) {
      drift.unknown[name] = (ours->known() ? table : ours)->unknown_reason;
    } else if (const auto difference = binlog::FindDifference(*ours, *table)) {
      drift.differing[name] = *difference;
    } else {
      ++drift.agreeing;
    }
  }
  for (const auto& table : model.schema.Tables()) {
    const tsdb::TableName& name = table->name;
    if (table->known() && !live.schema.Find(name) && tables.Allows(name.database, name.table)) {
      drift.differing[name] = "the source does not show it";
    }
  }
  return drift;
}

}  // namespace millrace::history
