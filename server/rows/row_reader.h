#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "server/rows/json_diff.h"
#include "server/rows/row_layout.h"
#include "server/rows/text_arena.h"

namespace millrace::rows {

enum class RowOperation : uint8_t { kInsert, kUpdate, kDelete };

// RowsFormat says which variant of a rows event a body is.
struct RowsFormat {
  RowOperation operation;
  bool has_extra_data = true;  // Version 2 events.
  bool partial_json = false;   // A partial update event.
};

// Cell is one value of a row image.
struct Cell {
  std::string_view text;  // Valid UTF-8; empty for NULL.
  uint16_t column;        // Index into RowLayout::columns().
  ValueClass value_class;
  bool updated;  // In an after image: the before image lacks it, or has another value.
};

// RowReader decodes rows events into text, one row at a time. It reuses its buffers, so that it
// allocates nothing in the steady state. A Decoder or a snapshot owns it, and calls it from one
// thread. It throws kCorrupt.
class RowReader {
 public:
  // `body` lies between the event's header and its checksum. It and `layout` are borrowed.
  void Start(const RowLayout& layout, RowsFormat format, std::string_view body);
  // Starts on a snapshot's rows, as inserts. They are in MySQL's text protocol; see selected.h.
  void StartSelected(const RowLayout& layout, std::string_view rows);
  // Starts on inserts or deletes whose images AppendImage has saved.
  void StartKept(const RowLayout& layout, RowOperation operation, std::string_view images);
  // Starts on saved updates that replace those of `event`: each a before image and an after image.
  void StartKeptUpdates(const RowReader& event, std::string_view images);
  // Starts again on the event that other.Start() was given, with another layout.
  void StartLike(const RowReader& other, const RowLayout& layout) {
    Start(layout, other.format_, other.body_);
  }
  // The same for rows of any form. Kept images stay as they were saved, whatever the layout.
  void StartOver(const RowReader& other, const RowLayout& layout);
  static void AppendImage(std::string& images, std::span<const Cell> image);
  // Moves to the next row; false after the last.
  bool Next();

  // The wanted columns that the image holds, in table order. Valid until the next call of Next.
  std::span<const Cell> before() const { return {before_.data(), before_count_}; }
  std::span<const Cell> after() const { return {after_.data(), after_count_}; }

  const RowLayout& layout() const { return *layout_; }
  RowOperation operation() const { return format_.operation; }
  bool is_kept() const { return form_ == Form::kKept; }
  uint64_t table_id() const { return table_id_; }
  // Whether the session had foreign_key_checks off, or the server logs the rows of its cascades.
  bool ignores_foreign_keys() const {
    return (flags_ & (kNoForeignKeyChecks | kLogsCascades)) != 0;
  }

 private:
  static constexpr uint16_t kNoForeignKeyChecks = 1 << 1;
  static constexpr uint16_t kLogsCascades = 1 << 4;

  enum class Form : uint8_t { kLogged, kSelected, kKept };
  enum class Image { kBefore, kInserted, kUpdated };

  // The columns that an event's before images hold, or its after images.
  struct ColumnSet {
    std::string_view bitmap;
    size_t count = 0;
  };

  template <Image kImage>
  void ReadImage();
  void Reset(const RowLayout& layout, RowsFormat format, Form form, std::string_view body);
  void ReadSelected();
  void ReadKept();
  size_t ReadKeptImage(std::span<Cell> image, bool is_after);
  void ApplyMasks(std::span<Cell> image);
  std::string_view ReadPartialBitmap();
  bool DecodeDoubtfulJson(std::string_view bytes, Cell& cell);
  void DecodeJsonDiffs(std::string_view diffs, const Cell* old, Cell& cell);

  const RowLayout* layout_ = nullptr;
  RowsFormat format_{};
  Form form_ = Form::kLogged;
  std::string_view body_;
  uint64_t table_id_ = 0;
  uint16_t flags_ = 0;
  ColumnSet before_columns_;
  ColumnSet after_columns_;
  std::string_view rest_;
  bool has_empty_row_ = false;

  std::vector<Cell> before_;
  std::vector<std::string_view> before_bytes_;  // The stored bytes of each cell of `before_`.
  std::vector<Cell> after_;
  size_t before_count_ = 0;
  size_t after_count_ = 0;
  TextArena texts_;
  JsonPatcher patcher_;
};

}  // namespace millrace::rows
