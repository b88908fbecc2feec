// Numbering the distinct texts of a column.
#pragma once

#include <span>
#include <vector>

#include "common/maths.hpp"

namespace woodlot {

// Writes each row's code, and returns the first row of each code. Codes rise in the order in which
// their texts first appear. Row i has the bytes from starts[i] up to starts[i + 1].
std::vector<int64_t> number_texts(std::span<const int64_t> starts, std::span<const uint8_t> bytes,
                                  int n_threads, int32_t* codes);

}  // namespace woodlot
