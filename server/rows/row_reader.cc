#include "server/rows/row_reader.h"

#include <bit>
#include <utility>

#include "base/byte_reader.h"
#include "server/rows/address_text.h"
#include "server/rows/compressed.h"
#include "server/rows/json_value.h"
#include "server/rows/number_text.h"
#include "server/rows/selected.h"
#include "server/rows/temporal_text.h"

namespace millrace::rows {
namespace {

constexpr uint64_t kPartialJsonOption = 1;

bool HasBit(std::string_view bitmap, size_t bit) {
  return (static_cast<uint8_t>(bitmap[bit / 8]) >> bit % 8 & 1) != 0;
}

// The bits after the first `size` are padding, which MySQL may leave set.
size_t CountBits(std::string_view bitmap, size_t size) {
  size_t count = 0;
  for (size_t bit = 0; bit < size; bit += 8) {
    const uint32_t used = size - bit < 8 ? (1U << (size - bit)) - 1 : 0xFF;
    const uint32_t byte = static_cast<uint8_t>(bitmap[bit / 8]) & used;
    count += byte == 0xFF ? 8 : std::popcount(byte);
  }
  return count;
}

// Reads one to eight bytes, in two loads that may overlap.
[[gnu::always_inline]] inline uint64_t LittleEndian(std::string_view bytes) {
  const auto load = [bytes]<typename Word>(Word low) {
    Word high = 0;
    std::memcpy(&low, bytes.data(), sizeof low);
    std::memcpy(&high, bytes.data() + bytes.size() - sizeof high, sizeof high);
    return low | uint64_t{high} << 8 * (bytes.size() - sizeof high);
  };
  if (bytes.size() >= 4) return load(uint32_t{});
  return bytes.size() >= 2 ? load(uint16_t{}) : load(uint8_t{});
}

uint64_t BigEndian(std::string_view bytes) {
  return __builtin_bswap64(LittleEndian(bytes)) >> (64 - 8 * bytes.size());
}

int64_t SignedLittleEndian(std::string_view bytes) {
  const size_t unused_bits = 64 - 8 * bytes.size();
  return static_cast<int64_t>(LittleEndian(bytes) << unused_bits) >> unused_bits;
}

// MySQL logs BINARY without its trailing zero bytes.
std::string_view DecodePadded(const ValueFormat& format, std::string_view bytes, TextArena& texts) {
  if (bytes.size() >= format.precision) return format.charset->Decode(bytes, texts);
  char* padded = texts.Reserve(format.precision);
  std::memset(padded, 0, format.precision);
  std::ranges::copy(bytes, padded);
  texts.Commit(padded + format.precision);
  return format.charset->Decode(texts.Finish(), texts);
}

// A first byte of zero means that MariaDB stored the value uncompressed.
std::string_view DecodeCompressed(const ValueFormat& format, std::string_view bytes,
                                  TextArena& texts) {
  if (bytes.empty()) return bytes;
  if (bytes[0] == 0) return format.charset->Decode(bytes.substr(1), texts);
  AppendUnpacked(bytes, texts);
  return format.charset->Decode(texts.Finish(), texts);
}

[[gnu::always_inline]] inline void Decode(const ValueFormat& format, std::string_view bytes,
                                          const TimeZone& zone, TextArena& texts, Cell& cell) {
  char* out = texts.Reserve(kMaxScalarText);
  switch (format.encoding) {
    case Encoding::kSigned:
      out = WriteSigned(out, SignedLittleEndian(bytes));
      break;
    case Encoding::kUnsigned:
      if ((bytes.back() & 0x80) != 0) cell.value_class = ValueClass::kWide;
      [[fallthrough]];
    case Encoding::kOrdinal:
      out = WriteUnsigned(out, LittleEndian(bytes));
      break;
    case Encoding::kBit:
      out = WriteUnsigned(out, BigEndian(bytes));
      break;
    case Encoding::kFloat:
      out = WriteFloat(out, std::bit_cast<float>(static_cast<uint32_t>(LittleEndian(bytes))));
      break;
    case Encoding::kDouble:
      out = WriteDouble(out, std::bit_cast<double>(LittleEndian(bytes)));
      break;
    case Encoding::kDecimal:
      out = WriteDecimal(out, bytes, format.precision, format.scale);
      break;
    case Encoding::kYear:
      out = WriteYear(out, LittleEndian(bytes));
      break;
    case Encoding::kDate:
      out = WriteDate(out, LittleEndian(bytes));
      break;
    case Encoding::kTime:
      out = WriteTime(out, BigEndian(bytes), format.scale);
      break;
    case Encoding::kDateTime:
      out = WriteDateTime(out, BigEndian(bytes), format.scale);
      break;
    case Encoding::kTimestamp:
      out = WriteTimestamp(out, BigEndian(bytes), format.scale, zone);
      break;
    case Encoding::kOldTime:
      out = WriteOldTime(out, SignedLittleEndian(bytes));
      break;
    case Encoding::kOldDateTime:
      out = WriteOldDateTime(out, LittleEndian(bytes));
      break;
    case Encoding::kOldTimestamp:
      out = WriteTimestamp(out, LittleEndian(bytes), 0, zone);
      break;
    case Encoding::kHiresTime:
      out = WriteHiresTime(out, BigEndian(bytes), format.scale);
      break;
    case Encoding::kHiresDateTime:
      out = WriteHiresDateTime(out, BigEndian(bytes), format.scale);
      break;
    case Encoding::kHiresTimestamp:
      out = WriteHiresTimestamp(out, BigEndian(bytes), format.scale, zone);
      break;
    case Encoding::kUuid:
      out = WriteUuid(out, bytes);
      break;
    case Encoding::kInet4:
      out = WriteInet4(out, bytes);
      break;
    case Encoding::kInet6:
      out = WriteInet6(out, bytes);
      break;
    case Encoding::kCompressed:
      cell.text = DecodeCompressed(format, bytes, texts);
      return;
    case Encoding::kString:
      cell.text = format.charset->Decode(bytes, texts);
      return;
    case Encoding::kPaddedBinary:
      cell.text = DecodePadded(format, bytes, texts);
      return;
    case Encoding::kJson:
      AppendJson(bytes, texts, format.json_style);
      cell.text = texts.Finish();
      return;
  }
  texts.Commit(out);
  cell.text = texts.Finish();
}

}  // namespace

void RowReader::Reset(const RowLayout& layout, RowsFormat format, Form form,
                      std::string_view body) {
  layout_ = &layout;
  format_ = format;
  form_ = form;
  body_ = rest_ = body;
  table_id_ = flags_ = 0;
  has_empty_row_ = false;
  before_count_ = after_count_ = 0;
  if (const size_t width = layout.formats_.size(); before_.size() < width) {
    before_.resize(width);
    before_bytes_.resize(width);
    after_.resize(width);
  }
}

void RowReader::StartSelected(const RowLayout& layout, std::string_view rows) {
  Reset(layout, {RowOperation::kInsert}, Form::kSelected, rows);
}

void RowReader::StartKept(const RowLayout& layout, RowOperation operation,
                          std::string_view images) {
  Reset(layout, {operation}, Form::kKept, images);
}

void RowReader::StartKeptUpdates(const RowReader& event, std::string_view images) {
  StartKept(event.layout(), RowOperation::kUpdate, images);
  table_id_ = event.table_id_;
  flags_ = event.flags_;
}

void RowReader::StartOver(const RowReader& other, const RowLayout& layout) {
  if (other.form_ == Form::kLogged) return StartLike(other, layout);
  Reset(layout, other.format_, other.form_, other.body_);
}

void RowReader::AppendImage(std::string& images, std::span<const Cell> image) {
  AppendLittleEndian(images, image.size(), 2);
  for (const Cell& cell : image) {
    AppendLittleEndian(images, cell.column, 2);
    AppendLittleEndian(images, static_cast<uint8_t>(cell.value_class), 1);
    AppendLittleEndian(images, cell.text.size(), 4);
    images += cell.text;
  }
}

void RowReader::ReadKept() {
  if (format_.operation != RowOperation::kInsert) before_count_ = ReadKeptImage(before_, false);
  if (format_.operation != RowOperation::kDelete) after_count_ = ReadKeptImage(after_, true);
}

size_t RowReader::ReadKeptImage(std::span<Cell> image, bool is_after) {
  ByteReader in(rest_);
  const size_t count = in.U16();
  for (Cell& cell : image.first(count)) {
    cell = {.column = in.U16(), .value_class = ValueClass{in.U8()}};
    cell.text = in.Bytes(in.U32());
    const auto old = std::ranges::lower_bound(before(), cell.column, {}, &Cell::column);
    cell.updated = is_after && (old == before().end() || old->column != cell.column ||
                                old->value_class != cell.value_class || old->text != cell.text);
  }
  rest_ = in.rest();
  return count;
}

void RowReader::ReadSelected() {
  ByteReader in(rest_);
  for (size_t column = 0; column < layout_->formats_.size(); ++column) {
    const std::optional<std::string_view> value = in.NullableBytes();
    const ValueFormat& format = layout_->formats_[column];
    if (!format.wanted) continue;
    Cell& cell = after_[after_count_++];
    cell = {
        {}, static_cast<uint16_t>(column), value ? ValueClass::kPlain : ValueClass::kNull, true};
    if (value) DecodeSelected(format, *value, layout_->zone_, texts_, cell);
  }
  rest_ = in.rest();
}

void RowReader::Start(const RowLayout& layout, RowsFormat format, std::string_view body) {
  Reset(layout, format, Form::kLogged, body);
  rest_ = {};
  ByteReader in(body);
  table_id_ = in.LittleEndian(6);
  flags_ = in.U16();
  if (format.has_extra_data) {
    const uint16_t size = in.U16();
    if (size < sizeof size) Fail(ErrorKind::kCorrupt, "a rows event's extra data has no length");
    in.Skip(size - sizeof size);
  }
  const uint64_t width = in.Packed();
  if (width != layout.formats_.size()) {
    Fail(ErrorKind::kCorrupt, "a rows event has {} columns and the table map of {} has {}", width,
         layout.name().ToString(), layout.formats_.size());
  }
  const auto read_columns = [&] {
    const std::string_view bitmap = in.Bytes((width + 7) / 8);
    return ColumnSet{bitmap, CountBits(bitmap, width)};
  };
  before_columns_ = format.operation != RowOperation::kInsert ? read_columns() : ColumnSet();
  after_columns_ = format.operation != RowOperation::kDelete ? read_columns() : ColumnSet();

  if (before_columns_.count + after_columns_.count == 0) {
    if (!in.empty()) Fail(ErrorKind::kCorrupt, "a rows event has data but no columns");
    // The minimal image of a row of defaults takes no bytes. MySQL logs one such row to an event.
    has_empty_row_ = format.operation == RowOperation::kInsert;
  }
  rest_ = in.rest();
}

bool RowReader::Next() {
  texts_.Clear();
  before_count_ = after_count_ = 0;
  if (rest_.empty()) return std::exchange(has_empty_row_, false);
  if (form_ == Form::kKept) [[unlikely]] {
    ReadKept();
    return true;  // Saved images are already masked.
  }
  if (form_ == Form::kSelected) {
    ReadSelected();
  } else if (format_.operation == RowOperation::kInsert) {
    ReadImage<Image::kInserted>();
  } else {
    ReadImage<Image::kBefore>();
    if (format_.operation == RowOperation::kUpdate) ReadImage<Image::kUpdated>();
  }
  if (!layout_->masks_.empty()) [[unlikely]] {
    ApplyMasks({before_.data(), before_count_});
    ApplyMasks({after_.data(), after_count_});
  }
  return true;
}

void RowReader::ApplyMasks(std::span<Cell> image) {
  for (Cell& cell : image) {
    const auto found = layout_->masks_.find(cell.column);
    if (found == layout_->masks_.end() || cell.value_class == ValueClass::kNull) continue;
    const bool nulls = found->second.kind == Mask::Kind::kNull;
    if (!nulls) texts_.Append(found->second.Apply(cell.text));
    cell.text = texts_.Finish();
    cell.value_class = nulls ? ValueClass::kNull : ValueClass::kPlain;
  }
}

template <RowReader::Image kImage>
void RowReader::ReadImage() {
  constexpr bool kIsBefore = kImage == Image::kBefore;
  const ColumnSet columns = kIsBefore ? before_columns_ : after_columns_;
  const std::span<const ValueFormat> formats = layout_->formats_;
  const bool has_all = columns.count == formats.size();
  const std::string_view partial = kImage == Image::kUpdated ? ReadPartialBitmap() : "";
  const bool doubts_json =
      kIsBefore && layout_->may_be_mysql_5_7_ && format_.operation == RowOperation::kUpdate;

  ByteReader in(rest_);
  const std::string_view nulls = in.Bytes((columns.count + 7) / 8);
  Cell* const cells = kIsBefore ? before_.data() : after_.data();
  size_t count = 0;
  size_t next_null = 0;
  size_t next_partial = 0;
  size_t old = 0;
  for (size_t column = 0; column < formats.size(); ++column) {
    const ValueFormat& format = formats[column];
    const bool is_json = format.encoding == Encoding::kJson;
    const bool is_partial = !partial.empty() && is_json && HasBit(partial, next_partial++);
    if (!has_all && !HasBit(columns.bitmap, column)) continue;
    const bool is_null = HasBit(nulls, next_null++);
    std::string_view bytes;
    if (!is_null) {
      bytes = in.Bytes(format.size);
      if (format.has_length()) bytes = in.Bytes(LittleEndian(bytes));
    }
    if (!format.wanted) continue;

    Cell& cell = cells[count];
    cell = {.column = static_cast<uint16_t>(column),
            .value_class = is_null ? ValueClass::kNull : ValueClass::kPlain,
            .updated = !kIsBefore};
    const Cell* old_cell = nullptr;
    if constexpr (kIsBefore) {
      before_bytes_[count] = bytes;
    } else if constexpr (kImage == Image::kUpdated) {
      while (old < before_count_ && before_[old].column < column) ++old;
      if (old < before_count_ && before_[old].column == column &&
          (before_[old].value_class == ValueClass::kNull) == is_null) {
        old_cell = &before_[old];
      }
    }

    if (old_cell != nullptr && (is_partial ? bytes.empty() : bytes == before_bytes_[old])) {
      cell = *old_cell;
    } else if (is_partial && !is_null) [[unlikely]] {
      // An empty list of diffs means that the column is unchanged, so it is left out.
      if (bytes.empty()) continue;
      DecodeJsonDiffs(bytes, old_cell, cell);
    } else if (doubts_json && is_json) [[unlikely]] {
      if (!DecodeDoubtfulJson(bytes, cell)) continue;
    } else if (!is_null) {
      Decode(format, bytes, layout_->zone_, texts_, cell);
    }
    if (old_cell != nullptr && cell.updated) cell.updated = cell.text != old_cell->text;
    ++count;
  }
  rest_ = in.rest();
  (kIsBefore ? before_count_ : after_count_) = count;
}

// One bit for each JSON column of the table, set if it comes as diffs; empty if none does.
std::string_view RowReader::ReadPartialBitmap() {
  if (!format_.partial_json) return {};
  ByteReader in(rest_);
  const uint64_t options = in.Packed();
  if (options > kPartialJsonOption) {
    Fail(ErrorKind::kCorrupt, "a partial update has the unknown value options {}", options);
  }
  const std::string_view bitmap = in.Bytes(options == 0 ? 0 : (layout_->json_columns_ + 7) / 8);
  rest_ = in.rest();
  return bitmap;
}

// Before 5.7.22, MySQL overwrote a virtual JSON column in an update's before image with the new
// value, at the old length (its bug 88791). The old value is then not in the binlog.
bool RowReader::DecodeDoubtfulJson(std::string_view bytes, Cell& cell) {
  bool is_sound = true;
  try {
    AppendJson(bytes, texts_, layout_->formats_[cell.column].json_style);
  } catch (const Error&) {
    is_sound = false;
  }
  cell.text = texts_.Finish();
  return is_sound;
}

void RowReader::DecodeJsonDiffs(std::string_view diffs, const Cell* old, Cell& cell) {
  if (old == nullptr && layout_->masks_.contains(cell.column)) {
    // Without the old document, a prefix mask would apply to the diffs, and show other parts of it.
    cell.value_class = ValueClass::kNull;
  } else if (old != nullptr) {
    patcher_.Append(before_bytes_[old - before_.data()], diffs, texts_,
                    layout_->formats_[cell.column].json_style);
  } else {
    AppendJsonExpression(layout_->columns_[cell.column].name, diffs, texts_);
  }
  cell.text = texts_.Finish();
}

}  // namespace millrace::rows
