#include "proto/gtid_set.h"

#include <algorithm>
#include <array>
#include <limits>

#include "proto/byte_reader.h"
#include "proto/text.h"

namespace millrace {
namespace {

constexpr size_t kUuidBytes = 16;
constexpr size_t kUuidTextSize = 36;
constexpr size_t kMaxTagSize = 32;
constexpr uint64_t kMaxNumber = std::numeric_limits<int64_t>::max();
constexpr uint64_t kTaggedFormat = 1;

std::optional<std::string> UuidBytes(std::string_view text) {
  std::string hex(text);
  std::erase(hex, '-');
  return hex.size() == 2 * kUuidBytes ? FromHex(hex) : std::nullopt;
}

bool IsTag(std::string_view text) {
  return !text.empty() && text.size() <= kMaxTagSize && (text[0] < '0' || text[0] > '9') &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

void AppendNumber(std::string& out, char separator, uint64_t number) {
  std::array<char, 21> text{separator};
  out.append(text.data(), std::to_chars(&text[1], text.data() + text.size(), number).ptr);
}

}  // namespace

std::string Gtid::ToString() const { return fmt::format("{}:{}", source, number); }

std::string GtidSource(std::string_view uuid, std::string_view tag) {
  std::string text = ToHex(uuid);
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, 1, '-');
  if (tag.empty()) return text;
  if (!IsTag(tag)) Fail(ErrorKind::kCorrupt, "a GTID has a malformed tag");
  return text.append(":").append(tag);
}

GtidSet GtidSet::Parse(std::string_view text) {
  GtidSet set;
  const std::string lower = ToLower(text);
  for (const std::string_view item : SplitList(lower, ',')) {
    const std::vector<std::string_view> parts = SplitList(item, ':');
    const std::optional<std::string> uuid = parts.size() < 2 ? std::nullopt : UuidBytes(parts[0]);
    if (!uuid || IsTag(parts.back())) {
      Fail(ErrorKind::kInvalid, "'{}' is not a GTID set such as <uuid>:1-42", item);
    }
    std::string source = GtidSource(*uuid);
    for (size_t i = 1; i < parts.size(); ++i) {
      const std::string_view part = parts[i];
      if (IsTag(part)) {
        source = GtidSource(*uuid, part);
        continue;
      }
      const size_t dash = part.find('-');
      const auto first = ParseInteger<uint64_t>(Trim(part.substr(0, dash)));
      const auto last = dash == std::string_view::npos
                            ? first
                            : ParseInteger<uint64_t>(Trim(part.substr(dash + 1)));
      if (!first || !last || *first == 0 || *first > *last || *last > kMaxNumber) {
        Fail(ErrorKind::kInvalid, "'{}' in the GTID set '{}' is not a range such as 1-42", part,
             item);
      }
      set.Add(source, *first, *last);
    }
  }
  return set;
}

GtidSet GtidSet::Decode(std::string_view bytes) {
  ByteReader in(bytes);
  const uint64_t head = in.U64();
  const bool tagged = head >> 56 == kTaggedFormat;
  GtidSet set;
  for (uint64_t count = tagged ? head << 8 >> 16 : head; count > 0; --count) {
    const std::string_view uuid = in.Bytes(kUuidBytes);
    const std::string source = GtidSource(uuid, in.Bytes(tagged ? in.U8() / 2 : 0));
    for (uint64_t intervals = in.U64(); intervals > 0; --intervals) {
      const uint64_t first = in.U64();
      const uint64_t end = in.U64();
      if (first == 0 || first >= end || end - 1 > kMaxNumber) {
        Fail(ErrorKind::kCorrupt, "a GTID set holds the range from {} to before {}", first, end);
      }
      set.Add(source, first, end - 1);
    }
  }
  return set;
}

std::string GtidSet::ToString() const {
  std::string text;
  AppendTo(text);
  return text;
}

void GtidSet::AppendTo(std::string& out) const {
  std::string_view uuid;
  for (const auto& [source, intervals] : sources_) {
    if (!uuid.empty() && source.starts_with(uuid)) {
      out.append(source, kUuidTextSize);
    } else {
      if (!uuid.empty()) out += ',';
      out += source;
      uuid = std::string_view(source).substr(0, kUuidTextSize);
    }
    for (const Interval& interval : intervals) {
      AppendNumber(out, ':', interval.first);
      if (interval.last != interval.first) AppendNumber(out, '-', interval.last);
    }
  }
}

std::string GtidSet::Encode() const {
  const bool tagged = std::ranges::any_of(
      sources_, [](const auto& source) { return source.first.size() > kUuidTextSize; });
  const uint64_t count = sources_.size();
  std::string out;
  AppendLittleEndian(out, tagged ? kTaggedFormat << 56 | count << 8 | kTaggedFormat : count, 8);
  for (const auto& [source, intervals] : sources_) {
    out += UuidBytes(source.substr(0, kUuidTextSize)).value();
    if (tagged) {
      const std::string tag = source.substr(std::min(source.size(), kUuidTextSize + 1));
      AppendLittleEndian(out, tag.size() * 2, 1);
      out += tag;
    }
    AppendLittleEndian(out, intervals.size(), 8);
    for (const Interval& interval : intervals) {
      AppendLittleEndian(out, interval.first, 8);
      AppendLittleEndian(out, interval.last + 1, 8);
    }
  }
  return out;
}

bool GtidSet::Contains(const Gtid& gtid) const {
  const auto found = sources_.find(gtid.source);
  if (found == sources_.end()) return false;
  const auto interval = std::ranges::lower_bound(found->second, gtid.number, {}, &Interval::last);
  return interval != found->second.end() && interval->first <= gtid.number;
}

GtidSet GtidSet::Minus(const GtidSet& other) const {
  static const std::vector<Interval> kNone;
  GtidSet rest;
  for (const auto& [source, intervals] : sources_) {
    const auto found = other.sources_.find(source);
    const std::vector<Interval>& cuts = found == other.sources_.end() ? kNone : found->second;
    for (auto [first, last] : intervals) {
      auto cut = std::ranges::lower_bound(cuts, first, {}, &Interval::last);
      for (; cut != cuts.end() && cut->first <= last; ++cut) {
        if (cut->first > first) rest.Add(source, first, cut->first - 1);
        first = cut->last + 1;
      }
      if (first <= last) rest.Add(source, first, last);
    }
  }
  return rest;
}

void GtidSet::Add(const std::string& source, uint64_t first, uint64_t last) {
  std::vector<Interval>& intervals = sources_[source];
  const auto begin = std::ranges::lower_bound(intervals, first - 1, {}, &Interval::last);
  const auto end = std::ranges::upper_bound(begin, intervals.end(), last + 1, {}, &Interval::first);
  if (begin == end) {
    intervals.insert(begin, {first, last});
    return;
  }
  *begin = {std::min(first, begin->first), std::max(last, (end - 1)->last)};
  intervals.erase(begin + 1, end);
}

void GtidSet::Add(const GtidSet& other) {
  for (const auto& [source, intervals] : other.sources_) {
    for (const Interval& interval : intervals) Add(source, interval.first, interval.last);
  }
}

}  // namespace millrace
