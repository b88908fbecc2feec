#include "cpu/split/split_search.hpp"

#include "cpu/runtime/simd.hpp"
#include "cpu/split/wide_scans.hpp"
#include "tree/split_rules.hpp"
#include "tree/value_cut.hpp"

namespace woodlot {

void SplitSearch::start_tree(const TreeSettings& settings, const SumLayout& layout, int max_bins) {
  settings_ = &settings;
  rules_ = cut_rules(settings, layout);
  stride_ = size_t(max_bins) + 8;
  bins_.resize(stride_);
  gains_.resize(stride_);
  category_sums_.resize(stride_);
  running_.resize(stride_ * layout.width);
  zeros_.assign(layout.width, 0);
  pooled_.resize(layout.width);
  lane_gains_.resize(layout.shape == SumShape::vector ? 4 * stride_ : 0);
  scans_quickly_ = g_simd != Simd::portable && has_one_value() && !settings.random_thresholds;
}

void SplitSearch::start_node(const GrowingTree& tree, int node) {
  const int64_t* const totals = totals_ = tree.sums(node);
  key_ = tree[node].key;
  lanes_.clear();
  const bool counts =
      layout().shape == SumShape::one_class || settings_->criterion == Criterion::poisson;
  for (int lane = 0; lane < layout().n_values; ++lane) {
    if (!counts || totals[lane] != 0) lanes_.push_back(lane);
  }
  if (lanes_.empty()) lanes_.push_back(0);
  scale_ = gain_scale(settings_->criterion, rules_, totals);
}

// Lists the occupied bins, with the running sums of the weight and of the first value.
template <class BinAt>
int SplitSearch::load(const int64_t* histogram, size_t n_bins, BinAt bin_at) {
  const size_t width = layout().width;
  const int64_t* const cell_values = histogram + lanes_[0];
  const int64_t* const cell_weights = histogram + layout().n_values;
  int64_t* const values = running(lanes_[0]);
  int64_t* const weights = running(layout().n_values);
  uint16_t* const bins = bins_.data();
  int64_t value = 0, weight = 0;
  size_t n = 0;
  for (size_t i = 0; i < n_bins; ++i) {
    const size_t bin = bin_at(i);
    const int64_t cell_weight = cell_weights[bin * width];
    values[n] = value += cell_values[bin * width];
    weights[n] = weight += cell_weight;
    bins[n] = static_cast<uint16_t>(bin);
    n += cell_weight != 0;
  }
  return static_cast<int>(n);
}

void SplitSearch::consider(OfferedFeature offered, const int64_t* histogram, Split& best) {
  if (scans_quickly(offered.binning)) return scan_all_bins(offered, histogram, best);
  const int n = load(histogram, offered.binning.n_bins - 1, [](size_t i) { return i + 1; });
  consider_loaded(offered, histogram, n, best);
}

void SplitSearch::consider(OfferedFeature offered, const int64_t* histogram,
                           std::span<const uint16_t> bins, Split& best) {
  const int n = load(histogram, bins.size(), [bins](size_t i) { return bins[i]; });
  consider_loaded(offered, histogram, n, best);
}

void SplitSearch::consider_loaded(OfferedFeature offered, const int64_t* histogram, int n,
                                  Split& best) {
  if (offered.binning.categorical) return consider_sets(offered, histogram, n, best);
  const bool has_missing = histogram[layout().n_values] != 0;
  if (n + has_missing < 2) return;
  if (draws_thresholds()) return consider_random_threshold(offered, histogram, n, best);
  if (layout().shape == SumShape::vector && settings_->criterion != Criterion::poisson) {
    return consider_vectors(offered, histogram, n, best);
  }
  const size_t width = layout().width;
  for (int lane : std::span(lanes_).subspan(1)) {
    int64_t* const sums = running(lane);
    int64_t sum = 0;
    for (int i = 0; i < n; ++i) sums[i] = sum += histogram[bins_[i] * width + lane];
  }
  consider_cuts(offered, histogram, n, n - 1 + has_missing, best);
}

// A cut's position is its bin, so nothing need be listed.
void SplitSearch::scan_all_bins(OfferedFeature offered, const int64_t* histogram, Split& best) {
  const int n_bins = offered.binning.n_bins;
  const bool has_missing = histogram[1] != 0;
  const int64_t score = best_on_either_side(0, 0, has_missing, [&](int, bool missing_left) {
    return best_of_all_bins(histogram, n_bins, missing_left, totals_, rules_,
                            direction_of(offered.feature));
  });
  if (score < 0 || !best.loses_to(gain_bits_of(score), offered.rank)) return;
  const MissingSide missing = missing_side(score, has_missing);
  const int left = cut_of(score);
  int64_t value = 0, weight = 0;
  for (int bin = missing != MissingSide::left; bin <= left; ++bin) {
    value += histogram[2 * bin], weight += histogram[2 * bin + 1];
  }
  int right = left + 1;
  while (right < n_bins && histogram[2 * right + 1] == 0) ++right;
  const Cut cut{offered.feature, uint16_t(left), uint16_t(right < n_bins ? right : 0), missing};
  offer(cut, offered.rank, score, value, weight, best);
}

void SplitSearch::consider_vectors(OfferedFeature offered, const int64_t* histogram, int n,
                                   Split& best) {
  const bool has_missing = histogram[layout().n_values] != 0;
  const auto best_of = [&](int n_cuts, bool missing_left) {
    const int64_t* const extra = missing_left ? histogram : zeros_.data();
    return best_of_vectors(histogram, {bins_.data(), size_t(n_cuts)}, extra, totals_,
                           side(layout().n_values, extra), rules_, lane_gains_.data(),
                           gains_.data());
  };
  const int64_t score = best_on_either_side(n, n - 1 + has_missing, has_missing, best_of);
  if (!accept(score, offered.rank, best)) return;
  best.cut = cut_at(offered.feature, score, bins_.data(), n, has_missing);
  const int64_t* const extra = is_just_below(score) ? histogram : zeros_.data();
  best.left_sums.resize(layout().width);
  add_vectors(histogram, {bins_.data(), size_t(cut_of(score)) + 1}, extra, best.left_sums);
}

int SplitSearch::draw_by_value(OfferedFeature offered, int lowest, int highest,
                               bool has_missing) const {
  return draw_last_left_by_value(key_, offered.feature, offered.binning, lowest, highest,
                                 has_missing);
}

void SplitSearch::consider_random_threshold(OfferedFeature offered, const int64_t* histogram, int n,
                                            Split& best) {
  const bool has_missing = histogram[layout().n_values] != 0;
  const int highest = bins_[n - 1];
  const int last_left = draw_last_left(offered, bins_[0], highest, has_missing);
  const size_t width = layout().width;
  const size_t n_left = std::upper_bound(&bins_[0], &bins_[n], last_left) - &bins_[0];
  for (int lane : {lanes_[0], layout().n_values}) pooled_[lane] = running(lane)[n_left - 1];
  for (int lane : std::span(lanes_).subspan(1)) {
    int64_t sum = 0;
    for (size_t i = 0; i < n_left; ++i) sum += histogram[bins_[i] * width + lane];
    pooled_[lane] = sum;
  }
  consider_cut(offered, last_left, highest, pooled_.data(), histogram, best);
}

void SplitSearch::consider_cut(OfferedFeature offered, int last_left, int highest,
                               const int64_t* left, const int64_t* missing, Split& best) {
  for (int lane : lanes_) *running(lane) = left[lane];
  *running(layout().n_values) = left[layout().n_values];
  bins_[0] = static_cast<uint16_t>(last_left);
  bins_[1] = static_cast<uint16_t>(last_left + 1);
  consider_cuts(offered, missing, last_left < highest ? 2 : 1, 1, best);
}

// Tries the first `n_cuts` cuts of the n listed bins, whose running sums are all there.
void SplitSearch::consider_cuts(OfferedFeature offered, const int64_t* missing, int n, int n_cuts,
                                Split& best) {
  const bool has_missing = missing[layout().n_values] != 0;
  const int64_t score =
      best_on_either_side(n, n_cuts, has_missing, [&](int count, bool missing_left) {
        return best_cut(count, missing_left ? missing : zeros_.data(),
                        direction_of(offered.feature));
      });
  if (!accept(score, offered.rank, best)) return;
  best.cut = cut_at(offered.feature, score, bins_.data(), n, has_missing);
  record_left_sums(cut_of(score), is_just_below(score) ? missing : zeros_.data(), best);
}

// Scores the best of the first n cuts when `extra` is added to their left.
int64_t SplitSearch::best_cut(int n, const int64_t* extra, double direction) {
  const RunningSums weight = side(layout().n_values, extra);
  if (has_one_value()) {
    return vectorised([=, value = side(0, extra), rules = rules_] {
      return best_of_one_value(n, value, weight, rules, direction);
    });
  }
  return vectorised([=, this, gains = gains_.data(), criterion = settings_->criterion] {
    std::fill_n(gains, n, 0.0);
    if (criterion != Criterion::entropy && criterion != Criterion::poisson) {
      for (int lane : lanes_) add_squared_contrast(n, side(lane, extra), weight, rules_, gains);
      return best_of_contrasts(n, gains, weight, rules_);
    }
    for (int lane : lanes_) {
      add_information(n, side(lane, extra), weight, rules_, gains);
      if (criterion == Criterion::poisson) forbid_empty_sides(n, side(lane, extra), gains);
    }
    if (direction != 0.0) {
      forbid_wrong_direction(n, side(lanes_.back(), extra), weight, rules_, direction, gains);
    }
    return best_of_information(n, gains, weight, rules_);
  });
}

void SplitSearch::record_left_sums(int cut, const int64_t* extra, Split& best) {
  best.left_sums.assign(layout().width, 0);
  for (int lane : lanes_) best.left_sums[lane] = side(lane, extra).left(cut);
  best.left_sums[layout().n_values] = side(layout().n_values, extra).left(cut);
}

}  // namespace woodlot
