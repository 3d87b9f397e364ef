#pragma once

#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "server/config/configuration.h"

namespace millrace::cli {

enum ExitCode : int {
  kSuccess = 0,
  kFailure = 1,      // A check or the stream failed.
  kUsage = 2,        // Bad arguments or configuration.
  kUnavailable = 3,  // The port, the data folder or the source cannot be had.
};

struct ConfArguments {
  std::filesystem::path folder;
  std::vector<std::string> definitions;  // key=value

  config::Configuration Load() const;
};

// How `tail` and `decode` print.
struct PrintArguments {
  bool json = false;
  bool statements = false;
  std::string filter;
  std::string time_zone;
};

struct TailArguments {
  std::string url;
  std::filesystem::path password_file;
  PrintArguments print;
};

struct DecodeArguments {
  std::vector<std::filesystem::path> files;
  std::filesystem::path schema_file;
  PrintArguments print;
};

// What `schema` and `cursor` work on.
struct DestinationArguments {
  ConfArguments conf;
  std::string destination;  // May be empty if there is only one.
};

struct SchemaArguments {
  DestinationArguments target;
  std::string table;  // schema.table
  std::string position;
  std::filesystem::path file;
  std::optional<int16_t> client_id;
  bool confirmed = false;
};

struct CursorArguments {
  DestinationArguments target;
  std::optional<int16_t> client_id;
  std::string position;
  std::string gtids;
  bool confirmed = false;
};

struct DefinitionArguments {
  DestinationArguments target;
  bool confirmed = false;
};

// For `status` and `switchover`, which need only ZooKeeper.
struct ClusterArguments {
  ConfArguments conf;
  std::string zookeeper;  // In place of `conf`.
  std::string destination;
  std::string successor;
  bool json = false;
};

struct ApplyArguments {
  std::vector<std::string> servers;
  std::string zookeeper;
  std::string zookeeper_user;
  std::string destination = "example";
  std::optional<int16_t> client_id;
  bool server_tls = false;
  std::filesystem::path server_ca;
  std::string user;
  std::filesystem::path password_file;
  std::string filter = R"(.*\..*)";
  std::string target;
  std::filesystem::path target_password_file;
  std::vector<std::string> mapping;
  std::string ddl = "lossless";
  size_t workers = 4;
  size_t group = 500;
  bool allows_triggers = false;
  bool allows_empty_target = false;
  std::filesystem::path spill_folder = "/var/tmp";
  std::string metrics_host = "127.0.0.1";
  uint16_t metrics_port = 0;
};

struct SnapshotArguments {
  ConfArguments conf;
  std::vector<std::string> words;  // A destination and an action, in any order.
  std::string destination;
  std::string tables;
  std::string where;
  std::optional<int16_t> client_id;
  std::optional<uint32_t> rate;
};

struct VerifyArguments {
  std::string source;
  std::filesystem::path source_password_file;
  std::string target;
  std::filesystem::path target_password_file;
  std::string tables;
  std::vector<std::string> mapping;
  std::string applier;
  uint32_t wait = 30;  // Seconds.
  size_t most_keys = 1000;
  bool json = false;
  bool repairs = false;
  DestinationArguments stream;
  std::optional<int16_t> client_id;
};

struct CompareArguments {
  std::string canal;
  std::string server;
  std::string destination;
  std::string user;
  std::filesystem::path password_file;
  uint64_t rows = 100'000;
};

// To be called before any thread starts, so that only a wait for the set sees SIGINT and SIGTERM.
sigset_t BlockStopSignals();
// A mysql:// URL, with the password from the file, else the URL, else MILLRACE_PASSWORD.
config::MysqlSettings ServerAt(const std::string& url, const std::filesystem::path& password_file);

// Each may throw an Error instead of returning.
ExitCode Serve(const ConfArguments& arguments);
ExitCode HashPassword();
ExitCode Check(const ConfArguments& arguments);
ExitCode Tail(const TailArguments& arguments);
ExitCode Decode(const DecodeArguments& arguments);
ExitCode ShowSchema(const SchemaArguments& arguments);
ExitCode LogSchema(const SchemaArguments& arguments);
ExitCode DiffSchema(const SchemaArguments& arguments);
ExitCode SetSchema(const SchemaArguments& arguments);
ExitCode RebuildSchema(const SchemaArguments& arguments);
ExitCode ExportSchemaToCanal(const SchemaArguments& arguments);
ExitCode ShowCursors(const CursorArguments& arguments);
ExitCode SetCursor(const CursorArguments& arguments);
ExitCode RemoveCursor(const CursorArguments& arguments);
ExitCode AcceptGtids(const CursorArguments& arguments);
ExitCode AdmitConsumers(const CursorArguments& arguments);
ExitCode ShowDefinition(const DefinitionArguments& arguments);
ExitCode SetDefinition(const DefinitionArguments& arguments);
ExitCode Apply(const ApplyArguments& arguments);
ExitCode ShowAppliers(const ApplyArguments& arguments);
ExitCode DecideHeld(const ApplyArguments& arguments, const std::string& id, bool approved);
ExitCode RemoveApplier(const ApplyArguments& arguments, const std::string& name);
ExitCode Snapshot(const SnapshotArguments& arguments);
ExitCode Verify(const VerifyArguments& arguments);
ExitCode Compare(const CompareArguments& arguments);
ExitCode ShowStatus(const ClusterArguments& arguments);
ExitCode SwitchOver(const ClusterArguments& arguments);

}  // namespace millrace::cli
