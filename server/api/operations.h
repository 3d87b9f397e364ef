#pragma once

#include "server/api/call.h"

// Each function here is one operation of openapi.json. It reads the call, has server/admin do the
// work, and returns the answer's body. routes.cc gives each its path.
namespace millrace::api {

// destination_operations.cc
Json GetServer(Call& call);
Json PutSecret(Call& call);
Json ListDestinations(Call& call);
Json GetDestination(Call& call);
Json PutDestination(Call& call);
Json PatchDestination(Call& call);
Json DeleteDestination(Call& call);
Json CheckDestination(Call& call);
Json ListTables(Call& call);
Json Pause(Call& call);  // These two serve outputs as well.
Json Resume(Call& call);
Json SwitchOver(Call& call);
Json ListRevisions(Call& call);
Json RestoreRevision(Call& call);

// output_operations.cc
Json ListOutputs(Call& call);
Json GetOutput(Call& call);
Json PutOutput(Call& call);
Json DeleteOutput(Call& call);
Json CheckOutput(Call& call);
Json ListRows(Call& call);
Json SetRowAside(Call& call);
Json DiscardRow(Call& call);
Json RetryRows(Call& call);
Json ListStatements(Call& call);
Json ApproveStatement(Call& call);
Json SkipStatement(Call& call);

// consumer_operations.cc
Json GetCursor(Call& call);
Json MoveCursor(Call& call);
Json DeleteConsumer(Call& call);
Json GetSnapshot(Call& call);
Json StartSnapshot(Call& call);
Json PauseSnapshot(Call& call);
Json ResumeSnapshot(Call& call);
Json CancelSnapshot(Call& call);
Json HasPassed(Call& call);

}  // namespace millrace::api
