#include "server/apply/rows/value_fit.h"

#include <gtest/gtest.h>

namespace millrace::apply {
namespace {

// Of java.sql.Types.
enum SqlType {
  kChar = 1,
  kDecimal = 3,
  kInteger = 4,
  kFloat = 7,
  kDouble = 8,
  kVarchar = 12,
  kBlob = 2004
};

Fit FitInto(TypeFamily family, size_t size, size_t scale, SqlType type, std::string_view text) {
  return FitOf({.text = text, .sql_type = type}, {.family = family, .size = size, .scale = scale});
}

TEST(ValueFit, ANumberKeepsItsFraction) {
  constexpr TypeFamily kNumber = TypeFamily::kExactNumber;
  EXPECT_EQ(FitInto(kNumber, 9, 1, kDecimal, "10.500"), Fit::kExact);
  EXPECT_EQ(FitInto(kNumber, 9, 0, kDecimal, "10.00"), Fit::kExact);
  EXPECT_EQ(FitInto(kNumber, 9, 1, kDecimal, "10.550"), Fit::kAltered);
  EXPECT_EQ(FitInto(kNumber, 9, 2, kFloat, "1.1"), Fit::kExact);
  EXPECT_EQ(FitInto(kNumber, 9, 2, kDouble, "1.0E-5"), Fit::kAltered);
  EXPECT_EQ(FitInto(kNumber, 9, 0, kVarchar, "007"), Fit::kAltered);
  EXPECT_EQ(FitInto(kNumber, 9, 0, kVarchar, "1e-1"), Fit::kAltered);
  EXPECT_EQ(FitInto(TypeFamily::kYear, 0, 0, kVarchar, "0000"), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kYear, 0, 0, kInteger, "24"), Fit::kAltered);
}

TEST(ValueFit, AFloatingColumnKeepsEveryDigit) {
  EXPECT_EQ(FitInto(TypeFamily::kFloat, 0, 0, kDouble, "0.5"), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kFloat, 0, 0, kDouble, "0.1"), Fit::kAltered);
  EXPECT_EQ(FitInto(TypeFamily::kFloat, 5, 1, kFloat, "0.25"), Fit::kAltered);
  EXPECT_EQ(FitInto(TypeFamily::kDouble, 0, 0, kDecimal, "0.10"), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kDouble, 0, 0, kDecimal, "9007199254740993"), Fit::kAltered);
}

TEST(ValueFit, AFloatAtItsBoundIsSentAsTheBound) {
  const TargetColumn column{.family = TypeFamily::kFloat, .size = 10, .scale = 2};
  EXPECT_EQ(NumberToStore({.text = "-1.0E8", .sql_type = kFloat}, column), -99999999.99);
  EXPECT_EQ(FitOf({.text = "1.0E8", .sql_type = kFloat}, column), Fit::kExact);
  EXPECT_EQ(FitOf({.text = "2.0E8", .sql_type = kFloat}, column), Fit::kAltered);
}

TEST(ValueFit, ATimeKeepsAllItsParts) {
  EXPECT_EQ(FitInto(TypeFamily::kDateTime, 0, 1, kVarchar, "2024-01-01 10:00:00.500"), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kTime, 0, 0, kVarchar, "10:00:00.4"), Fit::kAltered);
  EXPECT_EQ(FitInto(TypeFamily::kTime, 0, 0, kVarchar, "2024-01-01 10:00:00"), Fit::kAltered);
  EXPECT_EQ(FitInto(TypeFamily::kDate, 0, 0, kVarchar, "2024-01-01 00:00:00.0"), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kDate, 0, 0, kVarchar, "2024-01-01 00:00:01"), Fit::kAltered);
}

TEST(ValueFit, BlanksAndLengthsStay) {
  EXPECT_EQ(FitInto(TypeFamily::kText, 3, 0, kVarchar, "ab "), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kText, 3, 0, kVarchar, "abc\n"), Fit::kDoubtful);
  EXPECT_EQ(FitInto(TypeFamily::kChar, 3, 0, kVarchar, "a "), Fit::kAltered);
  EXPECT_EQ(FitInto(TypeFamily::kChar, 3, 0, kChar, "a"), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kBinary, 2, 0, kBlob, "ÿÿ"), Fit::kExact);
  EXPECT_EQ(FitInto(TypeFamily::kBinary, 2, 0, kBlob, "ÿ"), Fit::kAltered);
}

TEST(ValueFit, NothingStandsInForNullOrForAMissingLabel) {
  EXPECT_EQ(FitOf({.is_null = true}, {.family = TypeFamily::kTimestamp}), Fit::kAltered);
  const TargetColumn labels{.type = "enum", .labels = {"a", "7"}};
  EXPECT_EQ(FitOf({.text = "7", .sql_type = kVarchar}, labels), Fit::kExact);
  EXPECT_EQ(FitOf({.text = "1", .sql_type = kVarchar}, labels), Fit::kAltered);
  EXPECT_EQ(FitOf({.text = "0", .sql_type = kInteger}, labels), Fit::kLax);
}

}  // namespace
}  // namespace millrace::apply
