// Random streams, cut anywhere, go through the assembler and real workers.

#include <gmock/gmock.h>

#include <random>

#include "client/dispatcher.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/client/entries.h"
#include "tests/unit/client/eventually.h"

namespace millrace::client {
namespace {

// Changes are numbered from 0, in stream order.
class RandomStream {
 public:
  explicit RandomStream(std::mt19937& random) : random_(random), keys_(2 + random() % 20) {
    for (int group = 0; group < 40; ++group) {
      if (random() % 12 == 0) {
        touches.emplace_back();
        Append(DdlEntry(std::to_string(touches.size() - 1)), true);
        continue;
      }
      Append(BeginEntry(), false);
      for (size_t events = random() % 4; events > 0; --events) AddRows();
      Append(EndEntry(), true);
    }
  }

  Entries entries;
  std::vector<std::set<std::string>> touches;  // By change; empty for DDL.
  std::vector<size_t> sent;                    // By entry: the changes up to and with it.
  std::vector<size_t> committed;               // Those of them whose transaction has ended.

 private:
  void Append(std::string entry, bool commits) {
    entries.push_back(std::move(entry));
    sent.push_back(touches.size());
    committed.push_back(commits ? touches.size() : committed.empty() ? 0 : committed.back());
  }

  void AddRows() {
    const std::string table = std::array{"t", "t", "u", "keyless"}[random_() % 4];
    const uint64_t operation = random_() % 4;  // Insert, delete, update, change of key.
    std::vector<RowText> rows(1 + random_() % 2);
    for (RowText& row : rows) {
      row.v = touches.size();
      if (operation != 0) row.before = std::to_string(random_() % keys_);
      if (operation != 1)
        row.after = operation == 2 ? *row.before : std::to_string(random_() % keys_);
      std::set<std::string>& touched = touches.emplace_back();
      for (const auto& id : {row.before, row.after}) {
        if (id) touched.insert(table == "keyless" ? table : table + *id);
      }
    }
    Append(RowsEntry(table, rows), false);
  }

  std::mt19937& random_;
  size_t keys_;
};

// A handler that fails the test if a change starts before one that it must follow has ended.
class Witness {
 public:
  Witness(const RandomStream& stream, Order order)
      : touches_(stream.touches), order_(order), done_(touches_.size()) {}

  void Handle(const Work& work) {
    if (work.attempt == 1 && calls_++ % 7 == 3) throw std::runtime_error("a passing fault");
    for (const Unit* unit : work.units) {
      const std::vector<uint64_t> numbers = NumbersOf(*unit);
      EXPECT_TRUE(!unit->has_statement() || work.units.size() == 1);
      EXPECT_TRUE(order_ != Order::kRowKey || numbers.size() == 1);
      Start(numbers);
      for (uint64_t turns = numbers[0] * 7 % 5; turns > 0; --turns) std::this_thread::yield();
      for (const uint64_t number : numbers) EXPECT_EQ(done_[number]++, 0) << number;
    }
  }

  size_t done() const {
    return std::ranges::find(done_, 0, [](const auto& count) { return count.load(); }) -
           done_.begin();
  }

 private:
  void Start(const std::vector<uint64_t>& numbers) const {
    for (const uint64_t number : numbers) {
      const std::set<std::string>& mine = touches_[number];
      for (uint64_t earlier = 0; earlier < numbers[0]; ++earlier) {
        if (done_[earlier] > 0) continue;
        const std::set<std::string>& theirs = touches_[earlier];
        EXPECT_FALSE(order_ == Order::kSerial || mine.empty() || theirs.empty() ||
                     std::ranges::find_first_of(mine, theirs) != mine.end())
            << number << " overtakes " << earlier;
      }
    }
  }

  const std::vector<std::set<std::string>>& touches_;
  const Order order_;
  std::vector<std::atomic<int>> done_;
  std::atomic<int> calls_ = 0;
};

void CheckRandomStream(Order order, uint32_t seed) {
  std::mt19937 random(seed);
  const RandomStream stream(random);
  const testing::TempFolder folder;
  const Options options{.order = order,
                        .workers = 2 + random() % 7,
                        .most_units_per_call = 1 + random() % 8,
                        .retry_delay = {},
                        .transaction_memory = 150 + random() % 500,
                        .spill_folder = folder.path()};
  const bool replays_whole = seed % 2 == 0;
  Witness witness(stream, order);
  Dispatcher dispatcher(options, [&](const Work& work) { witness.Handle(work); });
  Assembler assembler(options, replays_whole);
  std::vector<Unit> held_back;
  std::vector<size_t> needs;  // By batch: how many changes must be done before its ack.
  size_t acked = 0;
  const auto settle = [&] {
    dispatcher.Admit(held_back);
    while (const std::optional<int64_t> id = assembler.TakeAck(dispatcher.done())) {
      EXPECT_GE(witness.done(), needs[acked]) << "at the ack of " << *id;
      EXPECT_EQ(*id, ++acked);
    }
    return acked == needs.size();
  };
  for (size_t at = 0; at < stream.entries.size();) {
    const size_t size = std::min<size_t>(random() % (2 + seed % 40), stream.entries.size() - at);
    const auto entries = std::span(stream.entries).subspan(at, size);
    at += size;
    if (size > 0) needs.push_back((replays_whole ? stream.committed : stream.sent)[at - 1]);
    assembler.Add(BatchOf(size > 0 ? static_cast<int64_t>(needs.size()) : -1, entries), held_back);
    settle();
  }
  ASSERT_TRUE(Eventually(settle));
  EXPECT_EQ(witness.done(), stream.touches.size());
}

class SerialResult : public ::testing::TestWithParam<Order> {};

TEST_P(SerialResult, ComesOfAnyScheduleAndNoAckIsAheadOfIt) {
  for (uint32_t seed = 0; seed < 80 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    CheckRandomStream(GetParam(), seed);
  }
}

INSTANTIATE_TEST_SUITE_P(Orders, SerialResult,
                         ::testing::Values(Order::kSerial, Order::kRowKey, Order::kTransaction));

}  // namespace
}  // namespace millrace::client
