#pragma once

#include "server/apply/catalog.h"
#include "server/apply/literals.h"
#include "server/apply/mapping.h"

namespace millrace::apply {

struct CascadeStep {
  std::string sql;
  bool checks_foreign_keys = false;
};

// What the target's foreign keys would do about a logged change, as statements. During a load they
// cannot do it themselves: the parent's row or table may be missing, and a check may fail.
std::vector<CascadeStep> CascadesOf(const client::Change& change, const Mapping& mapping,
                                    Catalog& catalog, const Quoter& quote);

}  // namespace millrace::apply
