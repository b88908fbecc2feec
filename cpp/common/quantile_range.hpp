// What is known of where one group's quantile lies.
#pragma once

#include "common/maths.hpp"

namespace woodlot {

// A range of values, as ordered_bits, that is cut into equal buckets.
struct QuantileRange {
  int64_t low = INT64_MIN, high = INT64_MAX;
  int32_t shift = 63;
  int32_t first_bucket = 0;  // among those of all groups; -1 once the quantile is found

  // Returns the bucket of a value, or -1 if it has none.
  int64_t bucket_of(int64_t bits) const {
    const uint64_t offset = uint64_t(bits) - uint64_t(low);
    if (first_bucket < 0 || offset > uint64_t(high) - uint64_t(low)) return -1;
    return first_bucket + int64_t(offset >> shift);
  }
};

}  // namespace woodlot
