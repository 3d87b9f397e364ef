#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <functional>
#include <map>
#include <stop_token>
#include "coordinator/ensemble.h"
#include "net/tls_filter.h"
#include "net/tls_settings.h"
#include "proto/cursor_json.h"
#include "server/config/mq_settings.h"
#include "server/filter/filter_settings.h"

namespace millrace::config {

// These plain structs hold the checked settings of the server and of each destination.

using net::TlsMode;
using net::TlsSettings;

// MysqlSettings says how to reach a source, a target or the shared schema history.
struct MysqlSettings {
  std::string host = "127.0.0.1";
  uint16_t port = 3306;
  std::string user;
  net::Reloadable<std::string> password;
  TlsSettings tls;
  uint32_t replica_id = 0;  // 0 picks one for each connection.
  // The heartbeat period to ask of the source. A link that is silent for three periods is dead.
  std::chrono::milliseconds heartbeat{5000};
  std::vector<std::string> allowed_row_images;  // Upper case; empty allows all.
  bool statements_as_text = false;              // Statement-format DML is passed on, not refused.
  std::chrono::seconds reply_timeout{60};       // Of an SQL statement.
  std::stop_token stop;                         // Cancels what `apply` does on a target.

  SourceAddress address() const { return {host, port}; }
  bool operator==(const MysqlSettings&) const = default;
};

struct FailoverSettings {
  std::vector<MysqlSettings> standbys;
  bool probes = false;
  bool switches = false;  // It probes, may switch, and has a standby.
  std::string probe_sql = "select 1";
  std::chrono::seconds probe_period{5};
  int tolerated_failures = 3;
  // How far a cursor without GTIDs goes back on another server. Only set with a standby.
  std::optional<std::chrono::seconds> rewind;
};

struct SharedHistorySettings {
  MysqlSettings server;
  std::string database;

  std::string ToString() const { return server.address().ToString() + "/" + database; }
  bool operator==(const SharedHistorySettings&) const = default;
};

struct HistorySettings {
  std::filesystem::path file;                   // The embedded store.
  std::optional<SharedHistorySettings> shared;  // If set, it is used instead.
  std::chrono::hours prune_period{24};          // 0 never prunes.
  std::chrono::hours expiry{360};
  std::chrono::milliseconds drift_period{3'600'000};  // 0 never compares.
};

// Where a destination without a cursor starts. With nothing set, it starts at the present.
struct StartSettings {
  std::optional<GtidSet> gtids;
  std::string file;
  std::optional<uint64_t> offset;  // Only with `file`.
  std::optional<int64_t> timestamp_ms;
};

struct BufferSettings {
  size_t entries = 16384;
  size_t unit_bytes = 1024;
  bool count_entries = false;  // ITEMSIZE: a get's size counts entries, not units.
  bool isolate_ddl = false;
  bool eager = false;  // Every waiting get is answered at the first complete transaction.

  size_t most_bytes() const { return entries * unit_bytes; }
};

// CopySettings are those of a mysql output. They mean what the options of `millrace apply` do.
struct CopySettings {
  MysqlSettings target;
  std::string mapping;  // Rules, between commas.
  std::string ddl = "lossless";
  uint32_t workers = 4;
  uint32_t group = 500;
  bool allows_triggers = false;
  bool allows_empty_target = false;
  bool allows_existing_rows = false;  // The command always does.
};

struct OutputSettings {
  std::string name;  // Empty for the output that canal.serverMode makes.
  std::string type;
  int16_t client_id = 0;
  bool has_chosen_id = false;  // Otherwise the id comes from the name.
  std::string filter;
  bool takes_snapshot = false;
  uint64_t snapshot_rate = 0;
  bool sets_rows_aside = false;
  // It has one of these, unless its type is unknown.
  std::optional<MqSettings> mq;
  std::optional<CopySettings> copy;
  std::string digest;    // Of the values that it was read from.
  std::string obstacle;  // Why this node cannot run it; empty if it can.

  // An output of that type, with every default. It has neither `mq` nor `copy` for an unknown type.
  static OutputSettings OfType(std::string name, std::string type);
  std::string key(std::string_view rest) const {
    return "millrace.output." + name + "." + std::string(rest);
  }
};

struct DestinationSettings {
  std::string name;
  MysqlSettings source;
  FailoverSettings failover;
  StartSettings start;
  filter::FilterSettings filter;
  BufferSettings buffer;
  bool lazy = false;
  bool show_gtids = false;
  std::string time_zone;  // Empty keeps the stored one, or takes the process's at first start.
  std::filesystem::path data_folder;  // This destination's own; it holds meta.dat.
  HistorySettings history;
  std::chrono::milliseconds flush_period{1000};
  // A consumer that sends no request for this long gives up its binlog connection.
  std::chrono::milliseconds consumer_idle{600'000};
  size_t max_consumers = 64;
  std::optional<MqSettings> mq;
  std::optional<SnapshotRequest> initial_snapshot;  // For a consumer that has no cursor.
  uint64_t snapshot_rate = 0;
  std::map<std::string, OutputSettings> outputs;  // The named ones.
  std::string digest;     // Of the values that all but `outputs` was read from.
  uint32_t revision = 0;  // Of the admin API's definition; 0 if the destination belongs to files.
  // With a revision: the keys of canal.properties that decide what it delivers where the definition
  // is silent, and the way to get these settings with a cluster's values of those keys.
  std::map<std::string, std::string> inherited;
  std::function<DestinationSettings(const std::map<std::string, std::string>& inherited)>
      with_inherited;

  // The standby at that address, if there is one; else `source`.
  const MysqlSettings& SourceAt(const std::optional<SourceAddress>& address) const {
    for (const MysqlSettings& standby : failover.standbys) {
      if (standby.address() == address) return standby;
    }
    return source;
  }
};

struct ClusterSettings {
  coordinator::Ensemble ensemble;
  std::string host;  // The address given to clients; empty for this machine's first.
  std::chrono::milliseconds balance_period{30'000};  // 0 never moves a leader.
  std::string node_name;  // Lasts across restarts; empty for the node's address.
};

struct ServerSettings {
  ServerMode mode = ServerMode::kTcp;
  std::string bind_address;          // Empty means every interface.
  bool loopback_by_default = false;  // Neither canal.ip nor canal.passwd is set.
  uint16_t port = 11111;
  uint16_t metrics_port = 11112;  // 0 is none.
  std::string user;
  // The 20 bytes of SHA1(SHA1(password)); empty admits anyone.
  net::Reloadable<std::string> password_hash;
  bool auto_scan = false;
  std::chrono::seconds scan_interval{5};
  size_t max_connections = 1024;
  std::chrono::milliseconds login_timeout{10'000};
  std::optional<net::TlsIdentity> client_tls;
  std::optional<net::TlsIdentity> http_tls;
  bool logs_json = false;
  std::optional<ClusterSettings> cluster;
  net::Reloadable<std::string> admin_password_hash;  // As `password_hash`; empty turns the API off.
  std::filesystem::path secrets_folder;
};

}  // namespace millrace::config
