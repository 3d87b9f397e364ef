#pragma once

#include <initializer_list>

namespace CLI {
class App;  // CLI11 is slow to compile, so only this folder includes it.
}

namespace millrace::cli {

enum ExitCode : int {
  kSuccess = 0,
  kFailure = 1,      // A check or the stream failed.
  kUsage = 2,        // Bad arguments or configuration.
  kUnavailable = 3,  // The port, the data folder or the source cannot be had.
};

// Each of these adds one command and its options. It is in the file of that name, or in cluster.cc.
void AddServe(CLI::App& app);
void AddCheck(CLI::App& app);
void AddPasswd(CLI::App& app);
void AddTail(CLI::App& app);
void AddDecode(CLI::App& app);
void AddSchema(CLI::App& app);
void AddCursor(CLI::App& app);
void AddDefinition(CLI::App& app);
void AddStatus(CLI::App& app);
void AddSwitchover(CLI::App& app);
void AddApply(CLI::App& app);
void AddSnapshot(CLI::App& app);
void AddVerify(CLI::App& app);
void AddCompare(CLI::App& app);
void AddDestinations(CLI::App& app);
void AddOutputs(CLI::App& app);
void AddImport(CLI::App& app);

// Runs the command that the arguments name. If that throws, this prints the error on standard error
// and chooses the exit code by its kind.
int Main(int argc, char** argv, std::initializer_list<void (*)(CLI::App&)> commands);

}  // namespace millrace::cli
