#include "server/history/key_cipher.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "proto/cursor_json.h"
#include "server/mysql/row_session.h"
#include "tests/support/expect_error.h"
#include "tsdb/sqlite_store.h"

namespace millrace::history {
namespace {

class KeyCipherTest : public ::testing::Test {
 protected:
  const std::unique_ptr<tsdb::HistoryStore> store_ = tsdb::OpenSqliteStore(":memory:");
  KeyCipher cipher_{*store_, "d"};
  const SnapshotRequest order_{.number = 7,
                               .where = "email = 'secret'",
                               .repaired = QualifiedName("d", "t"),
                               .keys = {"\x06secret", std::string(300, 'k')}};
};

TEST_F(KeyCipherTest, AVersionOneRecordOpensAndIsRewrittenUnreadable) {
  std::optional<SnapshotRequest> order = order_;
  std::optional<SnapshotProgress> progress = SnapshotProgressFromJson(nlohmann::json::parse(
      R"({"order": 7, "done": false, "passed": ["d", "t"], "taken": [["d", "t"]], "rows": 1,
          "keyColumns": ["a"], "keySignature": "s", "lastKey": "06736563726574", "expectedRows": 2,
          "rowsPerSecond": 3, "problem": "near 'secret'"})"));
  cipher_.Encrypt(order, progress);
  EXPECT_FALSE(HasReadableValues(order, progress));
  const std::string stored = ToJson(*order).dump() + ToJson(*progress).dump();
  EXPECT_EQ(stored.find("secret"), std::string::npos);
  EXPECT_EQ(stored.find(ToHex("secret")), std::string::npos);

  KeyCipher of_another_node(*store_, "d");
  EXPECT_EQ(of_another_node.Decrypted(SnapshotRequestFromJson(ToJson(*order))), order_);
  EXPECT_EQ(of_another_node.DecryptKey(SnapshotProgressFromJson(ToJson(*progress)).encrypted_key),
            "\x06secret");
  const SnapshotRequest once = *order;
  cipher_.Encrypt(*order);
  EXPECT_EQ(*order, once);
}

// Such a release takes no keys for a repair that is done, and no condition for all rows.
TEST_F(KeyCipherTest, AnOlderReleaseFindsAKeyAndAConditionThatFail) {
  SnapshotRequest order = order_;
  cipher_.Encrypt(order);
  ASSERT_EQ(order.keys.size(), 1);
  EXPECT_THROW(mysql::ValuesOf(order.keys[0]), Error);
  EXPECT_TRUE(order.where.starts_with("`this snapshot needs a newer Millrace`"));
}

TEST_F(KeyCipherTest, AnotherSecretRestartsATableAndRefusesAnOrder) {
  SnapshotRequest order = order_;
  cipher_.Encrypt(order);
  const std::string key = cipher_.EncryptKey("key");
  KeyCipher other(*store_, "other");
  EXPECT_EQ(other.DecryptKey(key), "");
  EXPECT_THAT([&] { other.Decrypted(order); },
              millrace::testing::Fails(ErrorKind::kRefused, "order it again"));
  EXPECT_EQ(cipher_.DecryptKey(key.substr(0, key.size() - 1)), "");
  EXPECT_EQ(cipher_.DecryptKey("short"), "");
}

TEST_F(KeyCipherTest, TheSecretMovesWithItsHistory) {
  const std::string key = cipher_.EncryptKey("key");
  const std::unique_ptr<tsdb::HistoryStore> shared = tsdb::OpenSqliteStore(":memory:");
  KeyCipher::CopySecret(*store_, *shared, "d", "e");
  EXPECT_EQ(KeyCipher(*shared, "e").DecryptKey(key), "key");
}

}  // namespace
}  // namespace millrace::history
