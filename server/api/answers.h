#pragma once

#include "base/text.h"
#include "server/admin/check.h"
#include "server/admin/removal.h"
#include "server/api/call.h"

// These functions make the answers that several operations share.
namespace millrace::api {

inline Json AnswerChange(Call& call, const admin::Change& change) {
  if (change.created) call.status = 201;
  call.detail = change.keys.empty() ? "no change"
                                    : fmt::format("revision {} changes {}", change.revision,
                                                  Join(change.keys, ", "));
  return {{"revision", change.revision}, {"notes", change.notes}};
}

inline Json AnswerRemoval(const Call& call, const admin::Removal& removal) {
  return {{"removed", !call.Flag("dryRun")}, {"losses", removal.losses}, {"notes", removal.notes}};
}

// `check` takes the function that gets each finding, and returns how many have failed.
Json AnswerCheck(const auto& check) {
  using enum admin::Finding::Kind;
  Json findings = Json::array();
  const size_t failures = check([&findings](const admin::Finding& finding) {
    const char* kind = finding.kind == kOk        ? "ok"
                       : finding.kind == kWarning ? "warning"
                                                  : "failure";
    if (finding.kind >= kOk) findings.push_back({{"kind", kind}, {"text", finding.text}});
  });
  return {{"ok", failures == 0}, {"findings", findings}};
}

}  // namespace millrace::api
