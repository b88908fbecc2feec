#include "cpu/linear/shapes.hpp"

#include <numeric>

namespace woodlot {
namespace {

double total(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

template <class Function>
Shape mapped(Shape shape, Function function) {
  std::ranges::transform(shape, shape.begin(), function);
  return shape;
}

// Returns the shape that is 1 in this bin and 0 in the others, less its mean.
Shape indicator(size_t bin, std::span<const double> bin_weights) {
  Shape shape(bin_weights.size(), -bin_weights[bin] / total(bin_weights));
  shape[bin] += 1;
  return shape;
}

// Returns a value for each bin but the missing values', scaled to lie near zero.
Shape typical_values(const Binning& binning) {
  Shape bounds(binning.bounds().begin(), binning.bounds().end());
  const auto is_finite = [](double bound) { return std::isfinite(bound); };
  const double low = *std::ranges::find_if(bounds, is_finite);
  const double high = *std::find_if(bounds.rbegin(), bounds.rend(), is_finite);
  const double size = std::max(-low, high);
  for (double& bound : bounds) bound = size > 0 ? std::clamp(bound, low, high) / size : 0.0;
  if (binning.exact) return bounds;
  Shape middles{1.5 * bounds[0] - bounds[1] / 2};
  for (size_t i = 1; i < bounds.size(); ++i) middles.push_back((bounds[i - 1] + bounds[i]) / 2);
  middles.push_back(1.5 * bounds.back() - bounds[bounds.size() - 2] / 2);
  return middles;
}

Shape centred(Shape shape, std::span<const double> shares) {
  const double mean = std::inner_product(shares.begin(), shares.end(), shape.begin(), 0.0);
  return mapped(std::move(shape), [=](double x) { return x - mean; });
}

// Gives a shape a mean of 0 and this standard deviation.
Shape standardised(Shape shape, std::span<const double> shares, double deviation) {
  shape = centred(std::move(shape), shares);
  double variance = 0.0;
  for (size_t i = 0; i < shape.size(); ++i) variance += shares[i] * shape[i] * shape[i];
  const double factor = deviation / (variance > 0 ? std::sqrt(variance) : 1.0);
  return mapped(std::move(shape), [=](double x) { return x * factor; });
}

// Returns a number's shapes, given each bin's share. Neither has the bin of missing values.
std::vector<Shape> shapes_of_number(const Binning& binning, std::span<const double> shares) {
  const auto is_occupied = [](double share) { return share > 0; };
  const auto n_values = std::ranges::count_if(shares, is_occupied);
  Shape rank;
  if (n_values <= 2) {
    int n_seen = 0;
    for (double share : shares) rank.push_back((n_seen += is_occupied(share)) > 1 ? 1.5 : 0.0);
    return {centred(rank, shares)};
  }
  const auto clip_softly = [](double x) { return x / std::sqrt(1 + x * x / 16); };
  const Shape score = mapped(standardised(typical_values(binning), shares, 1.0), clip_softly);
  if (n_values <= 4) return {score};
  double so_far = 0.0;
  for (double share : shares) rank.push_back((so_far += share) - share / 2);
  rank = standardised(rank, shares, 0.5);
  return {score, rank, standardised(mapped(rank, [](double x) { return x * x; }), shares, 0.3)};
}

}  // namespace

std::vector<Shape> shapes_of(const Binning& binning, std::span<const double> bin_weights) {
  std::vector<Shape> shapes;
  if (binning.categorical) {
    for (size_t bin = 0; bin < bin_weights.size(); ++bin) {
      if (bin_weights[bin] > 0) shapes.push_back(indicator(bin, bin_weights));
    }
    return shapes;
  }
  Shape shares(bin_weights.begin() + 1, bin_weights.end());
  const double present = total(shares);
  for (double& share : shares) share = present > 0 ? share / present : 0.0;
  shapes = shapes_of_number(binning, shares);
  for (Shape& shape : shapes) {
    for (double& x : shape) x = std::clamp(x, -kLargestShape, kLargestShape);
    shape.insert(shape.begin(), 0.0);
  }
  if (bin_weights[0] > 0) shapes.push_back(indicator(0, bin_weights));
  return shapes;
}

}  // namespace woodlot
