#pragma once

#include <string>

namespace millrace::filter {

// FilterSettings holds a destination's filters and masks as they are configured, not yet compiled.
struct FilterSettings {
  std::string tables = R"(.*\..*)";
  std::string black_tables;
  std::string columns;
  std::string black_columns;
  std::string masks;
  std::string mask_secret;
  bool drop_query_dml = false;
  bool drop_query_ddl = false;
  bool drop_query_dcl = false;
  bool drop_inserts = false;  // filter.rows sets all three.
  bool drop_updates = false;
  bool drop_deletes = false;
  bool drop_transaction_markers = false;
  std::string future_tables;  // The tables that masks may name before they exist.
  // The two table lists with their single backslashes kept (see as_typed.h); empty if none has any.
  std::string tables_as_typed;
  std::string black_tables_as_typed;
};

}  // namespace millrace::filter
