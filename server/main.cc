#include "server/cli/commands.h"

int main(int argc, char** argv) {
  using namespace millrace::cli;
  // In the order that --help lists them.
  return Main(argc, argv,
              {AddServe, AddCheck, AddPasswd, AddTail, AddDecode, AddDestinations, AddOutputs,
               AddSchema, AddCursor, AddDefinition, AddStatus, AddSwitchover, AddApply, AddSnapshot,
               AddVerify, AddCompare, AddImport});
}
