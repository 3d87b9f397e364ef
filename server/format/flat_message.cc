#include "server/format/flat_message.h"

#include <fmt/core.h>

#include <charconv>
#include <chrono>

namespace millrace::format {
namespace {

constexpr std::string_view kFlatStart = R"({"data":)";
constexpr size_t kMostBytesPerEscape = 6;

// Whether any of eight bytes is a control character, a quote or a backslash.
bool NeedsEscapes(uint64_t bytes) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto below = [](uint64_t word, uint64_t bound) { return (word - kOnes * bound) & ~word; };
  return ((below(bytes, 0x20) | below(bytes ^ kOnes * '"', 1) | below(bytes ^ kOnes * '\\', 1)) &
          kOnes * 0x80) != 0;
}

// The escapes of fastjson2, which writes Canal's messages.
char* PutQuoted(char* out, std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  *out++ = '"';
  for (size_t at = 0; at < text.size();) {
    if (uint64_t word = 0; text.size() - at >= sizeof word) {
      std::memcpy(&word, text.data() + at, sizeof word);
      if (!NeedsEscapes(word)) {
        std::memcpy(out, &word, sizeof word);
        out += sizeof word;
        at += sizeof word;
        continue;
      }
    }
    for (const size_t end = std::min(text.size(), at + sizeof(uint64_t)); at < end; ++at) {
      const auto byte = static_cast<unsigned char>(text[at]);
      if (byte >= 0x20 && byte != '"' && byte != '\\') {
        *out++ = text[at];
      } else if (const size_t letter = kEscaped.find(text[at]); letter != std::string_view::npos) {
        *out++ = '\\';
        *out++ = kLetters[letter];
      } else {
        out = fmt::format_to(out, "\\u{:04x}", byte);
      }
    }
  }
  *out++ = '"';
  return out;
}

std::string Quoted(std::string_view text) {
  std::string quoted(2 + kMostBytesPerEscape * text.size(), '\0');
  quoted.resize(PutQuoted(quoted.data(), text) - quoted.data());
  return quoted;
}

void AppendInteger(WireBuffer& out, int64_t number) {
  constexpr size_t kMostDigits = 20;
  char* digits = out.Reserve(kMostDigits);
  out.Commit(std::to_chars(digits, digits + kMostDigits, number).ptr);
}

template <typename Wanted>
void AppendObject(WireBuffer& object, const std::vector<std::string>& names,
                  std::span<const rows::Cell> image, const Wanted& wanted) {
  size_t most = 3;
  for (const rows::Cell& cell : image)
    most += names[cell.column].size() + kMostBytesPerEscape * cell.text.size() + 5;
  char* out = object.Reserve(most);
  *out++ = '{';
  for (const rows::Cell& cell : image) {
    if (!wanted(cell)) continue;
    out = PutBytes(out, names[cell.column]);
    out = cell.value_class == rows::ValueClass::kNull ? PutBytes(out, "null")
                                                      : PutQuoted(out, cell.text);
    *out++ = ',';
  }
  object.Commit(PutBytes(out[-1] == ',' ? out - 1 : out, "},"));
}

}  // namespace

FlatTable::FlatTable(rows::RowLayout row_layout)
    : PreparedTable(std::move(row_layout)), database_(Quoted(layout.name().database)) {
  for (const rows::OutputColumn& column : layout.columns())
    names_.push_back(Quoted(column.name) + ':');
}

const FlatTable::Description& FlatTable::Describe(
    const std::vector<std::pair<uint16_t, int32_t>>& sql_types) const {
  if (sql_types == described_.sql_types && !described_.before_old.empty()) return described_;
  std::string types;
  std::string codes;
  std::string keys;
  for (const auto& [index, code] : sql_types) {
    const rows::OutputColumn& column = layout.columns()[index];
    const char* comma = types.empty() ? "" : ",";
    types += comma + names_[index] + Quoted(column.mysql_type);
    codes += comma + names_[index] + std::to_string(code);
    if (column.is_key) keys += (keys.empty() ? "[" : ",") + Quoted(column.name);
  }
  return described_ = {
             sql_types, fmt::format(R"(,"mysqlType":{{{}}},"old":)", types),
             fmt::format(R"(,"pkNames":{},"sql":"","sqlType":{{{}}},"table":{})",
                         keys.empty() ? "null" : keys + "]", codes, Quoted(layout.name().table))};
}

