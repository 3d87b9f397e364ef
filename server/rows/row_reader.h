#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "server/rows/row_layout.h"

namespace millrace::rows {

enum class RowOperation : uint8_t { kInsert, kUpdate, kDelete };

// The variant of a rows event.
struct RowsFormat {
  RowOperation operation;
  bool has_extra_data = true;  // Version 2 events.
  bool partial_json = false;   // A partial update event.
};

// One value of a row image.
struct Cell {
  std::string_view text;  // Valid UTF-8; empty for NULL.
  uint16_t column;        // Index into RowLayout::columns().
  ValueClass value_class;
  bool updated;  // In an after image: the before image lacks it, or has another value.
};

// Decodes rows events, one row at a time. It keeps its buffers from event to event, so that in the
// steady state nothing is allocated. Throws kCorrupt.
class RowReader {
 public:
  // `body` lies between the event's header and its checksum. It and `layout` are borrowed.
  void Start(const RowLayout& layout, RowsFormat format, std::string_view body);
  // Moves to the next row; false after the last.
  bool Next();

  // The wanted columns that the image holds, in table order. Valid until the next call of Next.
  std::span<const Cell> before() const;
  std::span<const Cell> after() const;

  const RowLayout& layout() const;
  RowOperation operation() const;
  uint64_t table_id() const;
};

}  // namespace millrace::rows
