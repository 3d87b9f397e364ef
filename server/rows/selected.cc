#include "server/rows/selected.h"

#include <chrono>
#include <set>

#include "base/error.h"
#include "base/sql_text.h"
#include "base/text.h"
#include "server/rows/number_text.h"
#include "server/rows/temporal_text.h"
#include "server/rows/type_traits.h"

namespace millrace::rows {
namespace {

template <typename Number>
Number ParseSelected(std::string_view text) {
  const std::optional<Number> number = ParseNumber<Number>(text);
  if (!number) Fail(ErrorKind::kCorrupt, "the source gave something else where a number is due");
  return *number;
}

std::string_view WithoutZerofill(std::string_view number) {
  while (number.size() > 1 && number[0] == '0' && number[1] != '.') number.remove_prefix(1);
  return number;
}

constexpr size_t kWholeSeconds = std::string_view("2000-01-01 00:00:00").size();
constexpr int64_t kSecondsOfADay = 86400;

// The seconds since 1970 of a TIMESTAMP's text, taken as UTC; nothing for the zero value.
std::optional<int64_t> SecondsIn(std::string_view text) {
  if (text.size() < kWholeSeconds)
    Fail(ErrorKind::kCorrupt, "the source gave a TIMESTAMP that is cut short");
  const auto part = [text](size_t at, size_t size) {
    return ParseSelected<uint16_t>(text.substr(at, size));
  };
  if (part(0, 4) == 0) return std::nullopt;
  const std::chrono::sys_days day = std::chrono::year(part(0, 4)) / part(5, 2) / part(8, 2);
  return day.time_since_epoch().count() * kSecondsOfADay + part(11, 2) * 3600 + part(14, 2) * 60 +
         part(17, 2);
}

std::string_view InZone(std::string_view utc, const TimeZone& zone, TextArena& texts) {
  const std::optional<int64_t> seconds = SecondsIn(utc);
  if (!seconds) return utc;
  const auto time = static_cast<uint32_t>(*seconds);
  if (zone.OffsetAt(time) == 0) return utc;
  texts.Commit(WriteTimestamp(texts.Reserve(kMaxScalarText), time, 0, zone));
  texts.Append(utc.substr(kWholeSeconds));
  return texts.Finish();
}

}  // namespace

ValueFormat SelectedFormat(const tsdb::Column& column) { return TraitsOf(column.type).selected; }

std::string SelectedForm(const tsdb::Column& column, const std::string& name) {
  const Encoding encoding = SelectedFormat(column).encoding;
  if (encoding == Encoding::kOrdinal) return fmt::format("CAST({} AS UNSIGNED)", name);
  // Without the product, MySQL gives a FLOAT with six digits, and rounds a DOUBLE(M,D).
  return encoding == Encoding::kFloat || encoding == Encoding::kDouble ? name + " * 1e0" : name;
}

std::string SelectedLiteral(const tsdb::Column& column, std::string_view value) {
  switch (SelectedFormat(column).encoding) {
    case Encoding::kString:
    case Encoding::kJson:
      return fmt::format("_{} X'{}'", column.charset.empty() ? "binary" : column.charset,
                         ToHex(value));
    case Encoding::kDate:
    case Encoding::kTimestamp:
      return QuoteText(value);
    case Encoding::kFloat:
    case Encoding::kDouble:
      return fmt::format("{:.17e}", ParseSelected<double>(value));
    default:
      if (value.empty() || value.find_first_not_of("0123456789.-") != std::string_view::npos)
        Fail(ErrorKind::kCorrupt, "a key holds something else where a number is due");
      return std::string(value);
  }
}

void DecodeSelected(const ValueFormat& format, std::string_view value, const TimeZone& zone,
                    TextArena& texts, Cell& cell) {
  switch (format.encoding) {
    case Encoding::kUnsigned:
      if (ParseSelected<uint64_t>(value) >> (8 * format.size - 1) != 0)
        cell.value_class = ValueClass::kWide;
      [[fallthrough]];
    case Encoding::kDecimal:
      cell.text = WithoutZerofill(value);
      return;
    case Encoding::kFloat:
    case Encoding::kDouble: {
      const auto number = ParseSelected<double>(value);
      char* out = texts.Reserve(kMaxScalarText);
      texts.Commit(format.encoding == Encoding::kFloat ? WriteFloat(out, static_cast<float>(number))
                                                       : WriteDouble(out, number));
      cell.text = texts.Finish();
      return;
    }
    case Encoding::kTimestamp:
      cell.text = InZone(value, zone, texts);
      return;
    case Encoding::kString:
    case Encoding::kPaddedBinary:
      cell.text = format.charset->Decode(value, texts);
      return;
    default:
      cell.text = value;
  }
}

std::optional<std::string> InUtc(std::string_view local, const TimeZone& zone) {
  const std::optional<int64_t> seconds = SecondsIn(local);
  if (!seconds) return std::string(local);
  const auto offset_at = [&zone](int64_t time) {
    return zone.OffsetAt(static_cast<uint32_t>(std::clamp<int64_t>(time, 0, UINT32_MAX)));
  };
  std::set<int64_t> times;
  for (const int64_t near : {*seconds - kSecondsOfADay, *seconds, *seconds + kSecondsOfADay}) {
    const int64_t time = *seconds - offset_at(near);
    if (time + offset_at(time) == *seconds) times.insert(time);
  }
  if (times.size() != 1) return std::nullopt;
  std::string utc(kMaxScalarText, '\0');
  utc.resize(WriteTimestamp(utc.data(), *times.begin(), 0, TimeZone()) - utc.data());
  return utc.append(local.substr(kWholeSeconds));
}

}  // namespace millrace::rows
