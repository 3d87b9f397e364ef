#pragma once

#include "server/apply/rows/refused_row.h"
#include "server/apply/rows/row_statements.h"
#include "server/apply/rows/time_zones.h"

namespace millrace::apply {

// RowNeeds tells whether a row needs a session outside strict mode, and whether to read it back.
struct RowNeeds {
  bool leniency = false;
  bool read_back = false;

  // Throws RowRefused for a value that its column would round, cut or pad.
  static RowNeeds Of(const BoundRow& row);
};

// CheckedWriter writes single rows, including those that a strict session in UTC would refuse or
// store differently. It relaxes the session or changes its time zone, and then checks what the
// target has stored. A RowWriter owns it, on one worker. It throws kRefused or a ServerError.
class CheckedWriter {
 public:
  // The references must outlive it.
  CheckedWriter(StatementQueue& queue, TimeZones& zones) : queue_(queue), zones_(zones) {}

  // Queues the likeliest way to write the row. If that is wrong, the queue's Send throws.
  void Queue(const BoundRow& row, RowNeeds needs, bool overwrites);
  // Tries one way after another until the target has the source's row, and throws if none works.
  // The queue must be empty. After RowRefused, the queue undoes what it can, and may be used on.
  void Write(const BoundRow& row, RowNeeds needs, bool overwrites);
  // Whether the target has the after image.
  bool Holds(const BoundRow& row);

 private:
  struct Attempt {
    std::string zone;
    std::optional<std::string_view> lax_mode;  // None for strict mode.
    bool reads_all = false;  // Otherwise it reads back only what depends on the session.
    bool rewrites = false;   // An earlier attempt has written the row, and cannot be undone.
  };
  struct Search;

  Attempt FirstAttempt(const BoundRow& row, RowNeeds needs);
  void QueueAttempt(const BoundRow& row, const Attempt& attempt, bool overwrites);
  void SearchAndWrite(const BoundRow& row, RowNeeds needs, bool overwrites);
  bool Try(Search& search, Attempt attempt);

  StatementQueue& queue_;
  TimeZones& zones_;
};

}  // namespace millrace::apply
