// On the path to a leaf of value v, let z be the share of the cover that passes a player's splits,
// and o be 1 if the row passes them all, else 0. With f(t) = z + (o − z) t, the leaf gives player i
//   v (oᵢ − zᵢ) ∫₀¹ ∏ⱼ≠ᵢ fⱼ(t) dt,
// a polynomial's integral, which Gauss–Legendre quadrature gives exactly. Products are carried down
// the tree and sums up, as in Linear TreeShap (Yu and others, 2022), for a block of rows at once.
// With the slope g = (o − z) / f, that is v ∫ gᵢ ∏ f dt, and a pair's interaction is v ∫ gᵢ gⱼ ∏ f
// dt.
#include "cpu/predict/shap.hpp"

#include <array>

#include "cpu/predict/shap_plan.hpp"
#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr size_t kRows = 64;

using Block = std::array<double, kRows>;

class ShapExplainer {
 public:
  // `paired` lists the players whose interactions are wanted.
  ShapExplainer(const Predictor& predictor, const ShapPlan& plan, std::vector<int> paired = {})
      : predictor_(predictor),
        trees_(predictor.trees()),
        plan_(plan),
        paired_(std::move(paired)),
        slot_of_(plan.columns.size(), -1) {
    for (int slot = 0; slot < std::ssize(paired_); ++slot) slot_of_[paired_[slot]] = slot;
  }

  void explain(const Source& source, size_t begin, size_t n) {
    const size_t n_players = plan_.columns.size(), n_outputs = predictor_.n_outputs();
    n_rows_ = n;
    inputs_.resize(plan_.player_of.size());
    for (size_t feature = 0; feature < inputs_.size(); ++feature) {
      if (plan_.player_of[feature] < 0) continue;
      source.read(predictor_.features()[feature], begin, n, inputs_[feature].data());
    }
    shares_.assign(n_outputs * n_players, Block{});
    pairs_.assign(n_outputs * n_pairs() * n, 0.0);
    latest_.assign(n_players, 0);
    for (int tree = 0; tree < trees_.n_trees; ++tree) {
      if (trees_.n_splits(tree) == 0) continue;
      checkpoint();
      for (int k = 0; k < trees_.width; ++k) {
        vectorised([&] { walk(tree, k); });
      }
    }
  }

  // Adds the Shapley values of the rows that were last explained to values[row][column][output].
  void add_shares(size_t n_columns, double* values) const {
    const size_t n_players = plan_.columns.size(), n_outputs = predictor_.n_outputs();
    for (size_t i = 0; i < n_rows_; ++i) {
      double* const row = values + i * n_columns * n_outputs;
      for (size_t player = 0; player < n_players; ++player) {
        for (size_t k = 0; k < n_outputs; ++k) {
          row[plan_.columns[player] * n_outputs + k] += shares_[k * n_players + player][i];
        }
      }
    }
  }

  // Adds the interactions to values[row][place][place][output]. Each of a pair gets half.
  void add_pairs(std::span<const int32_t> places, size_t width, double* values) const {
    const size_t n_players = plan_.columns.size(), n_outputs = predictor_.n_outputs();
    for (size_t i = 0; i < n_rows_; ++i) {
      for (size_t k = 0; k < n_outputs; ++k) {
        for (size_t a = 0; a < paired_.size(); ++a) {
          const size_t place = places[plan_.columns[paired_[a]]];
          double* const line = values + (i * width + place) * width * n_outputs + k;
          double alone = shares_[k * n_players + paired_[a]][i];
          for (size_t b = 0; b < paired_.size(); ++b) {
            if (b == a) continue;
            const double half = pairs_[pair_start(k, a, b) + i] / 2;
            line[places[plan_.columns[paired_[b]]] * n_outputs] += half;
            alone -= half;
          }
          line[place * n_outputs] += alone;
        }
      }
    }
  }

 private:
  // A node on the present path, and the edge that led to it.
  struct PathNode {
    int node, next_side, player;
    int earlier;  // the level of the player's edge before; the root's, 0, if there is none
    double z;
    Block o, right;
  };

  size_t n_pairs() const { return paired_.size() * (paired_.size() - 1) / 2; }

  size_t pair_start(size_t output, size_t a, size_t b) const {
    const auto [low, high] = std::minmax(a, b);
    return (output * n_pairs() + high * (high - 1) / 2 + low) * n_rows_;
  }

