// Which sets of a feature's categories are tried.
//
// For one value, the best set is a run of the categories in order of their means (Fisher, 1958).
// With several values, the orders of those that vary most between categories are tried.
#pragma once

#include "common/random.hpp"
#include "tree/criteria.hpp"

namespace woodlot {

// More orders than this seldom find a better set, and each costs a sort.
inline constexpr int kMostOrders = 4;
// Cautious sets have this many categories free of cost, and add this many average rows to each.
inline constexpr int kFreeCategories = 3, kExtraRows = 10;
inline constexpr int kMostUnpooledCategories = 12, kFewestRowsInCategory = 10;

// Returns how many values n categories are ordered by. If that is 1, it is the first value.
inline int count_orders(int n_values, int n) {
  return n_values <= 2 || n == 2 ? 1 : std::min(n_values, kMostOrders);
}

// Returns how much one value varies between n categories. sum_of(i, lane) gives their sums.
template <class SumOf>
double spread_of(int lane, int n, SumOf sum_of, const int64_t* totals, const CutRules& rules) {
  const int weight = rules.layout.n_values;
  const double mean = to_double(totals[lane]) / rules.weight(totals[weight]);
  double spread = 0.0;
  for (int i = 0; i < n; ++i) {
    const double category_weight = std::max(1.0, rules.weight(sum_of(i, weight)));
    const double excess = to_double(sum_of(i, lane)) - mean * category_weight;
    spread += excess * excess / category_weight;
  }
  return spread;
}

// The order of a node's categories by the mean of one value.
class CategoryOrder {
 public:
  CategoryOrder(int lane, const int64_t* totals, const SumLayout& layout, bool is_cautious)
      : layout_(layout) {
    const int64_t packed = totals[layout.n_values];
    const double total_weight = std::max(1.0, double(layout.weight(packed)));
    mean_ = double(totals[lane]) / total_weight;
    if (is_cautious) smoothing_ = kExtraRows * (total_weight / double(layout.count(packed)));
  }

  // Returns a key that sorts by the category's mean, and has its place in the low 32 bits.
  uint64_t key(int64_t value, int64_t packed, uint32_t place) const {
    const double weight = std::max(1.0, double(layout_.weight(packed)) + smoothing_);
    const double excess = (double(value) + mean_ * smoothing_) / weight - mean_;
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(excess) + 0.0f);
    return uint64_t{bits >> 31 ? ~bits : bits | 1U << 31} << 32 | place;
  }

 private:
  SumLayout layout_;
  double mean_, smoothing_ = 0.0;
};

// Returns the score with which a split among n categories competes against other features'.
inline int64_t contesting_score(int64_t score, int n, bool is_cautious) {
  const double share = is_cautious ? std::min(1.0, double{kFreeCategories} / n) : 1.0;
  return rounded_gain(std::bit_cast<double>(gain_bits_of(score)) * share);
}

// Fills `order` with the places of n categories, with a random set of them first. Returns the
// position of the set's last category.
inline int shuffle_categories(Key node, int feature, int n, uint64_t* order) {
  const Key key = cut_key(node, feature);
  const int cut = static_cast<int>(below(key, n - 1));
  for (int i = 0; i < n; ++i) order[i] = i;
  for (int i = 0; i <= cut; ++i) std::swap(order[i], order[i + below(child_key(key, i), n - i)]);
  return cut;
}

}  // namespace woodlot
