// Random cuts that are uniform in a feature's values, and not in its bins. A value that is far from
// the others is then likely to be cut off first.
#pragma once

#include "common/binning.hpp"
#include "common/random.hpp"

namespace woodlot {

// Returns the value that stands for a bin: its only one, or else its edge towards the middle bin.
// The outer edge may lie halfway to a far-out value.
inline double value_of_bin(const Binning& binning, int bin) {
  const bool takes_lower_edge = !binning.exact && 2 * bin > binning.n_bins;
  return binning.bounds()[bin - 1 - takes_lower_edge];
}

// Returns the last bin on the left of a node's cut, as draw_last_left does. Where the node has
// missing values, half the cuts part them from all the others.
inline int draw_last_left_by_value(Key node, int feature, const Binning& binning, int lowest,
                                   int highest, bool has_missing) {
  const Key key = cut_key(node, feature);
  if (lowest == highest || (has_missing && key % 2 == 0)) return highest;
  const double share = uniform(key);
  const double cut =
      value_of_bin(binning, lowest) * (1 - share) + value_of_bin(binning, highest) * share;
  while (highest - lowest > 1) {
    const int middle = (lowest + highest) / 2;
    (value_of_bin(binning, middle) <= cut ? lowest : highest) = middle;
  }
  return lowest;
}

// Returns a threshold that is uniform between an exact bin's value and the next one's.
inline double draw_threshold_after(Key key, const Binning& binning, int bin) {
  double low = binning.bounds()[bin - 1], high = binning.bounds()[bin];
  // The middle of this part of the gap is the drawn point, and suits float32 as any threshold does.
  const double share = uniform(key), part = (high - low) * 2 * std::min(share, 1 - share);
  if (std::isfinite(part) && low < low + part && high - part < high) {
    share < 0.5 ? high = low + part : low = high - part;
  }
  return binning.midpoint_of(low, high);
}

}  // namespace woodlot
