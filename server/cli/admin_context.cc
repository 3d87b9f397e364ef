#include "server/cli/admin_context.h"

#include <cctz/time_zone.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "server/destination/definition.h"
#include "server/destination/takeover.h"
#include "server/format/text_encoder.h"
#include "server/source/locate.h"

namespace millrace::cli {
namespace {

config::DestinationSettings SettingsOf(const config::Configuration& configuration,
                                       const std::string& destination) {
  const std::vector<std::string> names = configuration.DestinationNames();
  const std::string name = destination.empty() && names.size() == 1 ? names[0] : destination;
  if (std::ranges::count(names, name) == 0) {
    Fail(ErrorKind::kInvalid, "--destination must name one of: {}", Join(names, ", "));
  }
  return configuration.LoadDestination(name).settings;
}

config::StartSettings ParsePlace(const std::string& text) {
  for (const char* format : {"%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S%Ez",
                             "%Y-%m-%dT%H:%M:%S%Ez", "%Y-%m-%d %H:%M:%S %Ez"}) {
    if (cctz::time_point<cctz::seconds> time;
        cctz::parse(format, text, cctz::local_time_zone(), &time)) {
      return {.timestamp_ms = time.time_since_epoch().count() * 1000};
    }
  }
  if (cctz::time_point<cctz::seconds> day;
      text.size() == 10 && cctz::parse("%Y-%m-%d", text, cctz::local_time_zone(), &day)) {
    Fail(ErrorKind::kInvalid, "a day needs a time too, as in '{} 00:00:00'", text);
  }
  const size_t colon = text.rfind(':');
  if (const auto offset = ParseInteger<uint64_t>(text.substr(colon + 1));
      offset && colon != std::string::npos && text.find('.') < colon) {
    return {.file = text.substr(0, colon), .offset = offset};
  }
  try {
    if (text.empty()) Fail(ErrorKind::kInvalid, "the position is empty");
    return {.gtids = GtidSet::Parse(text)};
  } catch (const Error& error) {
    Fail(ErrorKind::kInvalid,
         "{}; a position is 'now', FILE:OFFSET, a GTID set, or a time such as "
         "'2025-01-31 18:00:00+08:00'",
         error.what());
  }
}

}  // namespace

AdminContext::AdminContext(const DestinationArguments& arguments)
    : AdminContext(arguments.conf.Load(), arguments.destination) {}

AdminContext::AdminContext(const config::Configuration& configuration,
                           const std::string& destination)
    : files_(SettingsOf(configuration, destination)),
      settings_(files_),
      access_(configuration.server().settings),
      cursors_(access_.Open(settings_)) {
  std::optional<coordinator::DestinationRecord> stored = cursors_->Load();
  has_no_record_ = !stored;
  if (stored) record_ = *std::move(stored);
  FollowStoredDefinition();
}

void AdminContext::FollowStoredDefinition() try {
  std::optional<coordinator::DefinitionStore> store = OpenDefinitions();
  if (!store) return;
  const coordinator::DefinitionRecord stored = store->Load();
  if (stored.revisions.contains(coordinator::DigestOf(destination::DefinitionOf(files_)))) {
    settings_ = destination::WithDefinition(files_, stored.current);
  }
} catch (const Error& error) {
  // Cursors can be shown and moved without it, and PlaceOrder checks for itself.
  if (error.kind() == ErrorKind::kUnavailable) throw;
}

const history::SchemaHistory& AdminContext::schemas() {
  return schemas_ ? *schemas_
                  : schemas_.emplace(settings_.history, settings_.name,
                                     destination::InstallationOf(record_));
}

source::Source& AdminContext::source() {
  if (source_) return *source_;
  const auto connect = [this](const config::MysqlSettings& server) -> source::Source& {
    source_settings_ = &server;
    return source_.emplace(server, std::stop_token());
  };
  const config::MysqlSettings& in_use = settings_.SourceAt(record_.standby);
  try {
    return connect(in_use);
  } catch (const Error& failure) {
    if (failure.kind() != ErrorKind::kUnavailable || !settings_.failover.switches) throw;
    for (size_t i = 0; i <= settings_.failover.standbys.size(); ++i) {
      const config::MysqlSettings& other =
          i == 0 ? settings_.source : settings_.failover.standbys[i - 1];
      if (&other == &in_use) continue;
      try {
        connect(other);
      } catch (const Error&) {
        continue;
      }
      PrintLine(fmt::format("{} cannot be reached, so {} is taken as the source.",
                            in_use.address().ToString(), other.address().ToString()));
      return *source_;
    }
    throw;
  }
}

const config::MysqlSettings& AdminContext::source_settings() {
  source();
  return *source_settings_;
}

int16_t AdminContext::Client(std::optional<int16_t> named) const {
  if (named) return *named;
  if (record_.consumers.size() > 1)
    Fail(ErrorKind::kInvalid, "there are {} consumers; choose one with --client-id",
         record_.consumers.size());
  return record_.consumers.empty() ? coordinator::kCanalClientId : record_.consumers.begin()->first;
}

Cursor AdminContext::NewestCursor() const {
  const std::optional<Cursor> cursor = record_.NewestCursor();
  if (!cursor) {
    Fail(ErrorKind::kRefused, "{} has no schema history yet; let `millrace serve` start it first",
         settings_.name);
  }
  return *cursor;
}

Position AdminContext::Locate(const std::string& text) {
  if (text == "now") return source().Present();
  const config::StartSettings place = ParsePlace(std::string(Trim(text)));
  if (place.offset) {
    const Position end = source().Present();
    if (IsBefore(end.file, end.offset, place.file, *place.offset)) {
      Fail(ErrorKind::kInvalid, "the source's binlog ends at {}:{}", end.file, end.offset);
    }
  }
  return *source::LocateStart(source(), place);
}

void AdminContext::HoldOffPruning() {
  if (record_.installation.empty() && !record_.NewestCursor()) {
    record_.incomplete = has_no_record_ && access_.in_cluster() && schemas().NameHasHistory();
    record_.installation = destination::NewInstallationId();
    schemas_.reset();
  }
  schemas().Inherit(source());
  schemas().store().ClaimPruning(schemas().destination());
}

void AdminContext::Edit(const std::function<void(coordinator::DestinationRecord&)>& change) {
  cursors_->Edit([&](coordinator::DestinationRecord& record) {
    if (record.installation.empty()) record.installation = record_.installation;
    if (has_no_record_ && record_.incomplete) record.incomplete = true;
    change(record);
  });
}

void AdminContext::EditCursor(std::optional<int16_t> client_id,
                              const std::function<void(coordinator::DestinationRecord&)>& change) {
  Edit([&](coordinator::DestinationRecord& record) {
    if (client_id ? record.WasEditedSince(record_, *client_id) : record.start != record_.start) {
      Fail(ErrorKind::kRefused,
           "{} has changed while this command ran, and was left as it is; look at `millrace cursor "
           "show`, and run the command again if it is still right",
           client_id ? fmt::format("the cursor of client {}", *client_id) : "the start");
    }
    change(record);
  });
}

tsdb::TableName ParseTableName(std::string_view text) {
  const bool quoted = text.size() > 1 && text.starts_with('`') && text.ends_with('`');
  if (quoted) text = text.substr(1, text.size() - 2);
  const std::string_view separator = quoted ? "`.`" : ".";
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) {
    Fail(ErrorKind::kInvalid, "a table is named schema.table, or `schema`.`table`");
  }
  return {std::string(text.substr(0, at)), std::string(text.substr(at + separator.size()))};
}

void PrintLine(std::string_view line) { fmt::print("{}\n", format::Printable(line)); }

std::string FormatTime(int64_t seconds) {
  return cctz::format("%Y-%m-%d %H:%M:%S%Ez", std::chrono::system_clock::from_time_t(seconds),
                      cctz::local_time_zone());
}

ExitCode AskForConfirmation() {
  PrintLine("Nothing was changed. Add --yes to go ahead.");
  return kFailure;
}

}  // namespace millrace::cli
