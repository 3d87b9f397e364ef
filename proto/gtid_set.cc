#include "proto/gtid_set.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>

#include "base/byte_reader.h"
#include "base/text.h"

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

std::string Gtid::ToString() const {
  std::string text;
  AppendTo(text);
  return text;
}

void Gtid::AppendTo(std::string& out) const {
  if (!mariadb) return AppendNumber(out += source, ':', number);
  AppendNumber(out += std::to_string(mariadb->domain), '-', mariadb->server_id);
  AppendNumber(out, '-', number);
}

std::vector<Gtid> ParseMariaDbGtids(std::string_view text) {
  std::vector<Gtid> gtids;
  for (const std::string_view item : SplitList(text, ',')) {
    std::vector<std::string_view> parts = SplitList(item, '-');
    parts.resize(3);
    const auto domain = ParseNumber<uint32_t>(parts[0]);
    const auto server_id = ParseNumber<uint32_t>(parts[1]);
    const uint64_t number = NumberOrZero(parts[2]);
    if (std::ranges::count(item, '-') != 2 || !domain || !server_id || number == 0 ||
        number > kMaxNumber) {
      Fail(ErrorKind::kInvalid, "'{}' is not a GTID set such as <uuid>:1-42, or MariaDB's 0-1-42",
           item);
    }
    gtids.push_back({.number = number, .mariadb = Gtid::MariaDb{*domain, *server_id}});
  }
  return gtids;
}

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
    if (item.find(':') == std::string_view::npos) {
      const Gtid gtid = ParseMariaDbGtids(item).at(0);
      if (set.domains_.contains(gtid.mariadb->domain)) {
        Fail(ErrorKind::kInvalid, "the GTID position '{}' names a domain twice", text);
      }
      set.Add(gtid);
      continue;
    }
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
      const auto first = ParseNumber<uint64_t>(Trim(part.substr(0, dash)));
      const auto last = dash == std::string_view::npos
                            ? first
                            : ParseNumber<uint64_t>(Trim(part.substr(dash + 1)));
      if (!first || !last || *first == 0 || *first > *last || *last > kMaxNumber) {
        Fail(ErrorKind::kInvalid, "'{}' in the GTID set '{}' is not a range such as 1-42", part,
             item);
      }
      set.Add(source, *first, *last);
    }
  }
  return set;
}

GtidSet GtidSet::Only(std::string_view text) {
  GtidSet set = Parse(text);
  for (auto& [id, domain] : set.domains_) {
    domain.numbers.front().first = domain.last();
    domain.is_position = false;
  }
  return set;
}

