#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "server/binlog/masks.h"
#include "server/filter/column_filter.h"
#include "server/filter/filter_settings.h"
#include "server/filter/table_filter.h"
#include "server/rows/row_layout.h"
#include "server/rows/time_zone.h"
#include "tsdb/history.h"

namespace millrace::binlog {

// DecodeOptions says what one consumer gets, and in which form.
struct DecodeOptions {
  // Throws kInvalid for a malformed filter.
  explicit DecodeOptions(const filter::FilterSettings& settings)
      : drop(settings),
        tables{filter::TablePatterns(settings.tables),
               filter::TablePatterns(settings.black_tables)},
        columns(settings.columns, settings.black_columns),
        masks(
            std::make_shared<Masks>(settings.masks, settings.mask_secret, settings.future_tables)) {
    tables.SetAsTyped(settings.tables_as_typed, settings.black_tables_as_typed);
  }

  // Builds a table's layout with the column filter and the masks. `make` takes a predicate on
  // column names and returns the layout. Sets `hides` if any column is dropped or masked. Throws
  // kInvalid if a mask rule for this table has never matched a column.
  template <typename Make>
  rows::RowLayout Shape(const tsdb::TableName& name, const tsdb::Table& table, bool& hides,
                        const Make& make) const {
    hides = false;
    rows::RowLayout layout = make([&](std::string_view column) {
      const bool allowed = columns.Allows(name.database, name.table, column);
      hides |= !allowed;
      return allowed;
    });
    masks->Note(name, table.columns);
    masks->RequireMatched(name);
    for (size_t column = 0; column < table.columns.size(); ++column) {
      if (std::optional<rows::Mask> mask = masks->Of(name, table.columns[column].name)) {
        layout.SetMask(column, *std::move(mask));
        hides = true;
      }
    }
    if (copy) layout.KeepStoredUtf8();
    return layout;
  }

  void MakeExact() {
    exact = true;
    zone = rows::TimeZone();  // UTC, since a local time is ambiguous when clocks go back.
    drop.drop_transaction_markers = false;
  }

  filter::FilterSettings drop;
  filter::TableFilter tables;
  std::string subscription;  // The text of tables.subscription.
  filter::ColumnFilter columns;
  std::shared_ptr<Masks> masks;  // Copies of these options share it.
  std::function<void(const tsdb::Statement&, const tsdb::Origin&)> on_ddl;
  // Is set if a broker's routing rules have two readings (see filter/as_typed.h). It throws for a
  // table on which they disagree.
  std::function<void(const std::string& database, const std::string& table)> check_route;
  rows::TimeZone zone;
  bool exact = false;  // See proto/exact.h.
  bool copy = false;   // See Subscription::copy.
  bool statements_as_text = false;
  std::filesystem::path spool_folder;  // For transactions too large for memory.
};

}  // namespace millrace::binlog
