// The part of SplitSearch that divides a feature's categories into two sets.
#include <array>
#include <numeric>

#include "cpu/runtime/simd.hpp"
#include "cpu/split/split_search.hpp"
#include "tree/category_order.hpp"

namespace woodlot {
namespace {

// From this many categories on, a bound costs far less than a sort.
constexpr int kFewestBounded = 48;

// Sorts by the upper 32 bits, keeping the order of equals.
void radix_sort(std::vector<uint64_t>& items, std::vector<uint64_t>& spare) {
  spare.resize(items.size());
  std::array<std::array<uint32_t, 256>, 4> starts{};
  for (uint64_t item : items) {
    for (int digit = 0; digit < 4; ++digit) ++starts[digit][item >> (32 + 8 * digit) & 255];
  }
  for (int digit = 0; digit < 4; ++digit) {
    auto& start = starts[digit];
    std::exclusive_scan(start.begin(), start.end(), start.begin(), 0U);
    for (uint64_t item : items) spare[start[item >> (32 + 8 * digit) & 255]++] = item;
    items.swap(spare);
  }
}

}  // namespace

void SplitSearch::consider_sets(OfferedFeature offered, const int64_t* histogram, int n,
                                Split& best) {
  n = list_categories(histogram, n);
  if (n < 2) return;
  if (settings_->random_thresholds) return consider_random_set(offered, n, best);
  for (int by : lanes_to_order_by(n)) {
    order_categories(n, by);
    const int64_t score = best_cut(n - 1, zeros_.data(), 0.0);
    if (score < 0) continue;
    const int64_t contesting = contesting_score(score, n, settings_->cautious_sets);
    if (best.loses_to(contesting, offered.rank) && record_gain(score, offered.rank, best)) {
      best.score = contesting;
      record_set(offered.feature, n, cut_of(score), best);
      record_left_sums(cut_of(score), zeros_.data(), best);
    }
  }
}

// No two sets explain more than all the categories do when each stands alone, with no penalty.
int64_t SplitSearch::ceiling_of_sets(const Binning& binning, const int64_t* histogram) const {
  const bool is_discounted = settings_->cautious_sets && binning.categorical;
  if (!is_discounted || binning.n_bins < kFewestBounded || !has_one_value() || draws_thresholds()) {
    return kNoScore;
  }
  const int64_t fewest_rows = settings_->pool_rare_categories ? kFewestRowsInCategory : 1;
  return vectorised([=, layout = layout(), totals = totals_, l2 = rules_.l2, n = binning.n_bins] {
    int64_t n_alone = 0;
    for (int bin = 1; bin < n; ++bin)
      n_alone += layout.count(histogram[2 * bin + 1]) >= fewest_rows;
    if (n_alone < kFewestBounded) return kNoScore;

    // A weight of zero gives infinity.
    const auto explained = [&](int64_t value, int64_t packed) {
      return to_double(value) * to_double(value) /
             (small_to_double(layout.weight(packed)) + 1e-300);
    };
    int64_t pooled_value = totals[0], pooled_weight = totals[1];
    double sum = 0.0;
    for (int start = 1; start < n; start += 64) {
      const int64_t* const pairs = histogram + 2 * start;
      alignas(64) double terms[64] = {};
      for (int i = 0, end = std::min(64, n - start); i < end; ++i) {
        const int64_t if_alone = -int64_t{layout.count(pairs[2 * i + 1]) >= fewest_rows};
        terms[i] = explained(pairs[2 * i] & if_alone, pairs[2 * i + 1]);
        pooled_value -= pairs[2 * i] & if_alone;
        pooled_weight -= pairs[2 * i + 1] & if_alone;
      }
      for (int half = 32; half > 0; half /= 2) {
        for (int i = 0; i < half; ++i) terms[i] += terms[half + i];
      }
      sum += terms[0];
    }
    sum = (sum + explained(pooled_value, pooled_weight)) * (1 + 1e-6);  // far beyond any rounding
    const double weight = small_to_double(layout.weight(totals[1])) + 2 * l2;
    const double contrast = sum * weight - to_double(totals[0]) * to_double(totals[0]);
    return rounded_gain(std::max(0.0, contrast) * kFreeCategories / double(n_alone));
  });
}

void SplitSearch::consider_random_set(OfferedFeature offered, int n, Split& best) {
  order_.resize(n);
  const int cut = shuffle_categories(key_, offered.feature, n, order_.data());
  const auto add_up = [&](int lane) {
    int64_t sum = 0;
    for (int i = 0; i <= cut; ++i) sum += category_sums_[order_[i]][lane];
    *running(lane) = sum;
  };
  for (int lane : lanes_) add_up(lane);
  add_up(layout().n_values);
  if (!accept(best_cut(1, zeros_.data(), 0.0), offered.rank, best)) return;
  record_set(offered.feature, n, cut, best);
  record_left_sums(0, zeros_.data(), best);
}

// Lists the categories that stand alone, then the pool of missing and rare ones as bin 0.
int SplitSearch::list_categories(const int64_t* histogram, int n) {
  const int width = layout().width, weight = layout().n_values;
  const bool pools = settings_->pool_rare_categories && n > kMostUnpooledCategories;
  pooled_.assign(histogram, histogram + width);
  int kept = 0;
  for (int i = 0; i < n; ++i) {
    const int64_t* cell = histogram + size_t(bins_[i]) * width;
    if (pools && layout().count(cell[weight]) < kFewestRowsInCategory) {
      for (int lane = 0; lane < width; ++lane) pooled_[lane] += cell[lane];
    } else {
      bins_[kept] = bins_[i];
      category_sums_[kept++] = cell;
    }
  }
  if (pooled_[weight] != 0) {
    bins_[kept] = 0;
    category_sums_[kept++] = pooled_.data();
  }
  return kept;
}

std::span<const int> SplitSearch::lanes_to_order_by(int n) {
  const int n_orders = count_orders(static_cast<int>(lanes_.size()), n);
  if (n_orders == 1 || n_orders == std::ssize(lanes_)) return std::span(lanes_).first(n_orders);
  const auto sum_of = [&](int i, int lane) { return category_sums_[i][lane]; };
  std::vector<std::pair<double, int>> spreads;
  for (int lane : lanes_) spreads.emplace_back(-spread_of(lane, n, sum_of, totals_, rules_), lane);
  std::ranges::partial_sort(spreads, spreads.begin() + kMostOrders);
  order_lanes_.clear();
  for (int i = 0; i < kMostOrders; ++i) order_lanes_.push_back(spreads[i].second);
  return order_lanes_;
}

// Sorts the categories by the mean of one value, and fills the running sums in that order.
void SplitSearch::order_categories(int n, int by) {
  const int weight = layout().n_values;
  const CategoryOrder order(by, totals_, layout(), settings_->cautious_sets);
  order_.resize(n);
  for (int i = 0; i < n; ++i) {
    order_[i] = order.key(category_sums_[i][by], category_sums_[i][weight], i);
  }
  if (n > 80) {
    radix_sort(order_, spare_order_);
  } else {
    std::ranges::sort(order_);
  }
  const auto accumulate = [&](int lane) {
    int64_t* const sums = running(lane);
    int64_t sum = 0;
    for (int i = 0; i < n; ++i) sums[i] = sum += category_sums_[uint32_t(order_[i])][lane];
  };
  for (int lane : lanes_) accumulate(lane);
  accumulate(weight);
}

void SplitSearch::record_set(int feature, int n, int cut, Split& best) const {
  best.cut = {feature, 0, 0, MissingSide::unseen};
  for (int i = 0; i < n; ++i) {
    const uint16_t bin = bins_[uint32_t(order_[i])];
    if (bin == 0) {
      best.cut.missing = i <= cut ? MissingSide::left : MissingSide::right;
    } else {
      best.categories.push_back(bin);
      ++(i <= cut ? best.cut.left : best.cut.right);
    }
  }
}

}  // namespace woodlot
