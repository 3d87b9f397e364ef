#include "server/apply/rows/statement_queue.h"

#include <algorithm>
#include <utility>

#include "server/apply/rows/refused_row.h"

namespace millrace::apply {
namespace {

// The bits of @misfits.
constexpr int kLacksRow = 1;
constexpr int kDiffers = 2;

[[noreturn]] void FailTooLarge(size_t packet_bytes) {
  throw RowRefused(fmt::format(
      "a value is too large for the target's max_allowed_packet of {} bytes; raise that",
      packet_bytes));
}

}  // namespace

void Findings::RequireNone() const {
  if (lacks_row) {
    Fail(ErrorKind::kRefused,
         "the target has no such row, so it differs from the source; repair that row, or load its "
         "table with `millrace snapshot`");
  }
  if (differs) {
    Fail(ErrorKind::kRefused,
         "the target would store another value than the source has; give its columns the source's "
         "definitions");
  }
}

void Findings::RequireNoneInRow() const try { RequireNone(); } catch (const Error& error) {
  throw RowRefused(error.what());
}

size_t StatementQueue::batch_bytes() const {
  return std::min(size_t{512} << 10, packet_bytes_ / 4);
}

void StatementQueue::Add(std::string_view statement, std::optional<uint64_t> rows,
                         std::optional<size_t> warnings) {
  constexpr size_t kBytesAround = 256;
  // The target would only close the connection, which looks like an outage.
  if (statement.size() + kBytesAround > packet_bytes_) FailTooLarge(packet_bytes_);
  if (queued_.size() + statement.size() > batch_bytes()) Transmit();
  if (queued_.empty()) queued_ = fmt::format("SET @misfits = {}", misfits_);
  queued_.append(";").append(statement);
  if (rows || warnings) queued_ += ";SET @misfits = @misfits";
  if (rows) queued_ += fmt::format(" | (ROW_COUNT() <> {})", *rows);
  if (warnings) queued_ += fmt::format(" | (@@warning_count <> {}) * {}", *warnings, kDiffers);
}

// This uses SELECT INTO, since within a SET the condition would lock the rows that it reads.
void StatementQueue::Check(std::string_view condition) {
  Add(fmt::format("SELECT @misfits | IF({}, 0, {}) INTO @misfits", condition, kDiffers));
}

void StatementQueue::Transmit() {
  if (queued_.empty()) return;
  ++round_trips_;
  misfits_ = 0;  // If Execute throws, no old finding remains.
  misfits_ = sql_.Execute(std::exchange(queued_, {}), "@misfits");
}

Findings StatementQueue::TrySend() {
  Transmit();
  const int64_t misfits = std::exchange(misfits_, 0);
  return {(misfits & kLacksRow) != 0, (misfits & kDiffers) != 0};
}

void StatementQueue::Discard() {
  queued_.clear();
  misfits_ = 0;
}

std::string StatementQueue::NewVariable() {
  std::string variable = fmt::format("@value{}", ++uploads_);
  Add(fmt::format("SET {} = _binary ''", variable));
  return variable;
}

// Beyond the limit, CONCAT gives NULL.
void StatementQueue::Append(const std::string& variable, const std::string& piece) {
  Add(fmt::format("SET @piece = CAST({} AS BINARY)", piece));
  Transmit();
  const int64_t length =
      sql_.Execute(fmt::format("SET @length = LENGTH({0}) + LENGTH(@piece);"
                               "SET {0} = IF(@length > {1}, NULL, CONCAT({0}, @piece))",
                               variable, packet_bytes_),
                   fmt::format("IFNULL(LENGTH({}), -1)", variable));
  if (length < 0) FailTooLarge(packet_bytes_);
}

std::string StatementQueue::UploadBytes(std::string_view bytes) {
  const std::string variable = NewVariable();
  for (size_t at = 0; at < bytes.size(); at += packet_bytes_ / 4)
    Append(variable, tsdb::SqlBytes(bytes.substr(at, packet_bytes_ / 4)));
  return variable;
}

// The text may be above the limit in UTF-8, and within it in its own character set.
std::string StatementQueue::UploadText(std::string_view text, const std::string& charset) {
  if (charset == "utf8mb4") return UploadBytes(text);
  const std::string variable = NewVariable();
  while (!text.empty()) {
    size_t size = std::min(text.size(), packet_bytes_ / 8);
    while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
    Add("SET @text = " + QuoteText(text.substr(0, size)));
    const std::string converted = fmt::format("CONVERT(@text USING {})", QuoteName(charset));
    Check(fmt::format("CAST(CONVERT({} USING utf8mb4) AS BINARY) = CAST(@text AS BINARY)",
                      converted));
    Append(variable, converted);
    // Fail before a table without transactions stores the value.
    if (misfits_ != 0) TrySend().RequireNoneInRow();
    text.remove_prefix(size);
  }
  return variable;
}

void StatementQueue::DropUploads() {
  if (uploads_ > 0) Add("SET @piece = NULL, @text = NULL");
  for (; uploads_ > 0; --uploads_) Add(fmt::format("SET @value{} = NULL", uploads_));
}

}  // namespace millrace::apply
