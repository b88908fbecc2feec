// Finding each value's place among sorted edges, for binning and for prediction.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "common/maths.hpp"

namespace woodlot {

// A grid of equal cells over the edges' range says where to start, so most columns need one or two
// comparisons a value, and none needs more than a binary search.
class BinFinder {
 public:
  static constexpr size_t kBlock = 512;

  BinFinder() = default;

  explicit BinFinder(std::span<const double> edges) : edges_(edges.begin(), edges.end()) {
    const size_t n_cells = std::min<size_t>(8 * edges.size() + 1, 1 << 16);
    last_cell_ = double(n_cells - 1);
    if (edges.size() > 2) {
      // The outermost edges are often far out, or infinite. They get the end cells to themselves,
      // which spares every value a comparison.
      const double scale = (last_cell_ - 2) / (edges[edges.size() - 2] - edges[1]);
      scale_ = std::isfinite(scale) ? scale : 0.0;
      if (scale_ > 0) low_ = edges[1] - 1.5 / scale_;
    }
    first_edge_.assign(n_cells, 0);
    for (double edge : edges) ++first_edge_[cell(edge)];
    reach_ = static_cast<int32_t>(std::bit_ceil(size_t(std::ranges::max(first_edge_)) + 1));
    int32_t before = 0;
    for (int32_t& count : first_edge_) before += std::exchange(count, before);
    edges_.resize(edges.size() + reach_, kInfinity);
  }

  // Ranks up to kBlock values: 0 for NaN, and otherwise one more than the count of edges below.
  void rank(const double* __restrict values, size_t n, int32_t* __restrict ranks) const {
    const double* const edges = edges_.data();
    const int32_t* const first_edge = first_edge_.data();
    for (size_t i = 0; i < n; ++i) ranks[i] = cell(values[i]);
    for (size_t i = 0; i < n; ++i) ranks[i] = first_edge[ranks[i]];
    for (int32_t step = reach_ / 2; step > 0; step /= 2) {
      for (size_t i = 0; i < n; ++i) ranks[i] += edges[ranks[i] + step - 1] < values[i] ? step : 0;
    }
    for (size_t i = 0; i < n; ++i) ranks[i] = values[i] == values[i] ? ranks[i] + 1 : 0;
  }

  // Returns an edge, or infinity for the index just past the last.
  double edge(int32_t index) const { return edges_[index]; }

 private:
  // A cell never falls as x rises, so the edges in earlier cells are below x, and later ones not.
  int32_t cell(double x) const {
    double position = (x - low_) * scale_;
    position = position > 0.0 ? position : 0.0;
    return static_cast<int32_t>(position < last_cell_ ? position : last_cell_);
  }

  std::vector<double> edges_;
  std::vector<int32_t> first_edge_;
  double low_ = 0.0, scale_ = 0.0, last_cell_ = 0.0;
  int32_t reach_ = 1;
};

}  // namespace woodlot
