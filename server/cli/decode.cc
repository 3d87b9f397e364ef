#include "base/error.h"
#include "base/text.h"
#include "server/binlog/binlog_file.h"
#include "server/binlog/decoder.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/history/schema_script.h"
#include "tsdb/sqlite_store.h"

namespace millrace::cli {
namespace {

struct DecodeArguments {
  std::vector<std::filesystem::path> files;
  std::filesystem::path schema_file;
  PrintArguments print;
};

// NoSource refuses the decoder's questions for a server, and says which option would answer them.
class NoSource : public binlog::Lookups {
 public:
  tsdb::Statement Definition(const tsdb::TableName& /*table*/,
                             const Position& /*position*/) override {
    Fail(ErrorKind::kRefused, "the files do not give it");
  }

  std::string WayOut(const tsdb::TableName& /*table*/) const override {
    return "pass the definitions as of the first file with --schema, or leave the table out with "
           "--filter";
  }

  binlog::Group VisitPrepare(const std::string& xa_id, const Position& /*position*/,
                             binlog::GroupVisitor& /*visitor*/) override {
    Fail(ErrorKind::kRefused,
         "the XA transaction {} commits here; pass the earlier file that has its PREPARE too",
         xa_id);
  }
};

// DDL in a file that was left out would misname the columns of later rows.
void RequireNoGap(const std::vector<std::filesystem::path>& files) {
  const auto number = [](const std::filesystem::path& path) {
    return ParseNumber<uint64_t>(path.has_extension() ? path.extension().string().substr(1) : "");
  };
  for (size_t i = 1; i < files.size(); ++i) {
    const std::optional<uint64_t> previous = number(files[i - 1]);
    if (const auto next = number(files[i]); previous && next && *next != *previous + 1) {
      Fail(ErrorKind::kInvalid, "{} does not follow {}; give the files in order, with none missing",
           files[i].string(), files[i - 1].string());
    }
  }
}

ExitCode Decode(const DecodeArguments& arguments) {
  RequireNoGap(arguments.files);
  Printer printer(arguments.print);
  binlog::BinlogFile file(arguments.files.front());
  const std::unique_ptr<tsdb::HistoryStore> store = tsdb::OpenSqliteStore(":memory:");
  tsdb::History history = tsdb::History::Begin(
      *store, "decode",
      arguments.schema_file.empty()
          ? tsdb::Schema()
          : history::ReadSchemaScript(arguments.schema_file, file.server_version()),
      {});
  NoSource lookups;
  binlog::Decoder decoder({.schema_version = history.version()}, {}, history, printer.options(),
                          printer.sink(), lookups);
  try {
    for (const std::filesystem::path& path : arguments.files) {
      if (&path != &arguments.files.front()) file = binlog::BinlogFile(path);
      // The head of the next file shows whether a crash has cut this one.
      const bool may_be_cut = file.left_open() && &path != &arguments.files.back();
      decoder.StartFile(path.filename());
      while (const auto event = file.Next(may_be_cut)) decoder.Feed(*event);
      if (decoder.in_transaction() && !may_be_cut) {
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

}  // namespace

void AddDecode(CLI::App& app) {
  auto [decode, arguments] = AddCommand(app, "decode", "Print the changes in binlog files", Decode);
  decode.add_option("files", arguments.files, "In the order they were written")
      ->required()
      ->check(CLI::ExistingFile);
  decode
      .add_option("--schema", arguments.schema_file,
                  "The tables as of the first file, from mysqldump --no-data --databases")
      ->check(CLI::ExistingFile);
  AddPrint(decode, arguments.print);
  decode.footer("Example:\n  millrace decode --schema shop.sql mysql-bin.000042 mysql-bin.000043");
}

}  // namespace millrace::cli
