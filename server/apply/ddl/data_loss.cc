#include "server/apply/ddl/data_loss.h"

#include <algorithm>
#include <limits>
#include <set>

#include "base/error.h"
#include "server/apply/ddl/ddl_tokens.h"
#include "tsdb/charset.h"
#include "tsdb/column_parser.h"
#include "tsdb/sql_mode.h"

namespace millrace::apply {
namespace loss {
namespace {

using tsdb::Column;
using enum tsdb::ColumnType;

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// The strings or numbers in the brackets of its type.
std::vector<std::string> Arguments(const Column& column) {
  const tsdb::Statement text{.sql = column.type_text,
                             .sql_mode = tsdb::sql_mode::kNoBackslashEscapes};
  std::vector<std::string> arguments;
  for (const Piece& piece : PiecesOf(text)) {
    if (piece.depth == 0 || piece.token.kind == tsdb::TokenKind::kSymbol) continue;
    // A server trims the blanks at the end of a label.
    arguments.push_back(piece.token.text.substr(0, piece.token.text.find_last_not_of(' ') + 1));
  }
  return arguments;
}

struct Digits {
  uint32_t whole = 0;
  uint32_t fraction = 0;

  bool Holds(Digits other) const { return whole >= other.whole && fraction >= other.fraction; }
};

// How many bits the largest value of an integer type has; none for another type.
std::optional<uint32_t> ValueBits(const Column& column) {
  constexpr uint32_t kSizes[] = {8, 16, 24, 32, 64};
  constexpr uint32_t kYearBits = 12;
  if (column.type == kBit) return column.length;
  if (column.type == kYear) return kYearBits;
  if (column.type > kBigInt) return std::nullopt;
  return kSizes[static_cast<size_t>(column.type)] - (column.is_unsigned ? 0 : 1);
}

uint32_t DigitsOfBits(uint32_t bits) {
  return std::to_string(std::numeric_limits<uint64_t>::max() >> (64 - bits)).size();
}

// None for a FLOAT or DOUBLE without (M,D), and for a type that is not numeric.
std::optional<Digits> DigitsOf(const Column& column) {
  if (const std::optional<uint32_t> bits = ValueBits(column)) return Digits{DigitsOfBits(*bits)};
  if (column.type == kDecimal) return Digits{column.length - column.scale, column.scale};
  if (column.type != kFloat && column.type != kDouble) return std::nullopt;
  const std::vector<std::string> sizes = Arguments(column);
  if (sizes.size() != 2) return std::nullopt;
  return Digits{NumberOrZero<uint32_t>(sizes[0]) - NumberOrZero<uint32_t>(sizes[1]),
                NumberOrZero<uint32_t>(sizes[1])};
}

bool IsSigned(const Column& column) { return column.type <= kDouble && !column.is_unsigned; }

bool KeepsNumbers(const Column& from, const Column& to) {
  if (IsSigned(from) && !IsSigned(to)) return false;
  const std::optional<Digits> digits = DigitsOf(from);
  const std::optional<Digits> room = DigitsOf(to);
  const bool has_room = !room || (digits && room->Holds(*digits));
  const std::optional<uint32_t> bits = ValueBits(from);
  if (to.type == kFloat || to.type == kDouble) {
    const uint32_t exact_bits = to.type == kFloat ? std::numeric_limits<float>::digits
                                                  : std::numeric_limits<double>::digits;
    return has_room && (bits ? *bits <= exact_bits : from.type == kFloat || from.type == to.type);
  }
  if (!bits && from.type != kDecimal) return false;
  if (to.type == kDecimal) return has_room;
  if (bits) return *bits <= ValueBits(to);
  return to.type != kBit && digits->fraction == 0 && digits->whole < room->whole;
}

// The most characters in the text of a value; none if it has no exact text of bounded length.
std::optional<uint64_t> LongestText(const Column& column) {
  const auto with_fraction = [&column](uint64_t length) {
    return length + (column.scale > 0 ? column.scale + 1 : 0);
  };
  if (column.type <= kDecimal || column.type == kYear) {
    // ZEROFILL pads an integer to the width that its type gives.
    const std::vector<std::string> width = Arguments(column);
    const bool pads =
        column.type <= kBigInt && column.type_text.ends_with("zerofill") && !width.empty();
    const uint32_t whole =
        std::max(DigitsOf(column)->whole, pads ? NumberOrZero<uint32_t>(width[0]) : 1);
    return with_fraction(whole + (IsSigned(column) ? 1 : 0));
  }
  switch (column.type) {
    case kChar:
    case kVarchar:
      return column.length;
    case kDate:
    case kTime:
      return with_fraction(std::string_view("2000-01-01").size());
    case kDateTime:
    case kTimestamp:
      return with_fraction(std::string_view("2000-01-01 00:00:00").size());
    case kUuid:
      return 36;
    case kInet4:
      return 15;
    case kInet6:
      return 39;
    case kEnum:
    case kSet: {
      uint64_t longest = 0;
      for (const std::string& label : Arguments(column)) {
        const uint64_t length =
            std::ranges::count_if(label, [](char byte) { return (byte & 0xc0) != 0x80; });
        longest = column.type == kEnum ? std::max(longest, length)
                                       : longest + length + (longest > 0 ? 1 : 0);
      }
      return longest;
    }
    default:
      return std::nullopt;
  }
}

bool IsBlob(const Column& column) { return column.type >= kTinyBlob && column.type <= kLongBlob; }

uint64_t BlobBytes(const Column& column) {
  return (uint64_t{0x100} << 8 * (static_cast<int>(column.type) - static_cast<int>(kTinyBlob))) - 1;
}

// The text of a number or a time is in ASCII.
const tsdb::Charset& CharsetOf(const Column& column) {
  const std::string_view implied = column.type == kJson ? "utf8mb4" : "ascii";
  return *tsdb::FindCharset(column.charset.empty() ? implied : std::string_view(column.charset));
}

uint64_t LeastBytes(const tsdb::Charset& charset) {
  if (charset.name == "utf32") return 4;
  return IsOneOf(charset.name, {"ucs2", "utf16", "utf16le"}) ? 2 : 1;
}

bool KeepsBytes(const tsdb::Charset& from, const tsdb::Charset& to) {
  return &from == &to || to.name == "binary" || (from.name == "utf8mb3" && to.name == "utf8mb4") ||
         (from.name == "ascii" && LeastBytes(to) == 1 && to.name != "swe7");
}

bool KeepsCharacters(const tsdb::Charset& from, const tsdb::Charset& to) {
  if (KeepsBytes(from, to)) return true;
  if (from.name == "binary") return false;
  // The sets with up to four bytes to a character are those that have all of Unicode.
  return to.max_bytes == 4 || (IsOneOf(to.name, {"utf8mb3", "ucs2"}) && from.max_bytes < 4);
}

// `to` is CHAR, VARCHAR, or one of the sizes of TEXT, with any character set.
bool KeepsText(const Column& from, const Column& to) {
  const tsdb::Charset& old_set = CharsetOf(from);
  const tsdb::Charset& new_set = CharsetOf(to);
  if (!KeepsCharacters(old_set, new_set)) return false;
  if (from.type == kJson) return to.type == kLongBlob;
  // CHAR drops the blanks at the end of a value, and BINARY pads it with zeros.
  if (to.type == kChar &&
      (from.type == kVarchar || IsBlob(from) || (to.charset == "binary" && &old_set != &new_set)))
    return false;
  const std::optional<uint64_t> characters =
      IsBlob(from) ? BlobBytes(from) / LeastBytes(old_set) : LongestText(from);
  if (!characters) return false;
  if (!IsBlob(to) && to.charset != "binary") return *characters <= to.length;
  const uint64_t old_bytes = IsBlob(from) ? BlobBytes(from) : *characters * old_set.max_bytes;
  const uint64_t bytes = KeepsBytes(old_set, new_set) ? old_bytes : *characters * new_set.max_bytes;
  // No value is larger than a packet of 1 GiB.
  return to.type == kLongBlob || bytes <= (IsBlob(to) ? BlobBytes(to) : to.length);
}

bool KeepsLabels(const Column& from, const Column& to) {
  const std::vector<std::string> labels = Arguments(to);
  const std::set<std::string> kept(labels.begin(), labels.end());
  return from.type == to.type && KeepsCharacters(CharsetOf(from), CharsetOf(to)) &&
         std::ranges::all_of(Arguments(from),
                             [&kept](const std::string& label) { return kept.contains(label); });
}

// The dimensions of a VECTOR. It goes by the type's text, as the model has MariaDB's as VARBINARY.
std::optional<uint32_t> Dimensions(const Column& column) {
  constexpr uint32_t kByDefault = 2048;
  if (!ToLower(column.type_text).starts_with("vector")) return std::nullopt;
  const std::vector<std::string> size = Arguments(column);
  return size.empty() ? kByDefault : NumberOrZero<uint32_t>(size[0]);
}

std::string Shape(const Column& column) {
  const std::string name = ToLower(column.type_text);
  return name == "geomcollection" ? "geometrycollection" : name;
}

bool KeepsValues(const Column& from, const Column& to) {
  if (Dimensions(from) || Dimensions(to))
    return Dimensions(from) && Dimensions(from) <= Dimensions(to);
  if (to.type <= kBit) return KeepsNumbers(from, to);
  if (to.type >= kChar && to.type <= kLongBlob) return KeepsText(from, to);
  switch (to.type) {
    case kDateTime:
      return from.type >= kDate && from.type <= kTimestamp && from.scale <= to.scale;
    case kEnum:
    case kSet:
      return KeepsLabels(from, to);
    case kGeometry:
      return from.type == kGeometry && (Shape(to) == "geometry" || Shape(to) == Shape(from));
    case kInet6:
      return from.type == kInet4 || from.type == kInet6;
    default:
      return from.type == to.type && from.scale <= to.scale;
  }
}

std::string TypeBeside(const Column& column, const Column& other) {
  const bool differs = !column.charset.empty() && column.charset != other.charset;
  return column.type_text + (differs ? " in " + column.charset : "");
}

}  // namespace
}  // namespace loss

tsdb::Column ModelOf(const TargetColumn& column) {
  const tsdb::Statement text{column.quoted + " " + column.definition};
  tsdb::Tokens in(text);
  tsdb::Column model = tsdb::ParseColumn(in).column;
  model.is_generated = column.generated;
  if (!tsdb::HasCharset(model.type)) return model;
  const tsdb::Charset* charset =
      tsdb::FindCharset(column.charset.empty() ? "binary" : column.charset);
  if (charset == nullptr)
    Fail(ErrorKind::kInvalid, "the character set {} is not known", column.charset);
  model.charset = charset->name;
  return model;
}

std::optional<std::string> LossBetween(const tsdb::TableName& table, const tsdb::Column& from,
                                       const tsdb::Column& to) {
  const std::string name = table.ToString() + "." + from.name;
  if (to.is_generated && !from.is_generated)
    return fmt::format("it replaces the values of the column {} with generated ones", name);
  if (loss::KeepsValues(from, to)) return std::nullopt;
  return fmt::format("it can lose values of the column {}, which changes from {} to {}", name,
                     loss::TypeBeside(from, to), loss::TypeBeside(to, from));
}

std::optional<std::string> LossBetween(const tsdb::TableName& table, const TargetColumn& from,
                                       const TargetColumn& to) try {
  if (from.definition == to.definition && from.charset == to.charset &&
      from.generated == to.generated)
    return std::nullopt;
  return LossBetween(table, ModelOf(from), ModelOf(to));
} catch (const Error& error) {
  return fmt::format("the change of the column {}.{} cannot be classified: {}", table.ToString(),
                     from.name, error.what());
}

std::optional<std::string> LossBetween(const TargetTable& from, const TargetTable& to) {
  for (const TargetColumn& column : from.columns) {
    const std::optional<size_t> kept = to.Find(column.name);
    if (!kept) return DropsColumn(from.name, column.name);
    if (std::optional<std::string> reason = LossBetween(from.name, column, to.columns[*kept]))
      return reason;
  }
  return std::nullopt;
}

std::string DropsColumn(const tsdb::TableName& table, const std::string& column) {
  return fmt::format("it drops the column {}.{}", table.ToString(), column);
}

}  // namespace millrace::apply
