#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// The identity of one transaction.
struct Gtid {
  std::string source;  // "uuid" or "uuid:tag", in lower case.
  uint64_t number = 0;

  std::string ToString() const;
  bool operator==(const Gtid&) const = default;
};

// The Gtid::source of 16 UUID bytes and a tag, which may be empty. Throws kCorrupt for a bad tag.
std::string GtidSource(std::string_view uuid, std::string_view tag = {});

// A set of transactions, as MySQL's gtid_executed is. Tags are supported.
class GtidSet {
 public:
  // Takes MySQL's text in any case, with blanks and line breaks. Throws kInvalid.
  static GtidSet Parse(std::string_view text);
  // The set of just the transaction whose Gtid::ToString is `text`. Throws kInvalid.
  static GtidSet Only(std::string_view text) { return Parse(text); }
  // Takes the body of a Previous_gtids event. Throws kCorrupt.
  static GtidSet Decode(std::string_view bytes);

  // "uuid:1-5:7:tag:1,uuid2:1-9": lower case, ordered, without blanks.
  std::string ToString() const;
  void AppendTo(std::string& out) const;
  // The form that a dump request carries; the one of MySQL 8.3 only if a tag needs it.
  std::string Encode() const;

  bool empty() const { return sources_.empty(); }
  bool Contains(const Gtid& gtid) const;
  bool IsSubsetOf(const GtidSet& other) const { return Minus(other).empty(); }
  GtidSet Minus(const GtidSet& other) const;

  void Add(const Gtid& gtid) { Add(gtid.source, gtid.number, gtid.number); }
  void Add(const std::string& source, uint64_t first, uint64_t last);
  void Add(const GtidSet& other);

  bool operator==(const GtidSet&) const = default;

 private:
  struct Interval {
    uint64_t first;
    uint64_t last;
    bool operator==(const Interval&) const = default;
  };

  // Each list is ordered and not empty, and its intervals neither overlap nor touch.
  std::map<std::string, std::vector<Interval>> sources_;
};

}  // namespace millrace
