#include "cpu/strategy/isolation_strategy.hpp"

#include <numbers>

#include "cpu/runtime/simd.hpp"
#include "cpu/strategy/guards.hpp"
#include "tree/value_cut.hpp"

namespace woodlot {
namespace {

// A row adds a random number, and weighs as often as it was drawn. A node is offered one cut, so
// the number only sends the missing values to a random side of it.
class NoiseStats final : public RowStats {
 public:
  NoiseStats(Bag bag, const Communicator& communicator)
      : bag_(bag), first_row_(communicator.first_row) {
    layout = SumLayout(SumShape::pair, 1, communicator.total_rows);
  }

  void write(size_t begin, size_t n, uint8_t*, int64_t* out) const override {
    vectorised([=, bag = bag_, first = uint32_t(first_row_ + begin), sums = layout] {
      for (size_t i = 0; i < n; ++i) {
        out[2 * i] = row_bits(bag.key, first + uint32_t(i)) >> 16;
        out[2 * i + 1] = sums.one_row(bag.counts ? bag.counts[begin + i] : 1);
      }
    });
  }

 private:
  Bag bag_;
  int64_t first_row_;
};

// Returns the number of further cuts that it takes, on average, to isolate one of n rows.
double average_path_length(int64_t n) {
  if (n <= 2) return n == 2;
  return 2 * (logarithm(double(n - 1)) + std::numbers::egamma) - 2 * double(n - 1) / double(n);
}

// Copies a finished tree, in preorder, with each node's guards before it and with leaf values.
class GuardedCopy {
 public:
  GuardedCopy(const GrowingTree& grown, const Tree& plain, std::span<const Binning> binnings,
              std::span<const std::vector<Guard>> guards)
      : grown_(grown), plain_(plain), binnings_(binnings), guards_(guards) {}

  Tree make() {
    add_node(0, 0);
    tree_.give_each_leaf_a_row();
    tree_.gain = std::accumulate(gains_.begin(), gains_.end(), 0.0);
    for (double gain : gains_) tree_.gain_share.push_back(gain > 0 ? float(gain / tree_.gain) : 0);
    return std::move(tree_);
  }

 private:
  struct Subtree {
    int32_t root;
    double n_rows, mean;
  };

  // Adds the node, from one of its guards on.
  Subtree add_node(int id, size_t n_guards_done) {
    const Node& node = grown_[id];
    if (n_guards_done == guards_[id].size()) {
      if (!node.kept) return add_leaf(node.depth, grown_.weight(id), grown_.count(id));
      const int split = copy_split(node);
      const Subtree left = add_node(node.left, 0);
      return join(split, left, add_node(node.left + 1, 0));
    }
    const Guard& guard = guards_[id][n_guards_done];
    const int split =
        add_split(guard.feature, guard.threshold, guard.missing_left, guard.categories);
    const auto add_side = [&](bool is_isolated) {
      return is_isolated ? add_leaf(node.depth + 1, 0, 0) : add_node(id, n_guards_done + 1);
    };
    const Subtree left = add_side(guard.isolates_left);
    return join(split, left, add_side(!guard.isolates_left));
  }

  // The anomaly score is 2 to the power of minus the path's length, as a share of the average.
  Subtree add_leaf(int depth, int64_t n_rows, int64_t n_distinct) {
    const double average = average_path_length(grown_.weight(0));
    const double share = average > 0 ? (depth + average_path_length(n_rows)) / average : 1.0;
    tree_.values.push_back(-std::numbers::ln2 * share);
    tree_.row_count.push_back(uint32_t(n_distinct));
    tree_.cover.push_back(float(n_rows));
    return {~int32_t(tree_.values.size() - 1), double(n_rows), tree_.values.back()};
  }

  int copy_split(const Node& node) {
    const int split = n_copied_++, feature = node.cut.feature;
    const Binning& binning = binnings_[feature];
    const bool missing_left = plain_.missing_left[split];
    if (binning.categorical) return add_split(feature, 0.0, missing_left, plain_.categories(split));
    const Key key = child_key(cut_key(node.key, feature), CutStream::threshold);
    const bool has_gap = binning.exact && node.cut.right != 0;
    return add_split(
        feature,
        has_gap ? draw_threshold_after(key, binning, node.cut.left) : plain_.threshold[split],
        missing_left, {});
  }

  int add_split(int feature, double threshold, bool missing_left,
                std::span<const uint16_t> categories) {
    if (binnings_[feature].categorical) {
      threshold = double(tree_.set_start.size() - 1);
      tree_.set_categories.insert(tree_.set_categories.end(), categories.begin(), categories.end());
      tree_.set_start.push_back(std::ssize(tree_.set_categories));
    }
    tree_.feature.push_back(feature);
    tree_.threshold.push_back(threshold);
    tree_.missing_left.push_back(missing_left);
    tree_.children.resize(2 * tree_.feature.size());
    gains_.push_back(0.0);
    return tree_.n_splits() - 1;
  }

  // A split's gain is the part of its rows' variation in value that it explains.
  Subtree join(int split, Subtree left, Subtree right) {
    tree_.children[2 * split] = left.root;
    tree_.children[2 * split + 1] = right.root;
    const double n_rows = left.n_rows + right.n_rows, step = right.mean - left.mean;
    gains_[split] = step * step * left.n_rows * right.n_rows / n_rows;
    return {split, n_rows, left.mean + step * right.n_rows / n_rows};
  }

  const GrowingTree& grown_;
  const Tree& plain_;
  std::span<const Binning> binnings_;
  std::span<const std::vector<Guard>> guards_;
  Tree tree_;
  std::vector<double> gains_;
  int n_copied_ = 0;
};

}  // namespace

std::unique_ptr<RowStats> IsolationStrategy::row_stats(const TreeWeights& weights) const {
  return std::make_unique<NoiseStats>(weights.bag(), communicator_);
}

void IsolationStrategy::set_leaves(TreeLearner& learner, const TreeWeights&, Tree& tree) const {
  const auto guards = draw_guards(learner, matrix_, communicator_, expected_up_to_);
  tree = GuardedCopy(learner.tree(), tree, matrix_.binnings(), guards).make();
}

}  // namespace woodlot
