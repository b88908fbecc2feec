// Choosing the bins of a sparse matrix's features, at a cost that follows its stored values.
#pragma once

#include "cpu/data/source.hpp"

namespace woodlot {

// The bounds of many features' bins, one feature after another.
struct ChosenBins {
  std::vector<double> bounds;
  std::vector<int64_t> starts;  // by feature, and one more
  std::vector<uint8_t> exact;
};

// Gives each value a bin where there are few enough, or else cuts at the sample's quantiles. The
// bins are those that a dense copy would get. A category needs no bounds.
ChosenBins choose_sparse_bins(const Source& source, const Source& sample,
                              std::span<const Feature> features, std::span<const bool> for_floats,
                              int max_bins, int n_threads);

}  // namespace woodlot
