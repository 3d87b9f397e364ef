#include "server/rows/temporal_text.h"

#include <chrono>

#include "base/error.h"
#include "server/rows/number_text.h"

namespace millrace::rows {
namespace {

constexpr int kPackedFractionBits = 24;
constexpr uint64_t kPackedFractionMask = (uint64_t{1} << kPackedFractionBits) - 1;

[[noreturn, gnu::cold]] void FailOutOfRange() {
  Fail(ErrorKind::kCorrupt, "a date or time has a part that is out of range");
}

uint64_t Magnitude(int64_t value) {
  return value < 0 ? -static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

char* WriteYearMonthDay(char* out, uint64_t year, uint64_t month, uint64_t day) {
  if (year > 9999 || month > 12 || day > 31) FailOutOfRange();
  out = WriteTwoDigits(WriteTwoDigits(out, year / 100), year % 100);
  *out++ = '-';
  out = WriteTwoDigits(out, month);
  *out++ = '-';
  return WriteTwoDigits(out, day);
}

char* WriteClock(char* out, uint64_t hours, uint64_t minutes, uint64_t seconds) {
  if (hours > 838 || minutes > 59 || seconds > 59) FailOutOfRange();
  out = hours < 100 ? WriteTwoDigits(out, hours) : WriteDigits(out, hours, 3);
  *out++ = ':';
  out = WriteTwoDigits(out, minutes);
  *out++ = ':';
  return WriteTwoDigits(out, seconds);
}

char* WriteFraction(char* out, uint64_t microseconds, uint32_t scale) {
  if (scale == 0) return out;
  if (microseconds > 999999) FailOutOfRange();
  *out++ = '.';
  WriteDigits(out, microseconds, 6);
  return out + scale;
}

uint32_t FractionBits(uint32_t scale) { return (scale + 1) / 2 * 8; }

// Turns a number whose low bytes are the fraction of a row image into the packed form.
uint64_t Repack(uint64_t number, uint32_t scale) {
  const uint32_t bits = FractionBits(scale);
  const uint64_t fraction = number & ((uint64_t{1} << bits) - 1);
  return (number >> bits << kPackedFractionBits) + fraction * kPowersOfTen[6 - bits / 4];
}

}  // namespace

char* WriteYear(char* out, uint64_t stored) {
  return WriteDigits(out, stored == 0 ? 0 : 1900 + stored, 4);
}

char* WriteDate(char* out, uint64_t stored) {
  return WriteYearMonthDay(out, stored >> 9, stored >> 5 & 15, stored & 31);
}

char* WritePackedDate(char* out, int64_t packed) {
  const uint64_t date = static_cast<uint64_t>(packed) >> (kPackedFractionBits + 17);
  const uint64_t months = date >> 5;
  return WriteYearMonthDay(out, months / 13, months % 13, date & 31);
}

char* WritePackedDateTime(char* out, int64_t packed, uint32_t scale) {
  out = WritePackedDate(out, packed);
  *out++ = ' ';
  return WritePackedTime(out, packed & ((int64_t{1} << (kPackedFractionBits + 17)) - 1), scale);
}

char* WritePackedTime(char* out, int64_t packed, uint32_t scale) {
  if (packed < 0) *out++ = '-';
  const uint64_t clock = Magnitude(packed) >> kPackedFractionBits;
  out = WriteClock(out, clock >> 12, clock >> 6 & 63, clock & 63);
  return WriteFraction(out, Magnitude(packed) & kPackedFractionMask, scale);
}

char* WriteTime(char* out, uint64_t stored, uint32_t scale) {
  // Clock and fraction together are one signed number, offset so that it sorts as bytes.
  const auto number = static_cast<int64_t>(stored - (uint64_t{0x800000} << FractionBits(scale)));
  const auto packed = static_cast<int64_t>(Repack(Magnitude(number), scale));
  return WritePackedTime(out, number < 0 ? -packed : packed, scale);
}

char* WriteDateTime(char* out, uint64_t stored, uint32_t scale) {
  const uint64_t number = stored ^ (uint64_t{0x8000000000} << FractionBits(scale));
  return WritePackedDateTime(out, static_cast<int64_t>(Repack(number, scale)), scale);
}

char* WriteTimestamp(char* out, uint64_t stored, uint32_t scale, const TimeZone& zone) {
  const uint64_t packed = Repack(stored, scale);
  const auto time = static_cast<uint32_t>(packed >> kPackedFractionBits);
  if (packed == 0) return WritePackedDateTime(out, 0, scale);

  const std::chrono::sys_seconds local{std::chrono::seconds(int64_t{time} + zone.OffsetAt(time))};
  const auto midnight = std::chrono::floor<std::chrono::days>(local);
  const std::chrono::year_month_day date(midnight);
  out = WriteYearMonthDay(out, int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
  *out++ = ' ';
  const auto seconds = static_cast<uint32_t>((local - midnight).count());
  out = WriteClock(out, seconds / 3600, seconds / 60 % 60, seconds % 60);
  return WriteFraction(out, packed & kPackedFractionMask, scale);
}

char* WriteOldTime(char* out, int64_t stored) {
  if (stored < 0) *out++ = '-';
  const uint64_t clock = Magnitude(stored);
  return WriteClock(out, clock / 10000, clock / 100 % 100, clock % 100);
}

char* WriteOldDateTime(char* out, uint64_t stored) {
  const uint64_t date = stored / 1000000;
  out = WriteYearMonthDay(out, date / 10000, date / 100 % 100, date % 100);
  *out++ = ' ';
  return WriteOldTime(out, static_cast<int64_t>(stored % 1000000));
}

char* WriteHiresTime(char* out, uint64_t stored, uint32_t scale) {
  constexpr uint64_t kZero = uint64_t{839} * 3600;
  const uint64_t unit = kPowersOfTen[scale];
  const auto number = static_cast<int64_t>(stored - kZero * unit);
  if (number < 0) *out++ = '-';
  const uint64_t seconds = Magnitude(number) / unit;
  out = WriteClock(out, seconds / 3600, seconds / 60 % 60, seconds % 60);
  return WriteFraction(out, Magnitude(number) % unit * kPowersOfTen[6 - scale], scale);
}

char* WriteHiresDateTime(char* out, uint64_t stored, uint32_t scale) {
  const uint64_t seconds = stored / kPowersOfTen[scale];
  const uint64_t days = seconds / 86400;
  out = WriteYearMonthDay(out, days / 32 / 13, days / 32 % 13, days % 32);
  *out++ = ' ';
  out = WriteClock(out, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
  return WriteFraction(out, stored % kPowersOfTen[scale] * kPowersOfTen[6 - scale], scale);
}

// MySQL's form differs only in that its fraction always has an even number of digits.
char* WriteHiresTimestamp(char* out, uint64_t stored, uint32_t scale, const TimeZone& zone) {
  const uint64_t fraction = stored & ((uint64_t{1} << FractionBits(scale)) - 1);
  if (fraction >= kPowersOfTen[scale]) FailOutOfRange();
  return WriteTimestamp(out, stored - fraction + fraction * kPowersOfTen[scale % 2], scale, zone);
}

}  // namespace millrace::rows
