#pragma once

#include <optional>

#include "server/apply/rows/literals.h"

namespace millrace::apply {

// Findings tells what the checks among the statements that were sent have found.
struct Findings {
  bool lacks_row = false;
  bool differs = false;

  // These throw kRefused for either. Call the second if the statements were those of one row.
  void RequireNone() const;
  void RequireNoneInRow() const;
};

// StatementQueue sends statements to the target in few round trips, within its packet size. A
// RowWriter owns it, on one worker. It throws ServerError, or RowRefused for too large a statement.
class StatementQueue {
 public:
  // `sql` must outlive it. `packet_bytes` is its max_allowed_packet.
  StatementQueue(mysql::SqlConnection& sql, size_t packet_bytes)
      : sql_(sql), packet_bytes_(packet_bytes) {}

  // Expects the statement to match `rows` rows and raise `warnings` warnings. Add may send earlier
  // statements, but only Send and TrySend report the findings.
  void Add(std::string_view statement, std::optional<uint64_t> rows = std::nullopt,
           std::optional<size_t> warnings = std::nullopt);
  // Reports a difference unless `condition` holds here. @misfits is nonzero after any finding.
  void Check(std::string_view condition);

  Findings TrySend();
  void Send() { TrySend().RequireNone(); }
  void Discard();  // Forgets the statements that are not sent yet, and all findings.
  uint64_t round_trips() const { return round_trips_; }

  // These put a value that is too long for a statement into a user variable, piece by piece, and
  // return its name. The variable holds bytes; text is converted to `charset` first. They throw
  // RowRefused for a value above max_allowed_packet.
  std::string UploadBytes(std::string_view bytes);
  std::string UploadText(std::string_view text, const std::string& charset);
  // Frees those variables, once the statements so far have run.
  void DropUploads();

  mysql::SqlConnection& sql() const { return sql_; }
  size_t packet_bytes() const { return packet_bytes_; }
  size_t batch_bytes() const;  // How long a statement of several rows should get.

 private:
  void Transmit();
  std::string NewVariable();
  void Append(const std::string& variable, const std::string& piece);

  mysql::SqlConnection& sql_;
  const size_t packet_bytes_;
  std::string queued_;
  int64_t misfits_ = 0;  // Findings that have not been reported yet.
  size_t uploads_ = 0;
  uint64_t round_trips_ = 0;
};

}  // namespace millrace::apply
