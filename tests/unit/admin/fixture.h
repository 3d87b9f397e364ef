#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "server/admin/admin_context.h"
#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace::admin {

using coordinator::DestinationRecord;
using millrace::testing::Fails;
using millrace::testing::TempFolder;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline const std::string kUuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

inline Position At(uint64_t offset, const std::string& server = kUuid) {
  return {.server_uuid = server, .file = "mysql-bin.000001", .offset = offset};
}

inline GtidSet Gtids(const std::string& ranges) { return GtidSet::Parse(kUuid + ":" + ranges); }

inline Cursor CursorAt(const Position& position, const std::string& version = "v1") {
  return {.position = position, .schema_version = version};
}

// ClosedPort holds a loopback port on which nothing listens, so every connection is refused.
class ClosedPort {
 public:
  ClosedPort() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* any = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket_.get(), any, size) != 0 || ::getsockname(socket_.get(), any, &size) != 0)
      Fail(ErrorKind::kUnavailable, "cannot reserve a port");
    number_ = ntohs(address.sin_port);
  }

  uint16_t number() const { return number_; }

 private:
  FileDescriptor socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  uint16_t number_ = 0;
};

// MemoryCursorStore keeps the record in a variable of the test, which can so play the server.
class MemoryCursorStore : public coordinator::CursorStore {
 public:
  explicit MemoryCursorStore(DestinationRecord& record) : record_(record) {}

  std::optional<DestinationRecord> Load() override {
    return record_ == DestinationRecord() ? std::nullopt : std::optional(record_);
  }
  bool Save(const DestinationRecord& /*record*/) override {
    ADD_FAILURE() << "only a server may save";
    return false;
  }
  bool IsAsSaved() override { return false; }
  void Edit(const std::function<void(DestinationRecord&)>& change) override {
    // The first attempt is thrown away, as when a real store meets another's write.
    DestinationRecord next;
    for (int attempt = 0; attempt < 2; ++attempt) {
      next = record_;
      ++next.edits;
      change(next);
    }
    record_ = next;
  }

 private:
  DestinationRecord& record_;
};

// AdminTest has a destination with its record in memory, its history in SQLite, and no source.
class AdminTest : public ::testing::Test {
 protected:
  AdminTest() {
    settings_.name = "example";
    settings_.source.port = source_port_.number();
    settings_.history.file = folder_.path() / "history.db";
  }

  AdminContext Open(std::optional<coordinator::DefinitionStore> definitions = std::nullopt) {
    return {settings_, std::make_unique<MemoryCursorStore>(stored_), std::move(definitions),
            [this](const std::string& note) { notes_.push_back(note); }};
  }

  coordinator::ConsumerRecord& Subscribe(int16_t client_id, const Cursor& cursor) {
    return stored_.consumers[client_id] = {.cursor = cursor};
  }

  TempFolder folder_;
  ClosedPort source_port_;
  config::DestinationSettings settings_;
  DestinationRecord stored_;
  std::vector<std::string> notes_;
};

}  // namespace millrace::admin