  void walk(int tree, int k) {
    const size_t output = trees_.output[tree] + k;
    const Quadrature& rule = plan_.rules[plan_.n_points[tree]];
    const size_t n_points = rule.points.size(), n_levels = plan_.depth[tree] + 1;
    if (path_.size() < n_levels) path_.resize(n_levels);
    if (products_.size() < n_levels * n_points) {
      products_.resize(n_levels * n_points);
      sums_.resize(n_levels * n_points);
      slopes_.resize(n_levels * n_points);
    }
    path_[0].node = path_[0].next_side = 0;
    path_[0].z = 1.0;
    path_[0].o.fill(1.0);
    for (size_t q = 0; q < n_points; ++q) products_[q].fill(1.0);
    std::fill_n(slopes_.begin(), n_points, 0.0);

    for (size_t level = 0; level > 0 || path_[0].next_side < 2;) {
      const int node = path_[level].node;
      if (node >= 0 && path_[level].next_side < 2) {
        descend(tree, level++, rule);
      } else if (node >= 0) {
        ascend(level, rule, &sums_[level * n_points], 1.0, output);
        --level;
      } else {
        const size_t row = trees_.value_row[trees_.first_leaf(tree) + ~node];
        const double value = trees_.values[row * trees_.width + k] * trees_.weight[tree];
        ascend(level, rule, &products_[level * n_points], value, output);
        --level;
      }
    }
  }

  void descend(int tree, size_t level, const Quadrature& rule) {
    const size_t n_points = rule.points.size();
    PathNode &from = path_[level], &to = path_[level + 1];
    const int64_t split = trees_.split_start[tree] + from.node;
    const int feature = trees_.feature[split], side = from.next_side++;
    if (side == 0) {
      const Block& x = inputs_[feature];
      if (predictor_.features()[feature].reading == Reading::category) {
        for (size_t i = 0; i < n_rows_; ++i) from.right[i] = trees_.goes_right(split, x[i], true);
      } else {
        const double threshold = trees_.threshold[split],
                     if_missing = trees_.missing_left[split] ? 0.0 : 1.0;
        for (size_t i = 0; i < kRows; ++i)
          from.right[i] = x[i] != x[i] ? if_missing : x[i] > threshold ? 1.0 : 0.0;
      }
      std::fill_n(&sums_[level * n_points], n_points, Block{});
    }
    to.node = trees_.children[2 * split + side];
    to.next_side = 0;
    to.player = plan_.player_of[feature];
    to.earlier = std::exchange(latest_[to.player], static_cast<int>(level + 1));
    const PathNode& earlier = path_[to.earlier];
    const double share = plan_.cover_of(trees_, tree, to.node) / plan_.cover[split];
    to.z = earlier.z * share;
    const Block before = earlier.o, right = from.right;
    Block o;
    for (size_t i = 0; i < kRows; ++i) o[i] = right[i] == side ? before[i] : 0.0;
    to.o = o;
    for (size_t q = 0; q < n_points; ++q) {
      const double t = rule.points[q], old = earlier.z + (1 - earlier.z) * t;
      const double if_passes = (to.z + (1 - to.z) * t) / old, if_leaves = to.z * (1 - t) / old;
      slopes_[(level + 1) * n_points + q] = (1 - to.z) / (to.z + (1 - to.z) * t);
      const double* __restrict const above = products_[level * n_points + q].data();
      double* __restrict const below = products_[(level + 1) * n_points + q].data();
      for (size_t i = 0; i < kRows; ++i) {
        below[i] = above[i] * (o[i] != 0 ? if_passes : before[i] != 0 ? if_leaves : share);
      }
    }
  }

  // Credits the edge's player with the leaves below, less what its earlier edge will give them.
  void ascend(size_t level, const Quadrature& rule, const Block* below, double factor,
              size_t output) {
    const size_t n_points = rule.points.size();
    const PathNode &edge = path_[level], &earlier = path_[edge.earlier];
    latest_[edge.player] = edge.earlier;
    if (factor == 0) return;
    if (slot_of_[edge.player] >= 0) credit_pairs(level, rule, below, factor, output);
    Block passes{}, leaves{};
    for (size_t q = 0; q < n_points; ++q) {
      const auto [if_passes, if_leaves] = slope_changes(level, rule, q);
      const double* __restrict const sums_below = below[q].data();
      double* __restrict const above = sums_[(level - 1) * n_points + q].data();
      for (size_t i = 0; i < kRows; ++i) {
        const double sum = sums_below[i] * factor;
        above[i] += sum;
        passes[i] += sum * if_passes;
        leaves[i] += sum * if_leaves;
      }
    }
    const Block o = edge.o, before = earlier.o;
    Block& share = shares_[output * plan_.columns.size() + edge.player];
    for (size_t i = 0; i < kRows; ++i) share[i] += o[i] != 0 ? passes[i] : leaves[i] * before[i];
  }

