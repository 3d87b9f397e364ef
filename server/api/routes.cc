#include "server/api/routes.h"

#include <array>

#include "server/api/operations.h"

namespace millrace::api {
namespace {

Json GetDescription(Call& /*call*/) {
  constexpr auto kFiles = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "openapi.inc"
  });
  return Json::parse(kFiles[0].second);
}

constexpr std::string_view kEdit = "properties baseRevision comment";

// openapi.json describes each, and a test compares the two.
constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/openapi.json", GetDescription, ""},
    {"GET", "/server", GetServer, ""},
    {"PUT", "/secrets/{name}", PutSecret, "value replace"},
    {"GET", "/destinations", ListDestinations, ""},
    {"GET", "/destinations/{d}", GetDestination, ""},
    {"PUT", "/destinations/{d}", PutDestination, kEdit},
    {"PATCH", "/destinations/{d}", PatchDestination, kEdit},
    {"DELETE", "/destinations/{d}", DeleteDestination, "dryRun"},
    {"POST", "/destinations/{d}/check", CheckDestination, "properties", true},
    {"POST", "/destinations/{d}/tables", ListTables, "properties", true},
    {"POST", "/destinations/{d}/pause", Pause, ""},
    {"POST", "/destinations/{d}/resume", Resume, ""},
    {"POST", "/destinations/{d}/switchover", SwitchOver, "to"},
    {"GET", "/destinations/{d}/revisions", ListRevisions, ""},
    {"POST", "/destinations/{d}/revisions/{n}/restore", RestoreRevision, "baseRevision comment"},
    {"GET", "/destinations/{d}/outputs", ListOutputs, ""},
    {"GET", "/destinations/{d}/outputs/{o}", GetOutput, ""},
    {"PUT", "/destinations/{d}/outputs/{o}", PutOutput, kEdit},
    {"DELETE", "/destinations/{d}/outputs/{o}", DeleteOutput, "dryRun"},
    {"POST", "/destinations/{d}/outputs/{o}/check", CheckOutput, "properties", true},
    {"POST", "/destinations/{d}/outputs/{o}/pause", Pause, ""},
    {"POST", "/destinations/{d}/outputs/{o}/resume", Resume, ""},
    {"GET", "/destinations/{d}/outputs/{o}/rows", ListRows, ""},
    {"POST", "/destinations/{d}/outputs/{o}/rows/{id}/set-aside", SetRowAside, ""},
    {"DELETE", "/destinations/{d}/outputs/{o}/rows/{id}", DiscardRow, ""},
    {"POST", "/destinations/{d}/outputs/{o}/retry", RetryRows, ""},
    {"GET", "/destinations/{d}/outputs/{o}/statements", ListStatements, ""},
    {"POST", "/destinations/{d}/outputs/{o}/statements/{id}/approve", ApproveStatement, ""},
    {"POST", "/destinations/{d}/outputs/{o}/statements/{id}/skip", SkipStatement, ""},
    {"GET", "/destinations/{d}/consumers/{c}/cursor", GetCursor, ""},
    {"POST", "/destinations/{d}/consumers/{c}/cursor", MoveCursor, "position dryRun confirm"},
    {"DELETE", "/destinations/{d}/consumers/{c}", DeleteConsumer, "dryRun"},
    {"GET", "/destinations/{d}/consumers/{c}/snapshot", GetSnapshot, ""},
    {"POST", "/destinations/{d}/consumers/{c}/snapshot", StartSnapshot, "tables where rate"},
    {"POST", "/destinations/{d}/consumers/{c}/snapshot/pause", PauseSnapshot, "rate"},
    {"POST", "/destinations/{d}/consumers/{c}/snapshot/resume", ResumeSnapshot, "rate"},
    {"POST", "/destinations/{d}/consumers/{c}/snapshot/cancel", CancelSnapshot, "rate"},
    {"GET", "/destinations/{d}/consumers/{c}/passed", HasPassed, "position wait"},
});

}  // namespace

std::span<const Route> AllRoutes() { return kRoutes; }

}  // namespace millrace::api
