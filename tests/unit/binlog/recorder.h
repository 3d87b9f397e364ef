#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/decoding.h"
#include "tests/support/expect_error.h"

namespace millrace::binlog {

using Strings = std::vector<std::string>;

// Keeps what a decoder gives, and checks the order of its calls.
class Recorder : public ChangeSink {
 public:
  struct Reached {
    size_t changes;
    size_t ids;
    Cursor cursor;
  };

  void Open(const TransactionInfo& transaction, const Boundary& after) override {
    EXPECT_FALSE(promised_.has_value());
    promised_ = after.ToCursor();
    origin_ = transaction.after.ToString();
    if (transaction.gtid != nullptr) gtids.push_back(*transaction.gtid);
  }
  void Begin(const EventPlace& place, uint32_t thread_id) override {
    Add(place, "BEGIN", std::to_string(thread_id));
  }
  void Rows(const EventPlace& place, const PreparedTable& table, rows::RowReader& rows) override {
    std::string values;
    while (rows.Next()) {
      for (const std::span<const rows::Cell> image : {rows.before(), rows.after()}) {
        for (const rows::Cell& cell : image) {
          values.append(" ").append(table.layout.columns()[cell.column].name).append("=");
          values.append(cell.text);
        }
      }
      if (!rows.after().empty()) ids.emplace_back(rows.after().front().text);
    }
    Add(place, fmt::format("{} {}{}", NameOf(TypeOf(rows.operation())), table.layout.name().table,
                           values));
  }
  void Text(const EventPlace& place, const TextChange& change) override { Add(place, change.sql); }
  void End(const EventPlace& place, uint64_t xid) override {
    Add(place, "END", std::to_string(xid));
  }
  void Reach(const Boundary& boundary) override {
    reached.push_back({changes.size(), ids.size(), boundary.ToCursor()});
    if (promised_) {
      EXPECT_TRUE(*promised_ == cursor());
    }
    promised_.reset();
  }

  const Cursor& cursor() const { return reached.back().cursor; }

  Strings changes;
  Strings details;  // Each change with all that is said of its place.
  Strings ids;      // The first value of each after image.
  std::vector<EventPlace> places;
  std::vector<GtidEvent> gtids;
  std::vector<Reached> reached;

 private:
  void Add(const EventPlace& place, const std::string& change, const std::string& more = "") {
    EXPECT_TRUE(promised_.has_value());
    changes.push_back(change);
    places.push_back(place);
    details.push_back(fmt::format("{} {} at {}+{}, time {}, server {}, before {}", change, more,
                                  place.offset, place.length, place.timestamp, place.server_id,
                                  origin_));
  }

  std::optional<Cursor> promised_;
  std::string origin_;
};

inline Recorder Record(const testing::Events& events, const filter::FilterSettings& filter = {},
                       const ReadMode& mode = {}) {
  Recorder recorder;
  testing::Decoding(filter).Run(events, recorder, mode);
  return recorder;
}

// Matches a callable that throws an Error of that kind and cause. It runs the callable twice.
inline auto FailsAs(ErrorType type, const std::string& part) {
  return ::testing::AllOf(testing::Fails(type.kind, part), testing::Fails(type.cause, part));
}

inline std::string Place(uint64_t offset) {
  return fmt::format("at {}:{}: ", testing::kBinlogName, offset);
}

// The event that a source makes up to say where a dump starts.
inline std::string RotateTo(const std::string& file, uint64_t offset) {
  return testing::WholeEvent({.type = EventType::kRotate, .flags = EventHeader::kArtificial},
                             testing::Little(offset, 8) + file);
}

}  // namespace millrace::binlog
