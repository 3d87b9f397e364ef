#pragma once

#include "server/admin/admin_context.h"
#include "server/admin/destinations.h"
#include "server/apply/records/record_admin.h"

// These operations define and steer a destination's named outputs. Their properties lack the prefix
// millrace.output.NAME. Edits are those of admin/destinations.h. An unknown output is NotFound.
namespace millrace::admin {

// A destination's properties with those of one output replaced. Empty ones take it out.
Properties WithOutput(Properties destination, const std::string& output,
                      const Properties& properties);
Properties PropertiesOfOutput(const Properties& destination, const std::string& output);

// The destination's settings as they would be with that output. It asks no server but ZooKeeper.
config::DestinationSettings ValidateOutput(Stores& stores, const std::string& destination,
                                           const std::string& output, Properties properties);

// `change` gets the output's present properties, which are empty if it is new. Change::created
// tells whether it was.
Change EditOutput(Stores& stores, const std::string& destination, const std::string& output,
                  const std::function<void(Properties&)>& change, const EditOptions& options);

// Pauses or resumes an output, or without one all of the destination. It works for either owner.
// Throws kRefused while a node that would ignore a pause may lead.
void SetPaused(Stores& stores, const std::string& destination,
               const std::optional<std::string>& output, bool paused);

// These two are for the DDL that a mysql output holds. They ask its target.
std::vector<apply::PendingStatement> ListStatements(const AdminContext& context,
                                                    const std::string& output);
std::string DecideStatement(const AdminContext& context, const std::string& output,
                            const std::string& id, bool approved);

}  // namespace millrace::admin
