#pragma once

#include "server/rows/row_reader.h"

// These functions handle row images, whether they come from the binlog or from a SELECT.
namespace millrace::snapshot {

// Returns a "kept image": a row image in the form that RowReader::StartKept reads.
inline std::string KeptImage(std::span<const rows::Cell> image) {
  std::string kept;
  rows::RowReader::AppendImage(kept, image);
  return kept;
}

// Decodes one selected row. The cells are valid until `reader` is used again.
inline std::span<const rows::Cell> SelectedImage(rows::RowReader& reader,
                                                 const rows::RowLayout& layout,
                                                 std::string_view row) {
  reader.StartSelected(layout, row);
  reader.Next();
  return reader.after();
}

// Returns how many cells a full row image has.
inline size_t WidthOf(const rows::RowLayout& layout) {
  size_t count = 0;
  for (size_t column = 0; column < layout.columns().size(); ++column)
    count += layout.Wants(column) ? 1 : 0;
  return count;
}

}  // namespace millrace::snapshot
