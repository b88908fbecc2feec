#include "cpu/ensemble/boosting_leaves.hpp"

#include "cpu/runtime/quantiles.hpp"
#include "platform/compiler.hpp"

namespace woodlot {
namespace {

constexpr size_t kLeafRun = 512;
// One thread groups the rows by leaf, which would keep more threads than this waiting too long.
constexpr int kMostThreadsToGroup = 4;

}  // namespace

// Writes the leaf of up to kLeafRun rows, or one past the last for a row outside the sample.
void BoostingLeaves::read_groups(size_t begin, size_t n, uint32_t* groups) const {
  vectorised([=, sample = sample_, leaves = leaf_of_ + begin, other = uint32_t(n_leaves_)] {
    uint8_t in[kLeafRun];
    sample.mark(begin, n, in);
    for (size_t i = 0; i < n; ++i) groups[i] = std::min(other, leaves[i] | (uint32_t{in[i]} - 1));
  });
}

// Returns the sums by pair and then by leaf, over all workers. write_pairs(k, begin, n, out) gives
// two terms for each row.
template <class WritePairs>
std::vector<int64_t> BoostingLeaves::sum_pairs(size_t n_pairs, WritePairs write_pairs) const {
  // Neighbouring rows add to different copies of a leaf, so as not to wait for each other.
  const uint32_t copy_bits = n_leaves_ <= 256 ? 2 : 0;
  const size_t n_rows = fold_.data().n_rows(), stride = 2 * (n_leaves_ + 1) << copy_bits;
  std::vector<std::vector<int64_t>> by_slot(options_.n_threads);
  parallel_rows(n_rows, options_.n_threads, [&](size_t start, size_t end, int slot) {
    by_slot[slot].resize(n_pairs * stride);
    vectorised([=, this, all_sums = by_slot[slot].data()] {
      for (size_t begin = start; begin < end; begin += kLeafRun) {
        const size_t n = std::min(kLeafRun, end - begin);
        uint32_t places[kLeafRun];
        read_groups(begin, n, places);
        for (uint32_t i = 0; i < uint32_t(n); ++i) {
          places[i] = 2 * (places[i] << copy_bits | (i & ((1 << copy_bits) - 1)));
        }
        for (size_t k = 0; k < n_pairs; ++k) {
          alignas(64) int64_t pairs[2 * kLeafRun];
          write_pairs(k, begin, n, pairs);
          int64_t* const sums = all_sums + k * stride;
#pragma GCC unroll 4
          for (size_t i = 0; i < n; ++i) {
            *reinterpret_cast<Int64x2*>(sums + places[i]) +=
                *reinterpret_cast<Int64x2*>(pairs + 2 * i);
          }
        }
      }
    });
  });
  std::vector<int64_t> totals(2 * n_pairs * n_leaves_);
  for (const std::vector<int64_t>& sums : by_slot) {
    for (size_t k = 0; k < n_pairs && !sums.empty(); ++k) {
      for (size_t place = 0; place < n_leaves_ << copy_bits; ++place) {
        int64_t* const total = &totals[2 * (k * n_leaves_ + (place >> copy_bits))];
        total[0] += sums[k * stride + 2 * place], total[1] += sums[k * stride + 2 * place + 1];
      }
    }
  }
  fold_.data().communicator.sum(totals);
  return totals;
}

BoostingLeaves::BoostingLeaves(const ScoreUpdater& fold, const RowSample& sample,
                               const uint32_t* leaf_of, Options options, bool recounts, Tree& tree)
    : fold_(fold),
      sample_(sample),
      leaf_of_(leaf_of),
      options_(options),
      n_leaves_(tree.n_leaves()) {
  const size_t width = options.width;
  const int bits = term_bits(fold.data().communicator.total_rows);
  std::vector<double> scales;
  for (int k = options.first_output; k < options.first_output + options.width; ++k) {
    scales.push_back(scale_for(fold.largest_residuals()[k], bits));
    scales.push_back(scale_for(fold.largest_hessians()[k], bits));
  }
  const auto write_pairs = [&, weights = fold.weights()](size_t k, size_t begin, size_t n,
                                                         int64_t* __restrict out) {
    if (k == width) {
      for (size_t i = 0; i < n; ++i) out[2 * i] = weights.fixed(begin + i), out[2 * i + 1] = 1;
      return;
    }
    const float* const residuals = fold.residuals(options.first_output + int(k)) + begin;
    const float* const hessians = fold.hessians(options.first_output + int(k)) + begin;
    const double residual_scale = scales[2 * k], hessian_scale = scales[2 * k + 1];
    for (size_t i = 0; i < n; ++i) {
      out[2 * i] = nearest(residuals[i] * residual_scale);
      out[2 * i + 1] = nearest(hessians[i] * hessian_scale);
    }
  };
  const std::vector<int64_t> sums = sum_pairs(width + recounts, write_pairs);
  for (size_t leaf = 0; leaf < n_leaves_; ++leaf) {
    for (size_t k = 0; k < width; ++k) {
      const int64_t* const pair = &sums[2 * (k * n_leaves_ + leaf)];
      sums_.push_back(
          {double(pair[0]) / scales[2 * k], double(pair[1]) / scales[2 * k + 1] + options.l2});
    }
    if (!recounts) continue;
    const int64_t* const pair = &sums[2 * (width * n_leaves_ + leaf)];
    tree.cover[leaf] = static_cast<float>(double(pair[0]) * fold.weights().unit());
    tree.row_count[leaf] = static_cast<uint32_t>(pair[1]);
  }
}

std::vector<double> BoostingLeaves::error_quantiles(double alpha, int output) const {
  const Dataset& data = fold_.data();
  const SampleWeights weights = fold_.weights();
  const auto error = fold_.errors(output);
  if (!by_leaf_) {
    const Buffer<uint32_t> groups(data.n_rows());
    parallel_rows(data.n_rows(), options_.n_threads, [&](size_t start, size_t end, int) {
      for (size_t begin = start; begin < end; begin += kLeafRun) {
        read_groups(begin, std::min(kLeafRun, end - begin), &groups[begin]);
      }
    });
    if (!data.communicator.alone() || options_.n_threads > kMostThreadsToGroup) {
      const auto leaf = [leaves = groups.data()](size_t row) { return leaves[row]; };
      const auto weight = [=, other = n_leaves_](size_t row) {
        return leaf(row) == other ? 0 : weights.fixed(row);
      };
      return quantiles(data.n_rows(), n_leaves_, alpha, leaf, error, weight, data.communicator,
                       options_.n_threads);
    }
    by_leaf_.emplace(std::span(groups.data(), data.n_rows()), n_leaves_);
  }
  const auto read = [=](std::span<const Row> rows, int64_t* __restrict values, int64_t* fixed) {
    for (size_t i = 0; i < rows.size(); ++i) values[i] = ordered_bits(error(rows[i]));
    for (size_t i = 0; fixed != nullptr && i < rows.size(); ++i) fixed[i] = weights.fixed(rows[i]);
  };
  return by_leaf_->quantiles(alpha, weights.data() != nullptr, options_.n_threads, read);
}

void BoostingLeaves::add_clipped_means(double limit, std::span<double> values) const {
  const Dataset& data = fold_.data();
  const SampleWeights weights = fold_.weights();
  const auto error = fold_.errors(0);
  if (limit == kInfinity) {
    // The scale needs a bound, and no two errors are further apart than this.
    const auto size = [&](size_t row) {
      return fold_.role(row) == Role::unused ? 0.0 : std::abs(error(row));
    };
    limit = 2 * data.communicator.max(max_over(data.n_rows(), options_.n_threads, size));
  }
  const double scale =
      scale_for(limit * weights.largest(), term_bits(data.communicator.total_rows));
  const auto write_pairs = [=, leaf_of = leaf_of_](size_t, size_t begin, size_t n,
                                                   int64_t* __restrict out) {
    for (size_t i = 0; i < n; ++i) {
      const size_t row = begin + i;
      const double weight = weights.data() ? weights.data()[row] : 1.0;
      // An unused row's error may be NaN, which this order of comparisons turns into the limit.
      const double distance = std::max(-limit, std::min(limit, error(row) - values[leaf_of[row]]));
      out[2 * i] = nearest(distance * weight * scale);
      out[2 * i + 1] = weights.fixed(row);
    }
  };
  const std::vector<int64_t> sums = sum_pairs(1, write_pairs);
  for (size_t leaf = 0; leaf < values.size(); ++leaf) {
    const double cover = double(sums[2 * leaf + 1]) * weights.unit();
    if (cover > 0) values[leaf] += double(sums[2 * leaf]) / scale / cover;
  }
}

}  // namespace woodlot