void FlatMessage::Open(const binlog::TransactionInfo& transaction) {
  ++id_;
  gtids_.clear();
  if (show_gtids_ && transaction.after.gtids) transaction.after.gtids->AppendTo(gtids_);
}

void FlatMessage::ClearRows() {
  data_.Clear();
  old_.Clear();
  ends_.resize(1);
}

void FlatMessage::AddRow(const rows::RowReader& reader) {
  const auto image =
      reader.operation() == rows::RowOperation::kDelete ? reader.before() : reader.after();
  const auto columns = table_->layout.columns();
  sql_types_.resize(image.size());
  AppendObject(data_, table_->names_, image, [&](const rows::Cell& cell) {
    sql_types_[&cell - image.data()] = {
        cell.column, columns[cell.column].sql_type[static_cast<size_t>(cell.value_class)]};
    return true;
  });
  if (reader.operation() == rows::RowOperation::kUpdate) {
    // As in Canal, `old` lists what this row or an earlier one of the event has changed.
    for (const rows::Cell& cell : image) {
      if (cell.updated) changed_[cell.column] = true;
    }
    AppendObject(old_, table_->names_, reader.before(),
                 [this](const rows::Cell& cell) -> bool { return changed_[cell.column]; });
  }
  ends_.push_back({data_.size(), old_.size()});
}

void FlatMessage::FinishRows(const binlog::EventPlace& place, rows::RowOperation operation,
                             int64_t now_ms) {
  const FlatTable::Description& described = table_->Describe(sql_types_);
  AppendOrigin(table_->database_, place, false);
  middle_.Raw(described.before_old);
  if (old_.size() == 0) middle_.Raw("null");
  ending_.Raw(described.after_old);
  AppendEnding(binlog::TypeOf(operation), now_ms);
  frame_size_ += old_.size() == 0 ? 1 : 2;  // Each list's last comma becomes its second bracket.
}

void FlatMessage::SetText(const binlog::EventPlace& place, const binlog::TextChange& change,
                          int64_t now_ms) {
  old_.Clear();
  AppendOrigin(Quoted(change.database), place, change.is_ddl.value_or(false));
  ending_.Raw(fmt::format(
      R"(,"mysqlType":null,"old":null,"pkNames":null,"sql":{},"sqlType":null,"table":{})",
      Quoted(change.sql), Quoted(change.table.value_or(""))));
  AppendEnding(change.type, now_ms);
  frame_size_ += std::string_view("null").size();
}

void FlatMessage::AppendOrigin(std::string_view database, const binlog::EventPlace& place,
                               bool is_ddl) {
  middle_.Clear();
  ending_.Clear();
  middle_.Raw(R"(,"database":)");
  middle_.Raw(database);
  middle_.Raw(R"(,"es":)");
  AppendInteger(middle_, place.timestamp * int64_t{1000});
  middle_.Raw(R"(,"gtid":")");
  middle_.Raw(gtids_);
  middle_.Raw(R"(","id":)");
  AppendInteger(middle_, id_);
  middle_.Raw(is_ddl ? R"(,"isDdl":true)" : R"(,"isDdl":false)");
}

void FlatMessage::AppendEnding(binlog::ChangeType type, int64_t now_ms) {
  ending_.Raw(R"(,"ts":)");
  AppendInteger(ending_, now_ms);
  ending_.Raw(R"(,"type":")");
  ending_.Raw(binlog::NameOf(type));
  ending_.Raw(R"("})");
  frame_size_ = kFlatStart.size() + middle_.size() + ending_.size();
}

size_t FlatMessage::SizeOf(uint32_t row) const {
  return ends_[row + 1].data - ends_[row].data + ends_[row + 1].old - ends_[row].old;
}

char* FlatMessage::Write(char* out, std::span<const uint32_t> rows) const {
  const auto put_list = [&](const WireBuffer& objects, size_t RowEnd::* end) {
    *out++ = '[';
    for (const uint32_t row : rows)
      out = PutBytes(out,
                     objects.view().substr(ends_[row].*end, ends_[row + 1].*end - ends_[row].*end));
    out[-1] = ']';
  };
  out = PutBytes(out, kFlatStart);
  if (rows.empty()) {
    out = PutBytes(out, "null");
  } else {
    put_list(data_, &RowEnd::data);
  }
  out = PutBytes(out, middle_.view());
  if (old_.size() > 0) put_list(old_, &RowEnd::old);
  return PutBytes(out, ending_.view());
}

int64_t NowInMilliseconds() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace millrace::format
