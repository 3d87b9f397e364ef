#include <fmt/core.h>

#include <charconv>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "proto/exact.h"
#include "server/rows/json_value.h"
#include "server/rows/number_text.h"
#include "server/rows/selected.h"

namespace millrace::rows {
namespace {

void Escape(std::string& text, char character, std::string_view escape) {
  for (size_t at = text.find(character); at != std::string::npos; at = text.find(character, at))
    text.replace(at, 1, escape);
}

// MySQL and JsonPrinter lay a document out in the same way, so only the scalars need rewriting.
class JsonRewriter {
 public:
  using TypeAt = std::function<std::string_view(const std::string& path)>;

  JsonRewriter(std::string_view text, JsonStyle style, TextArena& out, const TypeAt& type_at,
               bool hides_doubles)
      : rest_(text),
        is_typed_(style == JsonStyle::kTyped),
        hides_doubles_(hides_doubles),
        out_(out),
        type_at_(type_at) {}

  void Run() {
    while (!rest_.empty()) {
      const char first = rest_[0];
      if (first == '"') {
        String();
      } else if (first == '-' || (first >= '0' && first <= '9')) {
        Number();
      } else {
        if (first == '[' || first == '{') steps_.emplace_back();
        if ((first == ']' || first == '}') && !steps_.empty()) steps_.pop_back();
        if (first == ',' && !steps_.empty()) ++steps_.back().index;
        out_.Append(Take(1));
      }
    }
  }

 private:
  struct Step {
    std::string_view key;  // Quoted; empty in an array.
    size_t index = 0;
  };

  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view Type() const {
    std::string path = "$";
    for (const Step& step : steps_)
      path += step.key.empty() ? fmt::format("[{}]", step.index) : fmt::format(".{}", step.key);
    // MySQL 5.7 prints U+001F unescaped, but does not accept it so in a path.
    Escape(path, '\x1f', "\\u001f");
    return type_at_(path);
  }

  void AppendTyped(exact::JsonType type, std::string_view text) {
    std::string typed = fmt::format("{}{}{}\"", exact::kTypedJson, static_cast<char>(type), text);
    Escape(typed, '\n', "\\n");  // MySQL 5.7 breaks the lines of base64 with real ones.
    out_.Append(typed);
  }

  void Number() {
    const std::string_view text = Take(rest_.find_first_not_of("0123456789+-.eE"));
    const char* end = text.data() + text.size();
    const bool is_whole = text.find_first_of(".eE") == std::string_view::npos;
    if (is_whole) {
      const std::string_view type = is_typed_ || hides_doubles_ ? Type() : "";
      if (is_typed_ && type == "DECIMAL") return AppendTyped(exact::JsonType::kDecimal, text);
      if (type != "DOUBLE") return out_.Append(text);
    }
    double number = 0;
    std::from_chars(text.data(), end, number);
    std::array<char, kMaxScalarText> digits{};
    const std::string_view as_double(digits.data(), WriteDouble(digits.data(), number));
    const bool may_be_decimal = !is_whole && text.find_first_of("eE") == std::string_view::npos;
    if (!may_be_decimal || (!is_typed_ && as_double == text) || Type() != "DECIMAL")
      return out_.Append(as_double);
    return is_typed_ ? AppendTyped(exact::JsonType::kDecimal, text) : out_.Append(text);
  }

  void String() {
    size_t end = 1;
    for (; end < rest_.size() && rest_[end] != '"'; ++end) end += rest_[end] == '\\' ? 1 : 0;
    if (end >= rest_.size()) Fail(ErrorKind::kCorrupt, "the source gave JSON with an open string");
    const std::string_view quoted = Take(end + 1);
    const std::string_view inner = quoted.substr(1, end - 1);
    if (rest_.starts_with(':') && !steps_.empty()) {
      steps_.back().key = quoted;
    } else if (const std::optional<exact::JsonType> type = TypeOfString(inner)) {
      return AppendTyped(*type, inner);
    }
    JsonPrinter(0, out_).PrintString(Unescaped(inner));
  }

  std::optional<exact::JsonType> TypeOfString(std::string_view text) const {
    const bool may_be_temporal = text.size() >= 10 && text.size() <= 26 &&
                                 text.find_first_of("-:") != std::string_view::npos &&
                                 text.find_first_not_of("0123456789-:. ") == std::string_view::npos;
    if (!is_typed_ || !(may_be_temporal || text.starts_with("base64:type"))) return std::nullopt;
    const std::string_view type = Type();
    if (type.empty() || type == "STRING") return std::nullopt;
    if (!may_be_temporal) return exact::JsonType::kBytes;
    if (type == "DATE") return exact::JsonType::kDate;
    return type == "TIME" ? exact::JsonType::kTime : exact::JsonType::kDateTime;
  }

  // MySQL writes \u only for control characters.
  std::string_view Unescaped(std::string_view text) {
    if (text.find('\\') == std::string_view::npos) return text;
    constexpr std::string_view kLetters = "bfnrt";
    plain_.clear();
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] != '\\') {
        plain_ += text[at];
      } else if (text[++at] == 'u') {
        plain_ += FromHex(text.substr(std::min(at + 3, text.size()), 2)).value_or("?");
        at += 4;
      } else {
        const size_t letter = kLetters.find(text[at]);
        plain_ += letter == std::string_view::npos ? text[at] : "\b\f\n\r\t"[letter];
      }
    }
    return plain_;
  }

  std::string_view rest_;
  const bool is_typed_;
  const bool hides_doubles_;
  TextArena& out_;
  const TypeAt& type_at_;
  std::vector<Step> steps_;
  std::string plain_;
};

}  // namespace

void RewriteJson(std::string_view text, JsonStyle style, TextArena& out,
                 const std::function<std::string_view(const std::string& path)>& type_at,
                 bool hides_doubles) {
  JsonRewriter(text, style, out, type_at, hides_doubles).Run();
}

}  // namespace millrace::rows
