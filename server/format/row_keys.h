#pragma once

#include "proto/bad_row.h"
#include "server/rows/row_reader.h"

namespace millrace::format {

// Returns the table and the keys of the row with this index among those that `event` was started
// on. The key is the table's primary one, or else has the columns `unique_key`. There are no packed
// keys if a part is masked, left out, or cannot be told from the delivered text.
BadRow IdentifyRow(const rows::RowReader& event, size_t index,
                   const std::function<std::vector<std::string>()>& unique_key);

}  // namespace millrace::format
