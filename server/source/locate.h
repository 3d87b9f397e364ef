#pragma once

#include <functional>
#include <optional>

#include "server/source/source.h"

// These functions find a transaction boundary that the source still has, or throw kRefused. Where
// there is a choice they take the earlier one, since a repeat is safe and a skip is not.
namespace millrace::source {

// Finds where the settings say to start. Returns nothing for the end of the binlog.
std::optional<Position> LocateStart(Source& source, const config::StartSettings& start);

// Finds where to resume from a position that Canal or a person wrote. Canal stores the start of the
// last BEGIN, END or DDL event that was acknowledged.
Position LocateForeign(Source& source, const Position& foreign);

// FoundGroup is a transaction that a search of the binlog has found, with its two boundaries.
struct FoundGroup {
  Position before;
  Position after;
  binlog::Group group;  // Its `gtid` is null.
  std::optional<Gtid> gtid;
};

// These two decide for LocateForeign, given the group at or after the offset of `foreign`.
Position ResumeByOffset(const FoundGroup& found, const Position& foreign, uint32_t source_id);
Position ResumeByGtids(const std::optional<FoundGroup>& found, const Position& foreign);
// Returns the file in which the search for a time starts. `created` tells when a file was begun.
std::string FileAt(const ServerFacts& server, int64_t seconds,
                   const std::function<uint32_t(const std::string& file)>& created);

// The time of the first transaction after a boundary, or the present if there is none.
uint32_t TimeAfter(Source& source, const Position& boundary);

}  // namespace millrace::source
