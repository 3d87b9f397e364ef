#include "tsdb/column_inputs.h"

#include <algorithm>
#include <set>

namespace millrace::tsdb {

std::vector<size_t> TransitiveInputs(const Table& table, size_t index) {
  std::set<size_t> found;
  for (std::vector<size_t> pending = {index}; !pending.empty();) {
    const Column& reader = table.columns[pending.back()];
    pending.pop_back();
    for (const std::string& name : reader.inputs) {
      const size_t input =
          std::ranges::find(table.columns, name, &Column::name) - table.columns.begin();
      if (input < table.columns.size() && input != index && found.insert(input).second) {
        pending.push_back(input);
      }
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace millrace::tsdb
