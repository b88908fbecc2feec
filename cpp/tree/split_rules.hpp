// A tree's settings, in the units of its sums.
#pragma once

#include <numbers>

#include "tree/criteria.hpp"
#include "tree/tree_settings.hpp"

namespace woodlot {

inline CutRules cut_rules(const TreeSettings& settings, const SumLayout& layout) {
  const double min_weight =
      std::ceil(std::min(settings.min_weight_leaf / layout.weight_unit, 0x1p60));
  CutRules rules{layout, settings.min_rows_leaf, static_cast<int64_t>(min_weight),
                 std::min(settings.l2 / layout.weight_unit, 0x1p200)};
  if (rules.l2 < 1.0) rules.min_weight = std::max<int64_t>(rules.min_weight, 1);
  return rules;
}

// Returns the scale of the gains of a node that has these sums.
inline GainScale gain_scale(Criterion criterion, const CutRules& rules, const int64_t* totals) {
  const SumLayout& layout = rules.layout;
  if (criterion == Criterion::entropy) return {layout.weight_unit * std::numbers::log2e};
  if (criterion == Criterion::poisson) return {layout.value_unit};
  const double unit = layout.value_unit * layout.value_unit / layout.weight_unit;
  const double parent = rules.weight(totals[layout.n_values]), children = parent + rules.l2;
  GainScale scale{unit / children};
  if (criterion == Criterion::gini && layout.shape == SumShape::pair) scale.unit *= 2;
  if (criterion == Criterion::newton) {
    double squares = 0.0;
    for (int lane = 0; lane < layout.n_values; ++lane) {
      squares += to_double(totals[lane]) * to_double(totals[lane]);
    }
    scale.offset = -unit * squares * rules.l2 / (parent * children);
    // Below this, a gain is the rounding of float32 residuals.
    scale.least = 1e-13 * unit * squares / parent;
  }
  return scale;
}

}  // namespace woodlot
