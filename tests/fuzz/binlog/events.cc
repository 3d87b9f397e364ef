// Input: a byte of options, then events, each as its type, the low byte of its flags, the size of
// its body in two bytes, and the body. They follow a format description, with offsets and
// checksums that fit, so that every mutation reaches the parsers.

#include <cstdlib>

#include "server/rows/charset_decoder.h"
#include "tests/support/decoding.h"

namespace millrace::binlog {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

class CheckingSink : public ChangeSink {
 public:
  void Open(const TransactionInfo& transaction, const Boundary& after) override {
    Require(!promised_);
    Require(!transaction.after.gtids ||
            transaction.after.gtids->Contains(transaction.gtid->gtid()));
    promised_ = after.ToCursor();
  }
  void Begin(const EventPlace& /*place*/, uint32_t /*thread_id*/) override { RequireOpen(); }
  void Rows(const EventPlace& /*place*/, const PreparedTable& table,
            rows::RowReader& rows) override {
    RequireOpen();
    while (rows.Next()) {
      for (const std::span<const rows::Cell> image : {rows.before(), rows.after()}) {
        for (const rows::Cell& cell : image) {
          Require(cell.column < table.layout.columns().size() && rows::IsUtf8(cell.text));
        }
      }
    }
  }
  void Text(const EventPlace& /*place*/, const TextChange& change) override {
    RequireOpen();
    Require(rows::IsUtf8(change.sql) && !NameOf(change.type).empty());
  }
  void End(const EventPlace& /*place*/, uint64_t /*xid*/) override { RequireOpen(); }
  void Reach(const Boundary& boundary) override {
    const Cursor cursor = boundary.ToCursor();
    Require(!promised_ || *promised_ == cursor);
    promised_.reset();
    if (const std::optional<GtidSet>& gtids = cursor.position.gtids) {
      Require(GtidSet::Parse(gtids->ToString()) == *gtids);
    }
  }

 private:
  void RequireOpen() const { Require(promised_.has_value()); }

  std::optional<Cursor> promised_;
};

void Decode(ByteReader in) {
  const uint8_t options = in.U8();
  testing::BinlogBuilder log;
  while (in.remaining() >= 4) {
    const EventType type{in.U8()};
    const uint8_t flags = in.U8();
    const size_t size = in.U16();
    log.Add(type, std::string(in.Bytes(std::min(size, in.remaining()))), flags);
  }
  CheckingSink sink;
  testing::Decoding decoding({.black_columns = (options & 1) != 0 ? "d.t:v" : ""});
  decoding.options.statements_as_text = (options & 2) == 0;
  Decoder& decoder = decoding.Start(
      sink, decoding.top(), {.by_gtid = (options & 4) != 0, .has_gtids = (options & 8) == 0});
  for (const std::string& event : log.events()) decoder.Feed(event);
}

}  // namespace
}  // namespace millrace::binlog

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using millrace::ErrorKind;
  try {
    millrace::binlog::Decode(millrace::ByteReader({reinterpret_cast<const char*>(data), size}));
  } catch (const millrace::Error& error) {
    if (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kRefused) std::abort();
  }
  return 0;
}
