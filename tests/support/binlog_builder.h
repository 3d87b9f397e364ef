#pragma once

#include <libdeflate.h>

#include <string>
#include <vector>

#include "base/byte_reader.h"
#include "server/binlog/event.h"

namespace millrace::testing {

using Events = std::vector<std::string>;

inline constexpr size_t kChecksumSize = 4;

inline std::string Little(uint64_t value, size_t width) {
  std::string bytes;
  AppendLittleEndian(bytes, value, width);
  return bytes;
}

// An event without a checksum, as those inside a compressed transaction are.
inline std::string BareEvent(const binlog::EventHeader& header, std::string_view body) {
  return Little(header.timestamp, 4) + static_cast<char>(header.type) +
         Little(header.server_id, 4) + Little(binlog::kHeaderSize + body.size(), 4) +
         Little(header.end_offset, 4) + Little(header.flags, 2) + std::string(body);
}

// Makes the last four bytes of `event` its checksum.
inline std::string Restamped(std::string event) {
  const size_t size = event.size() - kChecksumSize;
  return event.replace(size, kChecksumSize, Little(libdeflate_crc32(0, event.data(), size), 4));
}

inline std::string WholeEvent(const binlog::EventHeader& header, const std::string& body) {
  return Restamped(BareEvent(header, body + Little(0, kChecksumSize)));
}

// Writes the events of one binlog file, as MySQL 8.0 does with checksums.
class BinlogBuilder {
 public:
  using Type = binlog::EventType;

  static constexpr uint32_t kTime = 1'700'000'000;
  static constexpr uint32_t kThreadId = 9;
  static constexpr const char* kUuid = "abababab-abab-abab-abab-abababababab";

  explicit BinlogBuilder(bool gtids = true) : gtids_(gtids) {
    std::string version = "8.0.33-log";
    version.resize(50);
    Add(Type::kFormatDescription, Little(4, 2) + version + Little(0, 4) + "\x13\x01");
    Add(Type::kPreviousGtids, Little(0, 8));
  }

  const Events& events() const { return events_; }
  uint64_t offset() const { return offset_; }  // Of the next event.

  // Leaves a gap, as a dump by GTID does.
  BinlogBuilder& SkipTo(uint64_t offset) {
    offset_ = offset;
    return *this;
  }

  BinlogBuilder& Add(Type type, const std::string& body, uint16_t flags = 0) {
    offset_ += binlog::kHeaderSize + body.size() + kChecksumSize;
    events_.push_back(WholeEvent({.timestamp = kTime,
                                  .type = type,
                                  .server_id = 1,
                                  .end_offset = static_cast<uint32_t>(offset_),
                                  .flags = flags},
                                 body));
    return *this;
  }

  // Opens a group, with the next number unless one is given.
  BinlogBuilder& Gtid(uint64_t number = 0) {
    number_ = number != 0 ? number : number_ + 1;
    return Add(gtids_ ? Type::kGtid : Type::kAnonymousGtid,
               '\0' + std::string(16, '\xab') + Little(number_, 8) + '\2' + Little(number_ - 1, 8) +
                   Little(number_, 8));
  }

  // Its default database is d.
  BinlogBuilder& Query(const std::string& sql) {
    return Add(Type::kQuery, Little(kThreadId, 8) + '\1' + Little(0, 4) + 'd' + '\0' + sql);
  }

  BinlogBuilder& Ddl(const std::string& sql) { return Gtid().Query(sql); }
  BinlogBuilder& Create(const std::string& table = "t") {
    return Ddl("CREATE TABLE " + table + " (id INT PRIMARY KEY, v LONGTEXT) CHARSET utf8mb4");
  }
  BinlogBuilder& Begin() { return Gtid().Query("BEGIN"); }
  BinlogBuilder& Commit() { return Add(Type::kXid, Little(number_, 8)); }

  // One statement that inserts `count` rows, from `id` on, into a table that Create made.
  BinlogBuilder& Insert(uint32_t id, const std::string& value = "", const std::string& table = "t",
                        uint32_t count = 1) {
    const std::string head = Little(77, 6) + Little(1, 2);
    Add(Type::kTableMap, head + '\1' + 'd' + '\0' + Little(table.size(), 1) + table + '\0' +
                             "\x02\x03\xfc\x01\x04\x02");
    std::string body = head + Little(2, 2) + "\x02\xff";
    for (uint32_t row = 0; row < count; ++row) {
      body.append(1, '\0').append(Little(id + row, 4)).append(Little(value.size(), 4)) += value;
    }
    return Add(Type::kWriteRows, body);
  }

  BinlogBuilder& Transaction(uint32_t id) { return Begin().Insert(id).Commit(); }

  BinlogBuilder& XaPrepare(const std::string& name, uint32_t id, const std::string& value = "") {
    Gtid().Query("XA START " + name).Insert(id, value).Query("XA END " + name);
    return Add(Type::kXaPrepare, Little(0, 1));
  }
  BinlogBuilder& XaCommit(const std::string& name) { return Gtid().Query("XA COMMIT " + name); }
  BinlogBuilder& XaRollback(const std::string& name) { return Gtid().Query("XA ROLLBACK " + name); }

 private:
  bool gtids_;
  uint64_t number_ = 0;
  uint64_t offset_ = binlog::kFirstEventOffset;
  Events events_;
};

}  // namespace millrace::testing
