#include "proto/error.h"
#include "server/binlog/binlog_file.h"
#include "server/binlog/decoder.h"
#include "server/cli/commands.h"
#include "server/cli/printer.h"
#include "server/cli/schema_script.h"
#include "tsdb/sqlite_store.h"

namespace millrace::cli {
namespace {

class NoSource : public binlog::Lookups {
 public:
  tsdb::Statement Definition(const tsdb::TableName& /*table*/,
                             const Position& /*position*/) override {
    Fail(ErrorKind::kRefused,
         "the files do not give it; pass the definitions as of the first file with --schema, or "
         "leave the table out with --filter");
  }

  binlog::Group VisitPrepare(const std::string& xa_id, const Position& /*position*/,
                             binlog::GroupVisitor& /*visitor*/) override {
    Fail(ErrorKind::kRefused,
         "the XA transaction {} commits here; pass the earlier file that has its PREPARE too",
         xa_id);
  }
};

}  // namespace

ExitCode Decode(const DecodeArguments& arguments) {
  Printer printer(arguments.print);
  const std::unique_ptr<tsdb::HistoryStore> store = tsdb::OpenSqliteStore(":memory:");
  tsdb::History history = tsdb::History::Begin(
      *store, "decode",
      arguments.schema_file.empty() ? tsdb::Schema() : ReadSchemaScript(arguments.schema_file), {});
  NoSource lookups;
  binlog::Decoder decoder({.schema_version = history.version()}, {}, history, printer.options(),
                          printer.sink(), lookups);
  try {
    for (const std::filesystem::path& path : arguments.files) {
      binlog::BinlogFile file(path);
      decoder.StartFile(path.filename());
      while (const std::optional<std::string_view> event = file.Next()) decoder.Feed(*event);
      if (decoder.in_transaction()) {
        Fail(ErrorKind::kCorrupt, "{} is cut off inside the transaction after offset {}",
             path.string(), decoder.reached().ToCursor().position.offset);
      }
    }
  } catch (const Error&) {
    printer.Flush();
    throw;
  }
  printer.Flush();
  return kSuccess;
}

}  // namespace millrace::cli
