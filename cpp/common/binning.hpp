// How one feature's values map to bins, and a split between bins back to a threshold.
#pragma once

#include <memory>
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
// than the count of edges below it. A very wide matrix has many binnings, so each is small.
struct Binning {
  bool categorical = false;
  bool exact = false;       // whether each bin has only one value
  bool for_floats = false;  // whether exact bins are parted by midpoint_for_floats
  int n_bins = 1;
  std::shared_ptr<const double> first_bound = {};

  static Binning of_categories(int n_codes) { return {true, false, false, n_codes + 1}; }

  // The `n` bounds from `first` on may be part of a larger array.
  static Binning of_numbers(std::shared_ptr<const double> first, int n, bool exact,
                            bool for_floats) {
    exact = exact && n > 0;
    return {false, exact, for_floats, n + 2 - exact, std::move(first)};
  }

  // Returns the values of a number's exact bins, or else the edges between its bins.
  std::span<const double> bounds() const {
    return {first_bound.get(), categorical ? 0 : size_t(n_bins - 2 + exact)};
  }

  std::vector<double> edges() const {
    std::vector<double> all(bounds().begin(), bounds().end() - exact);
    for (size_t i = 0; exact && i < all.size(); ++i) all[i] = between(i, i + 1);
    return all;
  }

  double midpoint_of(double low, double high) const {
    return (for_floats ? midpoint_for_floats : midpoint)(low, high);
  }

  // Returns the threshold between two of the exact values.
  double between(size_t low, size_t high) const {
    return midpoint_of(bounds()[low], bounds()[high]);
  }

  // Returns the bin of a value, as Source::read gives it.
  int bin_of(double x) const {
    if (categorical) return static_cast<int>(x) + 1;
    if (x != x) return 0;
    const auto n_below = int(std::ranges::lower_bound(bounds(), x) - bounds().begin());
    if (!exact || n_below == 0) return n_below + 1;
    if (n_below == n_bins - 1) return n_below;
    return n_below + (x == bounds()[n_below] || x > between(n_below - 1, n_below));
  }

  // Returns the threshold in the middle of the space between two bins. With no bin to the right,
  // the split parts the values from the missing values.
  double threshold(int last_left, int first_right) const {
    if (first_right == 0) return kInfinity;
    if (exact) return between(last_left - 1, first_right - 1);
    return bounds()[(last_left + first_right - 3) / 2];
  }

  // Returns the last bin on the left of a threshold that `threshold` gave.
  int last_left(double threshold) const {
    if (threshold == kInfinity) return n_bins - 1;
    return static_cast<int>(std::ranges::upper_bound(bounds(), threshold) - bounds().begin());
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