  // What the edge adds to its player's slope at a point, times the point's weight: for a row that
  // passes the edge, and for one that leaves the path there.
  std::pair<double, double> slope_changes(size_t level, const Quadrature& rule, size_t q) const {
    const size_t n_points = rule.points.size();
    const double old = slopes_[path_[level].earlier * n_points + q];
    return {rule.weights[q] * (slopes_[level * n_points + q] - old),
            rule.weights[q] * (-1 / (1 - rule.points[q]) - old)};
  }

  // Pairs the edge's player with each other player above it, as that one stands here.
  void credit_pairs(size_t level, const Quadrature& rule, const Block* below, double factor,
                    size_t output) {
    const size_t n_points = rule.points.size();
    const PathNode& edge = path_[level];
    const Block o = edge.o, before = path_[edge.earlier].o;
    std::array<Block, ShapPlan::kMostPoints> terms;
    Block other_leaves{};
    for (size_t q = 0; q < n_points; ++q) {
      const auto [if_passes, if_leaves] = slope_changes(level, rule, q);
      const double slope = -1 / (1 - rule.points[q]);
      for (size_t i = 0; i < kRows; ++i) {
        terms[q][i] = below[q][i] * factor * (o[i] * if_passes + (before[i] - o[i]) * if_leaves);
        other_leaves[i] += terms[q][i] * slope;
      }
    }
    for (size_t above = 1; above < level; ++above) {
      const PathNode& other = path_[above];
      const bool is_latest = latest_[other.player] == static_cast<int>(above);
      if (!is_latest || other.player == edge.player || slot_of_[other.player] < 0) continue;
      Block other_passes{};
      for (size_t q = 0; q < n_points; ++q) {
        const double slope = slopes_[above * n_points + q];
        for (size_t i = 0; i < kRows; ++i) other_passes[i] += terms[q][i] * slope;
      }
      double* __restrict const pair =
          &pairs_[pair_start(output, slot_of_[edge.player], slot_of_[other.player])];
      for (size_t i = 0; i < n_rows_; ++i) {
        pair[i] += other.o[i] * other_passes[i] + (1 - other.o[i]) * other_leaves[i];
      }
    }
  }

  const Predictor& predictor_;
  const PackedTrees& trees_;
  const ShapPlan& plan_;
  std::vector<int> paired_, slot_of_;
  size_t n_rows_ = 0;
  std::vector<double> slopes_;  // by level and point, for a row that passes
  std::vector<double> pairs_;   // by output, pair and row
  std::vector<Block> inputs_, shares_, products_, sums_;
  std::vector<PathNode> path_;
  std::vector<int> latest_;
};

}  // namespace

void add_shap_values(const Predictor& predictor, const Source& source, int n_threads,
                     double* values) {
  const ShapPlan plan(predictor, source.n_columns);
  std::vector<ShapExplainer> explainers(n_threads, ShapExplainer(predictor, plan));
  parallel_blocks(source.n_rows, kRows, n_threads, [&](size_t begin, size_t end, int slot) {
    explainers[slot].explain(source, begin, end - begin);
    explainers[slot].add_shares(source.n_columns,
                                values + begin * source.n_columns * predictor.n_outputs());
  });
}

void add_shap_interactions(const Predictor& predictor, const Source& source,
                           std::span<const int32_t> places, size_t width, int n_threads,
                           double* values) {
  const ShapPlan plan(predictor, source.n_columns);
  std::vector<int> paired;
  for (int player = 0; player < std::ssize(plan.columns); ++player) {
    if (places[plan.columns[player]] >= 0) paired.push_back(player);
  }
  std::vector<ShapExplainer> explainers(n_threads, ShapExplainer(predictor, plan, paired));
  parallel_blocks(source.n_rows, kRows, n_threads, [&](size_t begin, size_t end, int slot) {
    explainers[slot].explain(source, begin, end - begin);
    explainers[slot].add_pairs(places, width,
                               values + begin * width * width * predictor.n_outputs());
  });
}

}  // namespace woodlot
