#include "cpu/linear/design.hpp"

#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

// A few neighbouring raw scores, which are worked on together.
template <size_t kSize>
struct Lanes {
  void add(const Lanes& other, double factor = 1.0) {
    for (size_t i = 0; i < kSize; ++i) values[i] += other.values[i] * factor;
  }

  static Lanes load(const double* from, size_t n) {
    Lanes lanes;
    for (size_t i = 0; i < kSize; ++i) lanes.values[i] = i == 0 || i < n ? from[i] : 0.0;
    return lanes;
  }

  void store(double* to, size_t n) const {
    for (size_t i = 0; i < kSize; ++i) {
      if (i == 0 || i < n) to[i] = values[i];
    }
  }

  alignas(8 * kSize) double values[kSize] = {};
};

}  // namespace

Design::Design(std::span<const Binning* const> binnings, std::span<const uint16_t> bins,
               std::span<const double> weights, size_t width, int n_threads)
    : n_rows_(weights.size()), width_(width), n_threads_(n_threads), cells_(bins.size()) {
  for (size_t j = 0; j < binnings.size(); ++j) {
    const auto column = bins.subspan(j * n_rows_, n_rows_);
    std::vector<double> bin_weights(binnings[j]->n_bins);
    for (size_t row = 0; row < n_rows_; ++row) bin_weights[column[row]] += weights[row];

    FeatureColumns feature{shapes_of(*binnings[j], bin_weights), {}, n_cells_, 0, sizes_.size()};
    if (j == 0) feature.shapes.emplace_back(bin_weights.size(), kLargestShape);
    feature.by_cell.resize(feature.shapes.size());
    sizes_.resize(sizes_.size() + feature.shapes.size());
    std::vector<uint32_t> cell_of_bin(bin_weights.size());
    for (size_t bin = 0; bin < bin_weights.size(); ++bin) {
      if (!(bin_weights[bin] > 0)) continue;
      cell_of_bin[bin] = static_cast<uint32_t>(n_cells_ + feature.n_cells++);
      for (size_t i = 0; i < feature.shapes.size(); ++i) {
        const double value = feature.by_cell[i].emplace_back(feature.shapes[i][bin]);
        sizes_[feature.first_column + i] += value * value * bin_weights[bin];
      }
    }
    for (size_t row = 0; row < n_rows_; ++row) {
      cells_[row * binnings.size() + j] = cell_of_bin[column[row]];
    }
    n_cells_ += feature.n_cells;
    features_.push_back(std::move(feature));
  }
}

// Calls task(by_cell, first, n) for the n raw scores from `first` on, until all have had a turn.
// `by_cell` has lanes of zeros for each cell.
template <class Task>
void Design::for_each_lanes(Task task) const {
  for (size_t first = 0; first < width_; first += 4) {
    const size_t n = std::min<size_t>(4, width_ - first);
    n == 1 ? task(std::vector<Lanes<1>>(n_cells_).data(), first, n)
           : task(std::vector<Lanes<4>>(n_cells_).data(), first, n);
  }
}

void Design::multiply(const double* by_column, double* by_row) const {
  for_each_lanes([=, this]<class T>(T* by_cell, size_t first, size_t n) {
    for (const FeatureColumns& feature : features_) {
      for (size_t i = 0; i < feature.shapes.size(); ++i) {
        const T coefficient = T::load(by_column + (feature.first_column + i) * width_ + first, n);
        vectorised([=, n_cells = feature.n_cells, sums = by_cell + feature.first_cell,
                    shape = feature.by_cell[i].data()] {
          for (size_t cell = 0; cell < n_cells; ++cell) sums[cell].add(coefficient, shape[cell]);
        });
      }
    }
    parallel_blocks(n_rows_, kRowBlock, n_threads_, [&](size_t begin, size_t end, int) {
      vectorised([=, this, n_features = features_.size()] {
        for (size_t row = begin; row < end; ++row) {
          const uint32_t* const cells = &cells_[row * n_features];
          T sum;
#pragma GCC unroll 4
          for (size_t j = 0; j < n_features; ++j) sum.add(by_cell[cells[j]]);
          sum.store(by_row + row * width_ + first, n);
        }
      });
    });
  });
}

void Design::multiply_transposed(const double* by_row, double* by_column) const {
  const size_t n_features = features_.size(), share = (n_features - 1) / n_threads_ + 1;
  for_each_lanes([=, this]<class T>(T* by_cell, size_t first, size_t n) {
    parallel_blocks(n_features, share, n_threads_, [&](size_t begin, size_t end, int) {
      vectorised([=, this] {
        for (size_t row = 0; row < n_rows_; ++row) {
          const T term = T::load(by_row + row * width_ + first, n);
          const uint32_t* const cells = &cells_[row * n_features];
#pragma GCC unroll 4
          for (size_t j = begin; j < end; ++j) by_cell[cells[j]].add(term);
        }
        for (const FeatureColumns& feature : std::span(features_).subspan(begin, end - begin)) {
          for (size_t i = 0; i < feature.shapes.size(); ++i) {
            T sum;
            for (size_t cell = 0; cell < feature.n_cells; ++cell) {
              sum.add(by_cell[feature.first_cell + cell], feature.by_cell[i][cell]);
            }
            sum.store(by_column + (feature.first_column + i) * width_ + first, n);
          }
        }
      });
    });
  });
}

std::vector<double> Design::table(const double* coefficients) const {
  std::vector<double> table;
  for (const FeatureColumns& feature : features_) {
    const size_t start = table.size();
    table.resize(start + feature.shapes[0].size() * width_);
    for (const Shape& shape : feature.shapes) {
      for (size_t bin = 0; bin < shape.size(); ++bin) {
        for (size_t k = 0; k < width_; ++k) {
          table[start + bin * width_ + k] += shape[bin] * coefficients[k];
        }
      }
      coefficients += width_;
    }
  }
  return table;
}

}  // namespace woodlot