std::optional<GtidSet> GtidSet::After(const std::vector<Gtid>& gtids) {
  GtidSet set;
  std::map<uint32_t, bool> in_order;
  for (const Gtid& gtid : gtids) {
    in_order[gtid.mariadb->domain] = set.IsFollowedBy(gtid);
    set.Add(gtid);
  }
  if (!std::ranges::all_of(in_order, [](const auto& domain) { return domain.second; })) return {};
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

std::string GtidSet::Brief(size_t most_bytes) const {
  std::string text = ToString();
  if (text.size() <= most_bytes) return text;
  const size_t comma = text.rfind(',', most_bytes);
  return text.substr(0, comma != std::string::npos ? comma : text.rfind(':', most_bytes)) +
         " and more";
}

size_t GtidSet::memory() const {
  constexpr size_t kBytesPerNode = 160;  // With its key and the allocator's overhead.
  size_t intervals = domains_.size();
  for (const auto& [source, numbers] : sources_) intervals += numbers.size();
  return (sources_.size() + domains_.size()) * kBytesPerNode + intervals * sizeof(Interval);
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
  bool first = sources_.empty();
  for (const auto& [id, domain] : domains_) {
    if (!std::exchange(first, false)) out += ',';
    AppendDomain(out, id, domain);
  }
}

void GtidSet::AppendDomain(std::string& out, uint32_t id, const Domain& domain) {
  const auto append = [&](uint64_t number) {
    if (number == domain.last() && domain.server_id) {
      Gtid{.number = number, .mariadb = Gtid::MariaDb{id, *domain.server_id}}.AppendTo(out);
    } else {
      fmt::format_to(std::back_inserter(out), "{}-*-{}", id, number);
    }
  };
  for (const Interval& interval : domain.numbers) {
    if (!domain.is_position && interval.first != interval.last) {
      append(interval.first);
      out += "..";
    }
    append(interval.last);
    if (interval.last != domain.last()) out += ',';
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

uint64_t GtidSet::RunStart(const Gtid& gtid) const {
  return std::ranges::lower_bound(sources_.at(gtid.source), gtid.number, {}, &Interval::last)
      ->first;
}

bool GtidSet::Contains(const Gtid& gtid) const {
  if (!gtid.mariadb) {
    const auto found = sources_.find(gtid.source);
    return found != sources_.end() && Has(found->second, gtid.number);
  }
  const auto found = domains_.find(gtid.mariadb->domain);
  if (found == domains_.end()) return false;
  const Domain& domain = found->second;
  const bool of_other_server = gtid.number == domain.last() && domain.server_id &&
                               domain.server_id != gtid.mariadb->server_id;
  return !of_other_server && Has(domain.numbers, gtid.number);
}

bool GtidSet::IsFollowedBy(const Gtid& gtid) const {
  const auto found = domains_.find(gtid.mariadb->domain);
  return found == domains_.end() || found->second.last() < gtid.number;
}

std::vector<Gtid> GtidSet::DomainEnds() const {
  std::vector<Gtid> ends;
  for (const auto& [id, domain] : domains_) {
    if (!domain.server_id) continue;
    ends.push_back({.number = domain.last(), .mariadb = Gtid::MariaDb{id, *domain.server_id}});
  }
  return ends;
}

GtidSet GtidSet::Minus(const GtidSet& other) const {
  GtidSet rest;
  for (const auto& [source, intervals] : sources_) {
    const auto cuts = other.sources_.find(source);
    Intervals left = cuts == other.sources_.end() ? intervals : Subtract(intervals, cuts->second);
    if (!left.empty()) rest.sources_[source] = std::move(left);
  }
  for (const auto& [id, domain] : domains_) {
    const auto cuts = other.domains_.find(id);
    Intervals left = cuts == other.domains_.end() ? domain.numbers
                                                  : Subtract(domain.numbers, cuts->second.numbers);
    if (!left.empty()) rest.domains_[id] = {.numbers = std::move(left), .is_position = false};
  }
  // Servers that have diverged use one number for different transactions, so compare server ids.
  for (const Gtid& end : DomainEnds()) {
    if (other.Contains(end)) continue;
    Domain& left = rest.domains_[end.mariadb->domain];
    Insert(left.numbers, {end.number, end.number});
    left.server_id = end.mariadb->server_id;
    left.is_position = false;
  }
  return rest;
}

void GtidSet::Add(const Gtid& gtid) {
  if (!gtid.mariadb) return Add(gtid.source, gtid.number, gtid.number);
  Domain& domain = domains_[gtid.mariadb->domain];
  if (domain.numbers.empty() || domain.last() < gtid.number) {
    domain.server_id = gtid.mariadb->server_id;
  }
  Insert(domain.numbers, {1, gtid.number});
}

void GtidSet::Add(const std::string& source, uint64_t first, uint64_t last) {
  Insert(sources_[source], {first, last});
}

void GtidSet::Add(const GtidSet& other) {
  for (const auto& [source, intervals] : other.sources_) {
    for (const Interval& interval : intervals) Add(source, interval.first, interval.last);
  }
  for (const auto& [id, added] : other.domains_) {
    Domain& domain = domains_.try_emplace(id, added).first->second;
    if (domain.last() < added.last()) domain.server_id = added.server_id;
    domain.is_position &= added.is_position;
    for (const Interval& interval : added.numbers) Insert(domain.numbers, interval);
  }
}

void GtidSet::Insert(Intervals& intervals, Interval added) {
  const auto [first, last] = added;
  const auto begin = std::ranges::lower_bound(intervals, first - 1, {}, &Interval::last);
  const auto end = std::ranges::upper_bound(begin, intervals.end(), last + 1, {}, &Interval::first);
  if (begin == end) {
    intervals.insert(begin, added);
    return;
  }
  *begin = {std::min(first, begin->first), std::max(last, (end - 1)->last)};
  intervals.erase(begin + 1, end);
}

bool GtidSet::Has(const Intervals& intervals, uint64_t number) {
  const auto interval = std::ranges::lower_bound(intervals, number, {}, &Interval::last);
  return interval != intervals.end() && interval->first <= number;
}

GtidSet::Intervals GtidSet::Subtract(const Intervals& intervals, const Intervals& cuts) {
  Intervals rest;
  for (auto [first, last] : intervals) {
    auto cut = std::ranges::lower_bound(cuts, first, {}, &Interval::last);
    for (; cut != cuts.end() && cut->first <= last; ++cut) {
      if (cut->first > first) rest.push_back({first, cut->first - 1});
      first = cut->last + 1;
    }
    if (first <= last) rest.push_back({first, last});
  }
  return rest;
}

}  // namespace millrace
