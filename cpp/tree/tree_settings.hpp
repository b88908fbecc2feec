// What a tree may do.
#pragma once

#include <vector>

#include "common/maths.hpp"

namespace woodlot {

enum class Criterion { gini, entropy, squared_error, newton, poisson };

struct TreeSettings {
  Criterion criterion = Criterion::squared_error;
  int64_t max_depth = INT32_MAX;
  int64_t max_leaves = 0;  // 0: no limit, and so depth-first
  int64_t min_rows_leaf = 1, min_rows_split = 2;
  double min_weight_leaf = 0.0;
  double min_impurity_decrease = 0.0;
  double l2 = 0.0;

  int64_t max_features = INT32_MAX;
  bool shuffle_features = false;  // even if all are offered, so that ties favour none

  // A set of many categories has many ways to fit noise. With this, a split among n of them
  // competes with 3 / n of its gain, and categories are ordered by means that are shrunk towards
  // the node's.
  bool cautious_sets = false;
  // In a node with more than 12 categories, those of fewer than 10 rows go with the missing values.
  bool pool_rare_categories = false;

  std::vector<int> monotone;                   // by feature: -1, 0 or 1; or empty
  std::vector<std::vector<int>> interactions;  // groups of features, each ascending; or empty

  bool record_offers = false;

  // A feature offers one cut, drawn between the node's lowest and highest occupied bins, or one
  // random set of its categories (Geurts, Ernst and Wehenkel, 2006).
  bool random_thresholds = false;

  // Once grown, a subtree stays only if its splits gain more than this on average. It is in the
  // units of min_impurity_decrease.
  double ccp_alpha = 0.0;

  // Random thresholds are then uniform in the feature's values, and not in its bins.
  bool cuts_by_value = false;
};

}  // namespace woodlot
