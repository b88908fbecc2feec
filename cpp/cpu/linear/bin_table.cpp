#include "cpu/linear/bin_table.hpp"

#include <numeric>

#include "cpu/data/sample_weights.hpp"
#include "cpu/ensemble/cpu_boosting.hpp"

namespace woodlot {
namespace {

constexpr size_t kTableBlock = 2048;

// The rows of one bin, with their weight in fixed point.
struct BinTotal {
  int64_t n_rows, weight;
};

// Fits a tree to a value for each bin. `scales` has the largest size of each raw score's values.
Tree nearest_tree(const Binning& binning, const double* values, const BinTotal* totals,
                  double weight_unit, const std::vector<double>& scales,
                  const TreeSettings& settings) {
  const size_t width = scales.size();
  std::vector<uint16_t> bins;
  std::vector<double> y, weights;
  for (int bin = 0; bin < binning.n_bins; ++bin) {
    // A bin stands as no more rows than it takes to fill a leaf.
    const int64_t n_copies = std::min<int64_t>(totals[bin].n_rows, settings.min_rows_leaf);
    for (int64_t copy = 0; copy < n_copies; ++copy) {
      bins.push_back(static_cast<uint16_t>(bin));
      y.insert(y.end(), values + bin * width, values + (bin + 1) * width);
      weights.push_back(double(totals[bin].weight) * weight_unit / double(n_copies));
    }
  }
  BinMatrix matrix({binning}, bins.size(), nullptr, std::nullopt);
  matrix.column(0).visit([&](auto* column) { std::ranges::copy(bins, column); });
  matrix.arrange(1);
  const Target target{bins.size(), 0, nullptr, y.data(), static_cast<int>(width)};
  const Dataset data{target, weights.data(), {0, 1, 0, std::ssize(bins), {}}, 1};
  const Objective objective(MultiSquaredError::kName, scales);
  const auto backend = cpu_boosting(data, settings, objective, {.vector_leaves = true});
  const std::vector<double> zeros(width);
  backend->add_fold(matrix, nullptr, 0);
  backend->set_scores({{1.0, {zeros}}});
  backend->grow(0);
  backend->run({});
  return std::move(backend->take_round()[0]);
}

}  // namespace

BinTable::BinTable(const BinMatrix& matrix, std::vector<int> features, std::vector<double> values)
    : matrix_(matrix), features_(std::move(features)), values_(std::move(values)) {
  for (int feature : features_) {
    first_bin_.push_back(first_bin_.back() + matrix.binnings()[feature].n_bins);
  }
  width_ = values_.size() / first_bin_.back();
}

void BinTable::write_scores(const double* base, int n_threads, double* scores) const {
  parallel_blocks(n_rows(), kTableBlock, n_threads, [&](size_t begin, size_t end, int) {
    const size_t n = end - begin, width = width_;
    double* const block = scores + begin * width;
    Row rows[kTableBlock];
    uint16_t bins[kTableBlock];
    std::iota(rows, rows + n, static_cast<Row>(begin));
    for (size_t i = 0; i < n; ++i) std::copy_n(base, width, block + i * width);
    for (size_t j = 0; j < features_.size(); ++j) {
      matrix_.column(features_[j]).read({rows, n}, bins);
      for (size_t k = 0; k < width; ++k) {
        const double* const values = &values_[first_bin_[j] * width + k];
        for (size_t i = 0; i < n; ++i) block[i * width + k] += values[bins[i] * width];
      }
    }
  });
}

std::vector<Tree> BinTable::as_trees(const Dataset& data, const Role* roles,
                                     const TreeSettings& settings) const {
  std::vector<Row> rows;
  rows.reserve(n_rows());
  for (Row row = 0; row < n_rows(); ++row) {
    if (roles[row] == Role::training) rows.push_back(row);
  }
  const SampleWeights weights(data);
  std::vector<BinTotal> totals(first_bin_.back());
  parallel_for(features_.size(), data.n_threads, [&](size_t j, int) {
    std::vector<uint16_t> bins(rows.size());
    matrix_.column(features_[j]).read(rows, bins.data());
    // Summed apart, since neighbouring features' totals share cache lines.
    std::vector<BinTotal> by_bin(first_bin_[j + 1] - first_bin_[j]);
    for (size_t i = 0; i < rows.size(); ++i) {
      by_bin[bins[i]].n_rows += 1;
      by_bin[bins[i]].weight += weights.fixed(rows[i]);
    }
    std::ranges::copy(by_bin, &totals[first_bin_[j]]);
  });
  data.communicator.sum({reinterpret_cast<int64_t*>(totals.data()), 2 * totals.size()});

  std::vector<double> scales(width_);
  for (size_t start = 0; start < values_.size(); start += width_) {
    for (size_t k = 0; k < width_; ++k)
      scales[k] = std::max(scales[k], std::abs(values_[start + k]));
  }
  std::ranges::replace(scales, 0.0, 1.0);
  std::vector<Tree> trees(features_.size());
  parallel_for(trees.size(), data.n_threads, [&](size_t j, int) {
    trees[j] = nearest_tree(matrix_.binnings()[features_[j]], &values_[first_bin_[j] * width_],
                            &totals[first_bin_[j]], weights.unit(), scales, settings);
    std::ranges::fill(trees[j].feature, features_[j]);
  });
  return trees;
}

}  // namespace woodlot
