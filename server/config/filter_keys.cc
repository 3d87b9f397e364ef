#include "server/config/filter_keys.h"

namespace millrace::config {

FilterSettings ReadFilter(ValueReader& reader) {
  const std::string prefix = "canal.instance.filter.";
  const bool drop_rows = reader.Flag(prefix + "rows");
  return {.tables = reader.Read(prefix + "regex").text,
          .black_tables = reader.Read(prefix + "black.regex").text,
          .columns = reader.Read(prefix + "field").text,
          .black_columns = reader.Read(prefix + "black.field").text,
          .masks = reader.Read("millrace.instance.mask").text,
          .mask_secret = reader.Read("millrace.instance.mask.secret").text,
          .drop_query_dml = reader.Flag(prefix + "query.dml"),
          .drop_query_ddl = reader.Flag(prefix + "query.ddl"),
          .drop_query_dcl = reader.Flag(prefix + "query.dcl"),
          .drop_inserts = reader.Flag(prefix + "dml.insert") || drop_rows,
          .drop_updates = reader.Flag(prefix + "dml.update") || drop_rows,
          .drop_deletes = reader.Flag(prefix + "dml.delete") || drop_rows,
          .drop_transaction_markers = reader.Flag(prefix + "transaction.entry")};
}

}  // namespace millrace::config
