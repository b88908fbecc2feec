// How one feature's values map to bins, and a split between bins back to a threshold.
#pragma once

#include <span>
#include <vector>

#include "common/maths.hpp"

namespace woodlot {

// Returns a threshold t with low <= t < high, in the middle if both are finite.
inline double midpoint(double low, double high) {
  if (low == -kInfinity) return std::nextafter(high, low);
  const double middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

// Returns a midpoint for a feature that may be given as float64 or as float32. The middle of 0.1
// and 0.3 is itself a likely value, which rounding would carry across the threshold. So this
// returns the largest double that rounds to the middle float, and every value takes one side in
// both widths. Where floats are too coarse to have one between the two values, the plain midpoint
// is kept.
inline double midpoint_for_floats(double low, double high) {
  constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();
  const float from = static_cast<float>(low), to = static_cast<float>(high);
  float middle;
  if (low == -kInfinity) {
    middle = std::nextafter(to, -kFloatInfinity);
  } else if (high == kInfinity) {
    middle = std::nextafter(from, kFloatInfinity);
  } else {
    const double exact = double(from) / 2 + double(to) / 2;
    middle = static_cast<float>(exact);
    if (middle > exact) middle = std::nextafter(middle, -kFloatInfinity);
  }
  if (!(from < middle && middle < to)) return midpoint(low, high);
  const double tie = double(middle) / 2 + double(std::nextafter(middle, kFloatInfinity)) / 2;
  if (!std::isfinite(tie)) return midpoint(low, high);
  return static_cast<float>(tie) == middle ? tie : std::nextafter(tie, -kInfinity);
}

// Bin 0 holds the missing values. A category's bin is its code plus one, and a number's is one more
// than the count of edges below it.
struct Binning {
  bool categorical = false;
  int n_bins = 1;
  std::vector<double> edges;
  std::vector<double> values;  // each bin's only value, if the bins are exact
  bool for_floats = false;     // whether exact bins are parted by midpoint_for_floats

  static Binning of_categories(int n_codes) { return {true, n_codes + 1, {}, {}}; }

  static Binning of_edges(std::vector<double> edges) {
    return {false, static_cast<int>(edges.size()) + 2, std::move(edges), {}};
  }

  static Binning of_values(std::vector<double> values, bool for_floats = false) {
    Binning binning{false, 2, {}, std::move(values), for_floats};
    for (size_t i = 1; i < binning.values.size(); ++i, ++binning.n_bins)
      binning.edges.push_back(binning.between(i - 1, i));
    return binning;
  }

  // Returns the threshold between two of the exact values.
  double between(size_t low, size_t high) const {
    return (for_floats ? midpoint_for_floats : midpoint)(values[low], values[high]);
  }

  // Returns the bin of a value, as Source::read gives it.
  int bin_of(double x) const {
    if (categorical) return static_cast<int>(x) + 1;
    return x != x ? 0 : static_cast<int>(std::ranges::lower_bound(edges, x) - edges.begin()) + 1;
  }

  // Returns the threshold in the middle of the space between two bins. With no bin to the right,
  // the split parts the values from the missing values.
  double threshold(int last_left, int first_right) const {
    if (first_right == 0) return kInfinity;
    if (!values.empty()) return between(last_left - 1, first_right - 1);
    return edges[(last_left + first_right - 3) / 2];
  }

  // Returns the last bin on the left of a threshold that `threshold` gave.
  int last_left(double threshold) const {
    if (threshold == kInfinity) return n_bins - 1;
    const auto& bounds = values.empty() ? edges : values;
    return static_cast<int>(std::ranges::upper_bound(bounds, threshold) - bounds.begin());
  }
};

// Returns at most `n_bins` - 1 edges that share out sorted values evenly. A value too common for
// one share has a bin to itself, and the other values share the remaining bins. With `for_floats`,
// the edges are those of midpoint_for_floats, and a few values that are one float share a bin.
// Zeros may be left out of the values and given as a count.
std::vector<double> quantile_edges(std::span<const double> sorted, int n_bins,
                                   bool for_floats = false, size_t n_zeros = 0);

// Keeps only the first of ascending values that differ only by rounding, as 0.3 and 0.1 + 0.2 do.
// As floats they would be equal, so no split may part them.
std::vector<double> without_rounding_errors(std::span<const double> values);

}  // namespace woodlot
