#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// Gtid identifies one transaction of MySQL or MariaDB.
struct Gtid {
  struct MariaDb {
    uint32_t domain = 0;
    uint32_t server_id = 0;
    bool operator==(const MariaDb&) const = default;
  };

  std::string source;  // "uuid" or "uuid:tag", in lower case.
  uint64_t number = 0;
  std::optional<MariaDb> mariadb;  // In place of `source`.

  // "uuid:number", or "domain-server-number".
  std::string ToString() const;
  void AppendTo(std::string& out) const;
  bool operator==(const Gtid&) const = default;
};

// The Gtid::source of 16 UUID bytes and a tag, which may be empty. Throws kCorrupt for a bad tag.
std::string GtidSource(std::string_view uuid, std::string_view tag = {});

// MariaDB's "0-1-42,0-2-7", in the order given. Throws kInvalid.
std::vector<Gtid> ParseMariaDbGtids(std::string_view text);

// GtidSet is a set of transactions: MySQL's gtid_executed, with tags, or a MariaDB position, in
// which a GTID stands for itself and all lower numbers of its domain. It is a plain value.
class GtidSet {
 public:
  // Takes either server's text in any case, with blanks and line breaks. Throws kInvalid.
  static GtidSet Parse(std::string_view text);
  // The set of the one transaction whose Gtid::ToString is `text`. Throws kInvalid.
  static GtidSet Only(std::string_view text);
  // Takes the body of a Previous_gtids event. Throws kCorrupt.
  static GtidSet Decode(std::string_view bytes);
  // MariaDB's position after `gtids`. Returns nothing if a domain's last GTID is not its highest,
  // which can happen without gtid_strict_mode: the numbers then do not tell what came first.
  static std::optional<GtidSet> After(const std::vector<Gtid>& gtids);

  // "uuid:1-5:7:tag:1,uuid2:1-9" or "0-1-42,1-2-7": lower case, ordered, without blanks. What Minus
  // leaves of a MariaDB domain is a range, such as "0-*-6..0-1-42", which Parse rejects.
  std::string ToString() const;
  void AppendTo(std::string& out) const;
  // For errors and logs, where a long set would crowd out the cause: the ranges that fit into
  // `most_bytes`, followed by " and more" if any are left out.
  std::string Brief(size_t most_bytes = 1000) const;
  // The binary form for a dump request. It uses MySQL 8.3's format only if a tag requires that.
  std::string Encode() const;

  bool empty() const { return sources_.empty() && domains_.empty(); }
  size_t memory() const;  // About how many bytes a copy takes.
  bool Contains(const Gtid& gtid) const;
  // The first number of the unbroken range that holds `gtid`, a MySQL GTID that must be in the set.
  uint64_t RunStart(const Gtid& gtid) const;
  bool IsSubsetOf(const GtidSet& other) const { return Minus(other).empty(); }
  GtidSet Minus(const GtidSet& other) const;

  // Whether MariaDB's `gtid` has a higher number than all that the set has of its domain.
  bool IsFollowedBy(const Gtid& gtid) const;
  // The last GTID of each of MariaDB's domains.
  std::vector<Gtid> DomainEnds() const;

  void Add(const Gtid& gtid);
  void Add(const std::string& source, uint64_t first, uint64_t last);
  void Add(const GtidSet& other);

  bool operator==(const GtidSet&) const = default;

 private:
  struct Interval {
    uint64_t first;
    uint64_t last;
    bool operator==(const Interval&) const = default;
  };

  // Ordered and not empty; they neither overlap nor touch.
  using Intervals = std::vector<Interval>;

  struct Domain {
    Intervals numbers;
    std::optional<uint32_t> server_id;  // Of the highest number; Minus may cut that one off.
    bool is_position = true;

    uint64_t last() const { return numbers.back().last; }
    bool operator==(const Domain&) const = default;
  };

  static void Insert(Intervals& intervals, Interval added);
  static bool Has(const Intervals& intervals, uint64_t number);
  static Intervals Subtract(const Intervals& intervals, const Intervals& cuts);
  static void AppendDomain(std::string& out, uint32_t id, const Domain& domain);

  std::map<std::string, Intervals> sources_;
  std::map<uint32_t, Domain> domains_;
};

}  // namespace millrace
