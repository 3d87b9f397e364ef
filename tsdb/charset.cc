#include "tsdb/charset.h"

#include <algorithm>

#include "base/text.h"

namespace millrace::tsdb {
namespace {

// Both tables are what information_schema lists on MySQL 5.7 to 9.6.
constexpr Charset kCharsets[] = {
    {"armscii8", 1}, {"ascii", 1},   {"big5", 2},   {"binary", 1},  {"cp1250", 1},  {"cp1251", 1},
    {"cp1256", 1},   {"cp1257", 1},  {"cp850", 1},  {"cp852", 1},   {"cp866", 1},   {"cp932", 2},
    {"dec8", 1},     {"eucjpms", 3}, {"euckr", 2},  {"gb18030", 4}, {"gb2312", 2},  {"gbk", 2},
    {"geostd8", 1},  {"greek", 1},   {"hebrew", 1}, {"hp8", 1},     {"keybcs2", 1}, {"koi8r", 1},
    {"koi8u", 1},    {"latin1", 1},  {"latin2", 1}, {"latin5", 1},  {"latin7", 1},  {"macce", 1},
    {"macroman", 1}, {"sjis", 2},    {"swe7", 1},   {"tis620", 1},  {"ucs2", 2},    {"ujis", 3},
    {"utf16", 4},    {"utf16le", 4}, {"utf32", 4},  {"utf8mb3", 3}, {"utf8mb4", 4},
};

struct CollationRange {
  uint32_t first_id;
  uint32_t last_id;
  std::string_view charset;
};

// Sorted by id. Those from 576 on are MariaDB's own, and from 2048 on its uca1400 collations.
constexpr CollationRange kCollations[] = {
    {1, 1, "big5"},          {2, 2, "latin2"},        {3, 3, "dec8"},        {4, 4, "cp850"},
    {5, 5, "latin1"},        {6, 6, "hp8"},           {7, 7, "koi8r"},       {8, 8, "latin1"},
    {9, 9, "latin2"},        {10, 10, "swe7"},        {11, 11, "ascii"},     {12, 12, "ujis"},
    {13, 13, "sjis"},        {14, 14, "cp1251"},      {15, 15, "latin1"},    {16, 16, "hebrew"},
    {18, 18, "tis620"},      {19, 19, "euckr"},       {20, 20, "latin7"},    {21, 21, "latin2"},
    {22, 22, "koi8u"},       {23, 23, "cp1251"},      {24, 24, "gb2312"},    {25, 25, "greek"},
    {26, 26, "cp1250"},      {27, 27, "latin2"},      {28, 28, "gbk"},       {29, 29, "cp1257"},
    {30, 30, "latin5"},      {31, 31, "latin1"},      {32, 32, "armscii8"},  {33, 33, "utf8mb3"},
    {34, 34, "cp1250"},      {35, 35, "ucs2"},        {36, 36, "cp866"},     {37, 37, "keybcs2"},
    {38, 38, "macce"},       {39, 39, "macroman"},    {40, 40, "cp852"},     {41, 42, "latin7"},
    {43, 43, "macce"},       {44, 44, "cp1250"},      {45, 46, "utf8mb4"},   {47, 49, "latin1"},
    {50, 52, "cp1251"},      {53, 53, "macroman"},    {54, 55, "utf16"},     {56, 56, "utf16le"},
    {57, 57, "cp1256"},      {58, 59, "cp1257"},      {60, 61, "utf32"},     {62, 62, "utf16le"},
    {63, 63, "binary"},      {64, 64, "armscii8"},    {65, 65, "ascii"},     {66, 66, "cp1250"},
    {67, 67, "cp1256"},      {68, 68, "cp866"},       {69, 69, "dec8"},      {70, 70, "greek"},
    {71, 71, "hebrew"},      {72, 72, "hp8"},         {73, 73, "keybcs2"},   {74, 74, "koi8r"},
    {75, 75, "koi8u"},       {76, 76, "utf8mb3"},     {77, 77, "latin2"},    {78, 78, "latin5"},
    {79, 79, "latin7"},      {80, 80, "cp850"},       {81, 81, "cp852"},     {82, 82, "swe7"},
    {83, 83, "utf8mb3"},     {84, 84, "big5"},        {85, 85, "euckr"},     {86, 86, "gb2312"},
    {87, 87, "gbk"},         {88, 88, "sjis"},        {89, 89, "tis620"},    {90, 90, "ucs2"},
    {91, 91, "ujis"},        {92, 93, "geostd8"},     {94, 94, "latin1"},    {95, 96, "cp932"},
    {97, 98, "eucjpms"},     {99, 99, "cp1250"},      {101, 124, "utf16"},   {128, 151, "ucs2"},
    {159, 159, "ucs2"},      {160, 183, "utf32"},     {192, 215, "utf8mb3"}, {223, 223, "utf8mb3"},
    {224, 247, "utf8mb4"},   {248, 250, "gb18030"},   {255, 323, "utf8mb4"}, {576, 579, "utf8mb3"},
    {608, 611, "utf8mb4"},   {640, 642, "ucs2"},      {672, 674, "utf16"},   {736, 738, "utf32"},
    {2048, 2303, "utf8mb3"}, {2304, 2559, "utf8mb4"}, {2560, 2815, "ucs2"},  {2816, 3071, "utf16"},
    {3072, 3327, "utf32"},
};

// The default collations that are not "general".
constexpr std::string_view kLanguageDefaults[] = {
    "big5_chinese_ci",     "binary",          "cp932_japanese_ci",  "dec8_swedish_ci",
    "eucjpms_japanese_ci", "euckr_korean_ci", "gb18030_chinese_ci", "gb2312_chinese_ci",
    "gbk_chinese_ci",      "hp8_english_ci",  "latin1_swedish_ci",  "latin5_turkish_ci",
    "sjis_japanese_ci",    "swe7_swedish_ci", "tis620_thai_ci",     "ujis_japanese_ci",
};

// MariaDB adds this to the id of a collation for its NO PAD variant.
constexpr uint32_t kNoPad = 1024;

}  // namespace

bool MayBeSameCharset(std::string_view a, std::string_view b) {
  return a == b || (a == kEitherUtf8 && b.starts_with(a)) || (b == kEitherUtf8 && a.starts_with(b));
}

const Charset* FindCharset(std::string_view name) {
  if (EqualsIgnoringCase(name, "utf8")) name = "utf8mb3";
  for (const Charset& charset : kCharsets) {
    if (EqualsIgnoringCase(charset.name, name)) return &charset;
  }
  return nullptr;
}

const Charset* CharsetOfCollation(std::string_view collation) {
  return FindCharset(collation.substr(0, collation.find('_')));
}

const Charset* CharsetOfCollation(uint32_t collation_id) {
  if (collation_id / kNoPad == 1) collation_id -= kNoPad;
  const auto* range =
      std::ranges::lower_bound(kCollations, collation_id, {}, &CollationRange::last_id);
  if (range == std::end(kCollations) || collation_id < range->first_id) return nullptr;
  return FindCharset(range->charset);
}

std::string DefaultCollation(const Charset& charset, std::string_view logged) {
  for (const std::string_view id : SplitList(logged, ',')) {
    if (CharsetOfCollation(NumberOrZero<uint32_t>(id)) == &charset) return std::string(id);
  }
  for (const std::string_view name : kLanguageDefaults) {
    if (CharsetOfCollation(name) == &charset) return std::string(name);
  }
  return std::string(charset.name) + "_general_ci";
}

}  // namespace millrace::tsdb
