// Dealing a run of rows to two sides, in order and without branches.
#pragma once

#include "common/communicator.hpp"

namespace woodlot {

// A row goes right if its key less `shift`, wrapping round, is above `last`.
struct KeyRule {
  uint16_t shift, last;

  bool goes_right(uint16_t key) const { return uint16_t(key - shift) > last; }
};

// Deals the rows out, and returns the count on the right. Each side needs room for n, and `left`
// may be `rows` or before it.
size_t compress_rows(const Row* rows, const uint16_t* keys, size_t n, KeyRule rule, Row* left,
                     Row* right);

}  // namespace woodlot
