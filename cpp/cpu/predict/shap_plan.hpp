// The part of TreeSHAP's work that is the same for every row.
#pragma once

#include <numbers>

#include "cpu/predict/predictor.hpp"

namespace woodlot {

// The points and weights of Gauss–Legendre quadrature.
struct Quadrature {
  std::vector<double> points, weights;  // on [0, 1]

  explicit Quadrature(int n) {
    for (int i = 0; i < n; ++i) {
      double x = std::cos(std::numbers::pi * (i + 0.75) / (n + 0.5)), slope = 1.0;
      for (int turn = 0; turn < 8; ++turn) {
        double value = 1.0, before = 0.0;  // Legendre polynomials at x
        for (int k = 1; k <= n; ++k) {
          before = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * before) / k);
        }
        slope = n * (x * value - before) / (x * x - 1);
        x -= value / slope;
      }
      points.push_back((1 + x) / 2);
      weights.push_back(1 / ((1 - x * x) * slope * slope));
    }
  }
};

struct ShapPlan {
  // This many points are exact for 64 players on one path, and within rounding beyond.
  static constexpr int kMostPoints = 32;

  std::vector<int> player_of, columns;  // by feature, -1 if unused; by player
  std::vector<double> cover;            // by split
  std::vector<int> depth, n_points;     // by tree
  std::vector<Quadrature> rules;

  ShapPlan(const Predictor& predictor, int n_columns) : player_of(predictor.features().size(), -1) {
    const PackedTrees& trees = predictor.trees();
    std::vector<int> of_column(n_columns, -1), height;
    cover.resize(trees.split_start[trees.n_trees]);
    for (int tree = 0; tree < trees.n_trees; ++tree) {
      const int64_t first = trees.split_start[tree];
      height.assign(trees.n_splits(tree) + 1, 0);
      for (int split = trees.n_splits(tree); split-- > 0;) {
        const int feature = trees.feature[first + split],
                  column = predictor.features()[feature].column;
        if (of_column[column] < 0) {
          of_column[column] = static_cast<int>(columns.size());
          columns.push_back(column);
        }
        player_of[feature] = of_column[column];
        for (int side : {0, 1}) {
          const int child = trees.children[2 * (first + split) + side];
          cover[first + split] += cover_of(trees, tree, child);
          height[split] = std::max(height[split], child < 0 ? 1 : height[child] + 1);
        }
      }
      depth.push_back(height[0]);
      n_points.push_back(
          std::min((std::min<int>(height[0], std::ssize(columns)) + 1) / 2, kMostPoints));
      while (std::ssize(rules) <= n_points.back())
        rules.emplace_back(static_cast<int>(rules.size()));
    }
  }

  double cover_of(const PackedTrees& trees, int tree, int child) const {
    if (child >= 0) return cover[trees.split_start[tree] + child];
    return std::max<double>(trees.cover[trees.first_leaf(tree) + ~child], 1e-40);
  }
};

}  // namespace woodlot
