#include "cpu/strategy/effect_strategy.hpp"

#include "cpu/runtime/simd.hpp"

namespace woodlot {
namespace {

// Keeps the marks of one half of a tree's rows. The rows of a group are all in one half.
void keep_half(const Bag& bag, int64_t first_row, bool half, size_t begin, size_t n, uint8_t* in) {
  vectorised([=, key = bag.key, groups = bag.groups] {
    for (size_t i = 0; i < n; ++i) {
      const auto unit = uint32_t(groups ? groups[begin + i] : first_row + begin + i);
      in[i] &= row_bits(key, unit) >> 31 == half;
    }
  });
}

constexpr bool kSplittingHalf = false, kEstimatingHalf = true;

class SplittingStats final : public RowStats {
 public:
  SplittingStats(SumLayout sums, const int64_t* pairs, Bag bag, int64_t first_row)
      : pairs_(pairs), bag_(bag), first_row_(first_row) {
    layout = sums;
  }

  void write(size_t begin, size_t n, uint8_t* in, int64_t* out) const override {
    std::copy_n(pairs_ + 2 * begin, 2 * n, out);
    keep_half(bag_, first_row_, kSplittingHalf, begin, n, in);
  }

 private:
  const int64_t* pairs_;
  Bag bag_;
  int64_t first_row_;
};

}  // namespace

EffectStrategy::EffectStrategy(const BinMatrix& matrix, const Dataset& data, double prior_weight)
    : matrix_(matrix),
      data_(data),
      layout_(SumShape::pair, 1, data.communicator.total_rows),
      pairs_(2 * data.n_rows()),
      prior_weight_(prior_weight) {
  const double* const numbers = data.target.numbers;
  const auto scale_of = [&](int k, int bits) {
    const auto size_of = [=](size_t row) { return std::abs(numbers[2 * row + k]); };
    return scale_for(largest_over(data, size_of), bits);
  };
  // One bit is spare for the rows that are raised to a weight of 1.
  const int weight_bits = std::max(1, layout_.weight_bits() - layout_.count_bits - 1);
  const double value_scale = scale_of(0, term_bits(data.communicator.total_rows));
  const double weight_scale = scale_of(1, weight_bits);
  layout_.value_unit = 1 / value_scale;
  layout_.weight_unit = 1 / weight_scale;

  int64_t* const pairs = pairs_.data();
  const int64_t value = total_over(
      data, [=](size_t row) { return pairs[2 * row] = nearest(numbers[2 * row] * value_scale); });
  const int64_t weight = total_over(data, [=, layout = layout_](size_t row) {
    const int64_t fixed = std::max<int64_t>(1, nearest(numbers[2 * row + 1] * weight_scale));
    pairs[2 * row + 1] = layout.one_row(fixed);
    return fixed;
  });
  overall_effect_ = double(value) / value_scale / (double(weight) / weight_scale);
}

std::unique_ptr<RowStats> EffectStrategy::row_stats(const TreeWeights& weights) const {
  return std::make_unique<SplittingStats>(layout_, pairs_.data(), weights.bag(),
                                          data_.communicator.first_row);
}

void EffectStrategy::set_leaves(TreeLearner& learner, const TreeWeights& weights,
                                Tree& tree) const {
  const std::vector<double> cover = learner.cover(SampleWeights(data_));
  tree.cover.assign(cover.begin(), cover.end());
  const std::vector<Sums> sums = honest_sums(learner, weights.bag(), tree);

  // A split comes before its children, and the leaves come after all the splits.
  std::vector<double> effects(sums.size());
  const auto estimate = [&](int node, double prior) {
    effects[node] =
        (sums[node].value + prior_weight_ * prior) / (sums[node].weight + prior_weight_);
  };
  estimate(0, overall_effect_);
  for (int i = 0; i < 2 * tree.n_splits(); ++i) {
    estimate(tree.node_of(tree.children[i]), effects[i / 2]);
  }
  tree.give_each_leaf_a_row();
  std::ranges::copy(std::span(effects).subspan(tree.n_splits()), tree.values.begin());
}

// Returns the sums of the rows that took no part in growing the tree, for each of its nodes.
std::vector<EffectStrategy::Sums> EffectStrategy::honest_sums(TreeLearner& learner, const Bag& bag,
                                                              const Tree& tree) const {
  learner.route(matrix_, tree, [&](size_t begin, size_t n, uint8_t* in, size_t) {
    RowSample{.counts = bag.counts}.mark(begin, n, in);
    keep_half(bag, data_.communicator.first_row, kEstimatingHalf, begin, n, in);
  });
  const auto by_leaf = [&](int k) {
    return learner.sums_by_leaf([&](size_t, std::span<const Row> rows, int64_t& sum) {
      for (Row row : rows) sum += pairs_[2 * size_t(row) + k];
    });
  };
  const std::vector<int64_t> values = by_leaf(0), packed = by_leaf(1);
  std::vector<Sums> sums(tree.n_splits());
  for (int leaf = 0; leaf < tree.n_leaves(); ++leaf) {
    sums.push_back({double(values[leaf]) * layout_.value_unit,
                    double(layout_.weight(packed[leaf])) * layout_.weight_unit});
  }
  for (int i = 2 * tree.n_splits(); i-- > 0;) {
    const Sums child = sums[tree.node_of(tree.children[i])];
    sums[i / 2].value += child.value;
    sums[i / 2].weight += child.weight;
  }
  return sums;
}

}  // namespace woodlot
