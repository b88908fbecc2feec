// Sorting numbers in linear time.
#pragma once

#include <vector>

namespace woodlot {

// Sorts the values, of which none may be NaN.
void radix_sort(std::vector<double>& values);

}  // namespace woodlot
