#include "client/column.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace millrace::client {
namespace {

[[noreturn]] void FailAs(const Column& column, std::string_view wanted) {
  Fail(ErrorKind::kInvalid, "the column {} {} {}", column.name,
       column.is_null ? "is NULL, not" : "does not hold", wanted);
}

template <typename Number>
Number NumberIn(const Column& column, std::string_view wanted) {
  const std::optional<Number> value = ParseNumber<Number>(column.text);
  if (!value) FailAs(column, wanted);
  return *value;
}

}  // namespace

bool Column::is_enum() const { return EqualsIgnoringCase(mysql_type.substr(0, 5), "enum("); }

bool Column::is_set() const { return EqualsIgnoringCase(mysql_type.substr(0, 4), "set("); }

int64_t Column::AsInt64() const { return NumberIn<int64_t>(*this, "a signed 64-bit integer"); }

uint64_t Column::AsUint64() const {
  return NumberIn<uint64_t>(*this, "an unsigned 64-bit integer");
}

double Column::AsDouble() const {
  constexpr int32_t kSqlReal = 7;
  // A FLOAT's text is the shortest that is exact for 32 bits. As a double it is another value.
  return sql_type == kSqlReal ? NumberIn<float>(*this, "a number")
                              : NumberIn<double>(*this, "a number");
}

Decimal Column::AsDecimal() const {
  Decimal value{.negative = text.starts_with('-')};
  value.digits = text.substr(value.negative ? 1 : 0);
  if (const size_t point = value.digits.find('.'); point != std::string::npos) {
    value.digits.erase(point, 1);
    value.scale = value.digits.size() - point;
  }
  if (value.digits.empty() || value.digits.find_first_not_of("0123456789") != std::string::npos) {
    FailAs(*this, "a decimal number");
  }
  value.digits.erase(0, std::min(value.digits.find_first_not_of('0'), value.digits.size() - 1));
  return value;
}

// The server sends each byte as the UTF-8 form of the code point with the same value.
std::string Column::AsBytes() const {
  if (is_null) FailAs(*this, "bytes");
  if (!is_binary()) return std::string(text);
  std::string bytes;
  bytes.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    const auto lead = static_cast<uint8_t>(text[at]);
    if (lead < 0x80) {
      bytes += text[at];
      continue;
    }
    const uint8_t trail = ++at < text.size() ? text[at] : 0;
    if ((lead & 0xfe) != 0xc2 || (trail & 0xc0) != 0x80) FailAs(*this, "bytes");
    bytes += static_cast<char>(lead << 6 | (trail & 0x3f));
  }
  return bytes;
}

std::string Column::EnumLabel() const {
  if (!is_enum()) FailAs(*this, "an ENUM");
  const std::vector<std::string> labels = LabelsOf(mysql_type);
  const uint64_t number = NumberIn<uint64_t>(*this, "an ENUM");
  if (number > labels.size()) FailAs(*this, "one of its labels");
  return number == 0 ? "" : labels[number - 1];
}

std::vector<std::string> Column::SetLabels() const {
  if (!is_set()) FailAs(*this, "a SET");
  std::vector<std::string> chosen;
  uint64_t mask = NumberIn<uint64_t>(*this, "a SET");
  for (std::string& label : LabelsOf(mysql_type)) {
    if ((mask & 1) != 0) chosen.push_back(std::move(label));
    mask >>= 1;
  }
  if (mask != 0) FailAs(*this, "its own labels");
  return chosen;
}

std::vector<std::string> LabelsOf(std::string_view mysql_type) {
  std::vector<std::string> labels;
  for (size_t at = mysql_type.find('\''); at != std::string_view::npos;
       at = mysql_type.find('\'', at + 1)) {
    std::string& label = labels.emplace_back();
    for (++at; at < mysql_type.size(); ++at) {
      if (mysql_type[at] == '\'' && mysql_type.substr(at, 2) != "''") break;
      label += mysql_type[at];
      if (label.back() == '\'') ++at;
    }
    label.erase(label.find_last_not_of(' ') + 1);  // As MySQL does.
  }
  return labels;
}

}  // namespace millrace::client
