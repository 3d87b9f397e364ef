#include "base/byte_reader.h"

#include "base/text.h"
#include "tests/support/expect_error.h"

namespace millrace {
namespace {

using testing::Fails;

TEST(ByteReader, ReadsMySqlsFormsAndNeverPastTheEnd) {
  const std::string bytes = FromHex("fafc0102fd010203fe01000000000000800102610001").value();
  ByteReader in(bytes);
  EXPECT_EQ(in.Packed(), 250);
  EXPECT_EQ(in.Packed(), 0x0201);
  EXPECT_EQ(in.Packed(), 0x030201);
  EXPECT_EQ(in.Packed(), 0x8000000000000001);
  EXPECT_EQ(in.BigEndian(2), 0x0102);
  EXPECT_EQ(in.UntilNul(), "a");
  EXPECT_THAT([&] { in.U16(); }, Fails(ErrorKind::kCorrupt, "expected 2 more bytes, found 1"));
  EXPECT_THROW(in.Skip(UINT64_MAX), Error);
  EXPECT_THROW(in.UntilNul(), Error);
  EXPECT_THROW(in.PackedBytes(), Error);
  EXPECT_THROW(ByteReader("\xfb").Packed(), Error);
}

}  // namespace
}  // namespace millrace
