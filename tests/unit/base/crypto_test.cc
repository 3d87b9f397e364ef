#include "base/crypto.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace millrace {
namespace {

using namespace std::string_literals;

TEST(Crypto, DigestsAreThePublishedOnes) {
  EXPECT_EQ(ToHex(Sha1("abc")), "a9993e364706816aba3e25717850c26c9cd0d89d");
  EXPECT_EQ(ToHex(Sha256("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(Xor("abc", "\1\0"s), "`bb");
  EXPECT_EQ(RandomBytes(20).size(), 20);
  EXPECT_NE(RandomBytes(20), RandomBytes(20));
}

TEST(Crypto, Base64LosesItsPaddingButNoZeroByte) {
  EXPECT_EQ(FromBase64(""), "");
  EXPECT_EQ(FromBase64("YWJj"), "abc");
  EXPECT_EQ(FromBase64("/wA="), "\xff\0"s);
  EXPECT_EQ(FromBase64("AA=="), "\0"s);
}

TEST(Crypto, WhatIsNotBase64GivesNothing) {
  for (const char* text : {"YQ", "YW!j", "YWJj\nYWJj", "===="})
    EXPECT_EQ(FromBase64(text), std::nullopt) << text;
}

TEST(Crypto, AServerCanVerifyTheTokenWithItsStoredHash) {
  // MySQL's PASSWORD('canal').
  const std::string stored = FromHex("E3619321C1A937C46A0D8BD1DAC39F93B27D4458").value();
  const std::string seed = "\0seed\xff"s;
  EXPECT_EQ(Sha1(Xor(NativePasswordToken("canal", seed), Sha1(seed + stored))), stored);
}

}  // namespace
}  // namespace millrace
