#pragma once

#include "coordinator/output_record.h"
#include "proto/bad_row.h"
#include "server/history/key_cipher.h"

// These functions convert a row that an output cannot take to and from its stored form, in which
// its keys are encrypted. They throw as the cipher does.
namespace millrace::history {

coordinator::StoredRow ToStoredRow(const BadRow& row, KeyCipher& cipher);

// A row that another secret has encrypted comes without keys, so its retry sends the whole table.
BadRow FromStoredRow(const coordinator::StoredRow& stored, KeyCipher& cipher);

}  // namespace millrace::history
