#include "ensemble/summed_leaves.hpp"

namespace woodlot {

SummedLeaves::SummedLeaves(const FoldMeasures& measures, RowWeights weights, int64_t total_rows,
                           LeafOptions options, size_t n_leaves)
    : weights_(weights), total_rows_(total_rows), options_(options), n_leaves_(n_leaves) {
  for (int k = options.first_output; k < options.first_output + options.width; ++k) {
    scales_.push_back(scale_for(measures.largest_residuals()[k], term_bits(total_rows)));
    scales_.push_back(scale_for(measures.largest_hessians()[k], term_bits(total_rows)));
  }
}

void SummedLeaves::set_sums(std::span<const int64_t> pairs) {
  for (size_t leaf = 0; leaf < n_leaves_; ++leaf) {
    for (size_t k = 0; k < size_t(options_.width); ++k) {
      const int64_t* const pair = &pairs[2 * (k * n_leaves_ + leaf)];
      sums_.push_back(
          {double(pair[0]) / scales_[2 * k], double(pair[1]) / scales_[2 * k + 1] + options_.l2});
    }
  }
}

void SummedLeaves::recount(std::span<const int64_t> pairs, Tree& tree) const {
  for (size_t leaf = 0; leaf < n_leaves_; ++leaf) {
    tree.cover[leaf] = static_cast<float>(double(pairs[2 * leaf]) * weights_.unit());
    tree.row_count[leaf] = static_cast<uint32_t>(pairs[2 * leaf + 1]);
  }
}

void SummedLeaves::add_clipped_means(double limit, std::span<double> values) const {
  // The scale needs a bound, and no two errors are further apart than this.
  if (limit == kInfinity) limit = 2 * largest_error();
  const double scale = scale_for(limit * weights_.largest(), term_bits(total_rows_));
  const std::vector<int64_t> sums = sum_distances({limit, scale}, values);
  for (size_t leaf = 0; leaf < values.size(); ++leaf) {
    const double cover = double(sums[2 * leaf + 1]) * weights_.unit();
    if (cover > 0) values[leaf] += double(sums[2 * leaf]) / scale / cover;
  }
}

}  // namespace woodlot
