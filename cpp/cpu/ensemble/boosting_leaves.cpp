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
  vectorised([=, sample = sample_, leaves = leaf_of_ + begin, other = uint32_t(n_leaves())] {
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
  const uint32_t copy_bits = n_leaves() <= 256 ? 2 : 0;
  const size_t n_rows = fold_.data().n_rows(), stride = 2 * (n_leaves() + 1) << copy_bits;
  std::vector<std::vector<int64_t>> by_slot(n_threads_);
  parallel_rows(n_rows, n_threads_, [&](size_t start, size_t end, int slot) {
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
  std::vector<int64_t> totals(2 * n_pairs * n_leaves());
  for (const std::vector<int64_t>& sums : by_slot) {
    for (size_t k = 0; k < n_pairs && !sums.empty(); ++k) {
      for (size_t place = 0; place < n_leaves() << copy_bits; ++place) {
        int64_t* const total = &totals[2 * (k * n_leaves() + (place >> copy_bits))];
        total[0] += sums[k * stride + 2 * place], total[1] += sums[k * stride + 2 * place + 1];
      }
    }
  }
  fold_.data().communicator.sum(totals);
  return totals;
}

BoostingLeaves::BoostingLeaves(const ScoreUpdater& fold, const RowSample& sample,
                               const uint32_t* leaf_of, LeafOptions options, int n_threads,
                               bool recounts, Tree& tree)
    : SummedLeaves(fold.measures(), fold.weights(), fold.data().communicator.total_rows, options,
                   tree.n_leaves()),
      fold_(fold),
      sample_(sample),
      leaf_of_(leaf_of),
      n_threads_(n_threads) {
  const size_t width = options.width;
  const auto write_pairs = [&, weights = fold.weights()](size_t k, size_t begin, size_t n,
                                                         int64_t* __restrict out) {
    if (k == width) {
      for (size_t i = 0; i < n; ++i) out[2 * i] = weights.fixed(begin + i), out[2 * i + 1] = 1;
      return;
    }
    const float* const residuals = fold.residuals(options.first_output + int(k)) + begin;
    const float* const hessians = fold.hessians(options.first_output + int(k)) + begin;
    const double residual_scale = scales()[2 * k], hessian_scale = scales()[2 * k + 1];
    for (size_t i = 0; i < n; ++i) {
      out[2 * i] = nearest(residuals[i] * residual_scale);
      out[2 * i + 1] = nearest(hessians[i] * hessian_scale);
    }
  };
  const std::vector<int64_t> sums = sum_pairs(width + recounts, write_pairs);
  set_sums(sums);
  if (recounts) recount(std::span(sums).last(2 * n_leaves()), tree);
}

std::vector<double> BoostingLeaves::error_quantiles(double alpha, int output) const {
  const Dataset& data = fold_.data();
  const SampleWeights weights = fold_.weights();
  const auto error = fold_.errors(output);
  if (!by_leaf_) {
    const Buffer<uint32_t> groups(data.n_rows());
    parallel_rows(data.n_rows(), n_threads_, [&](size_t start, size_t end, int) {
      for (size_t begin = start; begin < end; begin += kLeafRun) {
        read_groups(begin, std::min(kLeafRun, end - begin), &groups[begin]);
      }
    });
    if (!data.communicator.alone() || n_threads_ > kMostThreadsToGroup) {
      const auto leaf = [leaves = groups.data()](size_t row) { return leaves[row]; };
      const auto weight = [=, other = n_leaves()](size_t row) {
        return leaf(row) == other ? 0 : weights.fixed(row);
      };
      return quantiles(data.n_rows(), n_leaves(), alpha, leaf, error, weight, data.communicator,
                       n_threads_);
    }
    by_leaf_.emplace(std::span(groups.data(), data.n_rows()), n_leaves());
  }
  const auto read = [=](std::span<const Row> rows, int64_t* __restrict values, int64_t* fixed) {
    for (size_t i = 0; i < rows.size(); ++i) values[i] = ordered_bits(error(rows[i]));
    for (size_t i = 0; fixed != nullptr && i < rows.size(); ++i) fixed[i] = weights.fixed(rows[i]);
  };
  return by_leaf_->quantiles(alpha, weights.data() != nullptr, n_threads_, read);
}

double BoostingLeaves::largest_error() const {
  const Dataset& data = fold_.data();
  const auto size = [this, error = fold_.errors(0)](size_t row) {
    return fold_.role(row) == Role::unused ? 0.0 : std::abs(error(row));
  };
  return data.communicator.max(max_over(data.n_rows(), n_threads_, size));
}

std::vector<int64_t> BoostingLeaves::sum_distances(ClippedDistance clipped,
                                                   std::span<const double> values) const {
  const auto write_pairs = [=, leaf_of = leaf_of_, weights = fold_.weights(),
                            error = fold_.errors(0)](size_t, size_t begin, size_t n,
                                                     int64_t* __restrict out) {
    for (size_t i = 0; i < n; ++i) {
      const size_t row = begin + i;
      out[2 * i] = clipped.term(error(row) - values[leaf_of[row]], weights.at(row));
      out[2 * i + 1] = weights.fixed(row);
    }
  };
  return sum_pairs(1, write_pairs);
}

}  // namespace woodlot
