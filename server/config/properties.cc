#include "server/config/properties.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "server/rows/charset_decoder.h"

namespace millrace::config {
namespace {

constexpr size_t kMaxFileMib = 4;
constexpr std::string_view kBlanks = " \t\f";

std::string_view SkipBlanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

// The length of the blanks that start `text`, with the no-break and ideographic spaces that come
// with text pasted from a web page.
size_t WideBlanksLength(std::string_view text) {
  constexpr std::array<std::string_view, 4> kAll = {" ", "\t", "\u00a0", "\u3000"};
  for (size_t length = 0;;) {
    const auto* blank = std::ranges::find_if(
        kAll, [&](std::string_view one) { return text.substr(length).starts_with(one); });
    if (blank == kAll.end()) return length;
    length += blank->size();
  }
}

// Replaces those wide blanks with a space where they stand next to a key, a value or a list item.
std::string WithPlainBlanks(std::string_view line) {
  constexpr std::string_view kSeparators = "=:,";
  std::string plain;
  while (!line.empty()) {
    const size_t length = WideBlanksLength(line);
    const std::string_view run = line.substr(0, std::max<size_t>(length, 1));
    line.remove_prefix(run.size());
    const bool is_wide = length > 0 && !Trim(run).empty();
    const bool is_stray = is_wide && (plain.empty() || line.empty() ||
                                      kSeparators.find(plain.back()) != std::string_view::npos ||
                                      kSeparators.find(line.front()) != std::string_view::npos);
    plain += is_stray ? " " : run;
  }
  return std::string(Trim(plain));
}

// Takes one line from `text`, which may end in LF, CR or both.
std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

bool EndsInOddBackslashes(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// Takes the four digits of a \u escape.
std::optional<uint32_t> TakeUtf16Unit(std::string_view& text) {
  const std::optional<std::string> bytes = FromHex(text.substr(0, 4));
  if (!bytes || bytes->size() != 2) return std::nullopt;
  text.remove_prefix(4);
  return static_cast<uint8_t>((*bytes)[0]) << 8 | static_cast<uint8_t>((*bytes)[1]);
}

std::string TakeUnicodeEscape(std::string_view& text, const std::string& origin) {
  uint32_t code = TakeUtf16Unit(text).value_or(0);
  if (code >> 10 == 0xd800 >> 10 && text.starts_with("\\u")) {
    text.remove_prefix(2);
    const uint32_t low = TakeUtf16Unit(text).value_or(0);
    if (low >> 10 == 0xdc00 >> 10) code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
  }
  if (code == 0 || code >> 11 == 0xd800 >> 11) {
    Fail(
        ErrorKind::kInvalid,
        R"({}: \u must be followed by the four hex digits of a character; write \\ for a backslash)",
        origin);
  }
  std::array<char, 4> bytes{};
  return {bytes.data(), rows::WriteUtf8(bytes.data(), code)};
}

// Whether a backslash before it makes a difference to a regular expression.
bool IsEscapeInPattern(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         std::string_view(".*+?()[]{}|^$-,").find(c) != std::string_view::npos;
}

enum class Reading { kJava, kAsTyped };

std::string Unescape(std::string_view text, const std::string& origin,
                     Reading reading = Reading::kJava) {
  constexpr std::string_view kLetters = "tnrf";
  constexpr std::string_view kControls = "\t\n\r\f";
  std::string plain;
  for (;;) {
    const size_t backslash = text.find('\\');
    plain += text.substr(0, backslash);
    if (backslash == std::string_view::npos || backslash + 1 == text.size()) return plain;
    const char escaped = text[backslash + 1];
    text.remove_prefix(backslash + 2);
    if (escaped == 'u') {
      plain += TakeUnicodeEscape(text, origin);
    } else if (const size_t letter = kLetters.find(escaped); letter != std::string_view::npos) {
      plain += kControls[letter];
    } else {
      // In a run of three backslashes, the first two have already produced the one that is needed.
      if (reading == Reading::kAsTyped && IsEscapeInPattern(escaped) &&
          !EndsInOddBackslashes(plain)) {
        plain += '\\';
      }
      plain += escaped;
    }
  }
}

void AddProperty(std::string_view line, const std::string& origin, Properties& properties) {
  constexpr std::string_view kKeyEnds = "=: \t\f";
  size_t end = 0;
  while (end < line.size() && kKeyEnds.find(line[end]) == std::string_view::npos) {
    end = std::min(end + (line[end] == '\\' ? 2 : 1), line.size());
  }
  std::string_view value = SkipBlanks(line.substr(end));
  if (value.starts_with('=') || value.starts_with(':')) value.remove_prefix(1);
  const std::string key = Unescape(line.substr(0, end), origin);
  // The last line wins, as in Java, but here that would unmask the columns of the first.
  if (key == "millrace.instance.mask" && properties.contains(key)) {
    Fail(ErrorKind::kInvalid, "{}: {} is set at {} too; put all rules in one value, with commas",
         origin, key, properties.at(key).origin);
  }
  Property property{Unescape(Trim(value), origin), origin,
                    Unescape(Trim(value), origin, Reading::kAsTyped)};
  if (property.as_typed == property.value) property.as_typed.clear();
  properties[key] = std::move(property);
}

}  // namespace

Properties ParseProperties(std::string_view text, std::string_view file_name) {
  Properties properties;
  std::string joined;
  std::string origin;
  text = WithoutByteOrderMark(text);
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string line = WithPlainBlanks(TakeLine(text));
    if (joined.empty()) {
      if (line.empty() || line.front() == '#' || line.front() == '!') continue;
      origin = fmt::format("{}:{}", file_name, number);
    }
    // Zero bytes are UTF-8 too, but here they mean UTF-16 or a binary file.
    if (!rows::IsUtf8(line) || line.find('\0') != std::string_view::npos) {
      Fail(ErrorKind::kInvalid, "{}:{}: this line is not UTF-8 text; save the file as UTF-8",
           file_name, number);
    }
    joined += line;
    if (EndsInOddBackslashes(line)) {
      joined.pop_back();
    } else {
      AddProperty(joined, origin, properties);
      joined.clear();
    }
  }
  if (!joined.empty()) AddProperty(joined, origin, properties);
  return properties;
}

std::string ReadSmallFile(const std::filesystem::path& path) try {
  return ReadFile(path, kMaxFileMib);
} catch (const Error& error) {
  throw Error(ErrorKind::kInvalid, error.what());
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

}  // namespace millrace::config
