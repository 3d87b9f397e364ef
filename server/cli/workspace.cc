#include "server/cli/workspace.h"

#include <cctz/time_zone.h>

#include <algorithm>

#include "coordinator/meta_file.h"
#include "proto/error.h"
#include "proto/text.h"
#include "server/encode/text_encoder.h"
#include "server/source/locate.h"

namespace millrace::cli {
namespace {

config::DestinationSettings SettingsOf(const DestinationArguments& arguments) {
  const config::Configuration configuration = arguments.conf.Load();
  const std::vector<std::string> names = configuration.DestinationNames();
  const std::string name =
      arguments.destination.empty() && names.size() == 1 ? names[0] : arguments.destination;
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

Workspace::Workspace(const DestinationArguments& arguments)
    : settings_(SettingsOf(arguments)),
      cursors_(std::make_unique<coordinator::MetaFile>(
          settings_.data_folder, settings_.name,
          SourceAddress{settings_.source.host, settings_.source.port})),
      record_(cursors_->Load().value_or(coordinator::DestinationRecord())) {}

const history::Archive& Workspace::archive() {
  return archive_ ? *archive_ : archive_.emplace(settings_.history, settings_.name);
}

source::Source& Workspace::source() {
  return source_ ? *source_ : source_.emplace(settings_.source, std::stop_token());
}

Cursor Workspace::NewestCursor() const {
  const std::optional<Cursor> cursor = record_.NewestCursor();
  if (!cursor) {
    Fail(ErrorKind::kRefused, "{} has no schema history yet; let `millrace serve` start it first",
         settings_.name);
  }
  return *cursor;
}

Position Workspace::Locate(const std::string& text) {
  if (text == "now") return source().Present();
  const config::StartSettings place = ParsePlace(std::string(Trim(text)));
  return *source::LocateStart(source(), place);
}

void Workspace::HoldOffPruning() { archive().store().ClaimPruning(settings_.name); }

void Workspace::Edit(const std::function<void(coordinator::DestinationRecord&)>& change) {
  cursors_->Edit(change);
}

void PrintLine(std::string_view line) { fmt::print("{}\n", encode::Printable(line)); }

std::string FormatTime(int64_t seconds) {
  return cctz::format("%Y-%m-%d %H:%M:%S%Ez", std::chrono::system_clock::from_time_t(seconds),
                      cctz::local_time_zone());
}

ExitCode AskForConfirmation() {
  PrintLine("Nothing was changed. Add --yes to go ahead.");
  return kFailure;
}

}  // namespace millrace::cli
