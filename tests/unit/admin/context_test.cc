#include <fstream>

#include "coordinator/meta_file.h"
#include "server/admin/check.h"
#include "server/admin/named_cursor.h"
#include "tests/unit/admin/fixture.h"

namespace millrace::admin {
namespace {

using ::testing::Contains;
using ::testing::Field;
using ::testing::FieldsAre;
using ::testing::StartsWith;

using Context = AdminTest;

TEST_F(Context, TheClientMustBeNamedOnlyIfThereAreSeveral) {
  EXPECT_EQ(Open().Client(std::nullopt), coordinator::kCanalClientId);
  Subscribe(7, CursorAt(At(100)));
  EXPECT_EQ(Open().Client(std::nullopt), 7);
  Subscribe(8, CursorAt(At(100)));
  EXPECT_EQ(Open().Client(9), 9);
  EXPECT_THAT([&] { Open().Client(std::nullopt); }, Fails(ErrorKind::kInvalid, "2 consumers"));
}

TEST_F(Context, AClientsOptionsAreNarrowedByItsSubscription) {
  Subscribe(1, CursorAt(At(100))).filter = "shop\\.orders";
  EXPECT_TRUE(Open().Options().tables.Allows("shop", "users"));
  EXPECT_FALSE(Open().Options(1).tables.Allows("shop", "users"));
  EXPECT_TRUE(Open().Options(1).tables.Allows("shop", "orders"));
}

TEST_F(Context, AnEditOfTheStartIsRefusedIfTheStartHasChanged) {
  stored_.start = CursorAt(At(4));
  AdminContext context = Open();
  stored_.start = CursorAt(At(100));
  EXPECT_THAT([&] { StoreCursors(context, NamedCursorsOf(context.record())); },
              Fails(ErrorKind::kRefused, "the start has changed"));
}

TEST_F(Context, NamedCursorsLeaveOutCanalsCursorsAndAStartThatNobodyNeeds) {
  stored_.start = CursorAt(At(4));
  Subscribe(1, CursorAt(At(100)));
  Subscribe(2, CursorAt(At(100), ""));
  const auto named = [](const char* label) { return Field(&NamedCursor::label, label); };
  EXPECT_THAT(NamedCursorsOf(stored_), ElementsAre(named("the start"), named("client 1")));
  Subscribe(1001, CursorAt(At(100)));
  EXPECT_THAT(NamedCursorsOf(stored_), ElementsAre(named("client 1"), named("client 1001")));
}

TEST_F(Context, ARefusedCursorStopsNoOtherButAnOutageDoes) {
  Subscribe(1, CursorAt(At(100)));
  Subscribe(2, CursorAt(At(100)));
  const auto fail_each = [&](ErrorKind kind) {
    return ForEachCursor(Open(), [kind](const NamedCursor&) { Fail(kind, "no"); });
  };
  EXPECT_FALSE(fail_each(ErrorKind::kRefused));
  EXPECT_THAT(notes_, ElementsAre("client 1: no", "client 2: no"));
  EXPECT_THAT([&] { fail_each(ErrorKind::kUnavailable); }, Fails(ErrorKind::kUnavailable, "no"));
}

TEST_F(Context, StoringNoCursorStillCountsAsAnEditSoThatStoppedStreamsRetry) {
  Subscribe(1, CursorAt(At(100)));
  AdminContext context = Open();
  StoreCursors(context, {});
  EXPECT_EQ(stored_.edits, 1);
  EXPECT_FALSE(stored_.WasEditedSince(context.record(), 1));
}

class ConfFolder : public AdminTest {
 protected:
  void AddDestination(const std::string& name, const std::string& more = "") {
    std::filesystem::create_directories(conf_ / name);
    std::ofstream(conf_ / name / "instance.properties")
        << "canal.instance.master.address=127.0.0.1:" << source_port_.number()
        << "\ncanal.instance.dbUsername=canal\n"
        << more;
    names_ += (names_.empty() ? "" : ",") + name;
    std::ofstream(conf_ / "canal.properties") << "canal.destinations=" << names_;
  }

  config::Configuration Load() const { return {conf_, {}, {}}; }

  const std::filesystem::path conf_ = folder_.path() / "conf";
  std::string names_;
};

TEST_F(ConfFolder, TheDestinationMustBeNamedOnlyIfThereAreSeveral) {
  AddDestination("a");
  EXPECT_EQ(AdminContext(Load(), "", {}).settings().name, "a");
  AddDestination("b");
  EXPECT_EQ(AdminContext(Load(), "b", {}).settings().name, "b");
  EXPECT_THAT([&] { AdminContext(Load(), "", {}); }, Fails(ErrorKind::kInvalid, "one of: a, b"));
}

TEST_F(ConfFolder, OnASingleNodeAnEditReachesMetaDat) {
  AddDestination("a");
  AdminContext context(Load(), "a", {});
  context.Edit([](DestinationRecord& record) { record.consumers[1].cursor = CursorAt(At(100)); });
  const config::DestinationSettings& files = context.files();
  EXPECT_TRUE(
      coordinator::MetaFile(files.data_folder, "a", files.source.address()).Load()->HasCursor(1));
}

TEST_F(ConfFolder, ACheckReportsEachFailureAndGoesOnToTheNextDestination) {
  AddDestination("a", "canal.instance.filter.regex=(");
  AddDestination("b");
  std::vector<Finding> findings;
  EXPECT_EQ(Check(Load(), [&](const Finding& finding) { findings.push_back(finding); }), 2);

  using enum Finding::Kind;
  EXPECT_THAT(findings, Contains(FieldsAre(kSetting, StartsWith("canal.destinations = a,b"))));
  std::erase_if(findings,
                [](const Finding& each) { return each.kind == kSetting || each.kind == kWarning; });
  EXPECT_THAT(findings,
              ElementsAre(FieldsAre(kServer, ""), FieldsAre(kDestination, "a"),
                          FieldsAre(kFailure, StartsWith("configuration: ")),
                          FieldsAre(kDestination, "b"), FieldsAre(kOk, "schema history: embedded"),
                          FieldsAre(kFailure, HasSubstr("check canal.instance.master.address"))));
}

}  // namespace
}  // namespace millrace::admin
