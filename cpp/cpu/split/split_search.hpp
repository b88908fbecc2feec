// The best split of one feature's histogram.
#pragma once

#include <span>

#include "tree/growing_tree.hpp"

namespace woodlot {

// A feature, and its place in the order in which the node is offered them.
struct OfferedFeature {
  int feature, rank;
  const Binning& binning;
};

// Each `consider` replaces `best` if the feature has a better cut.
class SplitSearch {
 public:
  void start_tree(const TreeSettings& settings, const SumLayout& layout, int max_bins);
  void start_node(const GrowingTree& tree, int node);

  void consider(OfferedFeature offered, const int64_t* histogram, Split& best);

  // Considers only these ascending bins, which must hold all the rows that are not missing.
  void consider(OfferedFeature offered, const int64_t* histogram, std::span<const uint16_t> bins,
                Split& best);

  // Tells whether going through all of a feature's bins costs little more than a few listed ones.
  bool scans_quickly(const Binning& binning) const {
    return scans_quickly_ && !binning.categorical;
  }

  // Returns a score that no set of the feature's categories exceeds, if they are so many that they
  // are costly to sort and unlikely to win. Otherwise it returns kNoScore.
  int64_t ceiling_of_sets(const Binning& binning, const int64_t* histogram) const;

  bool draws_thresholds() const { return settings_->random_thresholds; }

  bool cuts_by_value() const { return settings_->cuts_by_value; }

  // Draws a cut that is uniform in the bins.
  int draw_last_left(int feature, int lowest, int highest, bool has_missing) const {
    return woodlot::draw_last_left(key_, feature, lowest, highest, has_missing);
  }

  // Draws a cut that is uniform in the bins or in the values, as the settings say.
  int draw_last_left(OfferedFeature offered, int lowest, int highest, bool has_missing) const {
    return cuts_by_value() ? draw_by_value(offered, lowest, highest, has_missing)
                           : draw_last_left(offered.feature, lowest, highest, has_missing);
  }

  // Considers one cut. `left` sums the bins up to `last_left`, without the `missing` values.
  void consider_cut(OfferedFeature offered, int last_left, int highest, const int64_t* left,
                    const int64_t* missing, Split& best);

  // Tells whether the gain is that of score_of_one_value.
  bool has_one_value() const {
    return layout().shape == SumShape::pair && settings_->criterion != Criterion::poisson;
  }

  // These serve a search of one value that scores the cuts itself.
  const CutRules& rules() const { return rules_; }
  const SumLayout& layout() const { return rules_.layout; }
  const int64_t* totals() const { return totals_; }
  // Returns a score that a cut must reach to gain enough. It may be negative.
  double least_score() const { return (scale_.least - scale_.offset) / scale_.unit; }
  double direction_of(int feature) const {
    return settings_->monotone.empty() ? 0 : settings_->monotone[feature];
  }

  // Replaces `best` with such a search's winner, if that is better and gains enough.
  void offer(const Cut& cut, int rank, int64_t score, int64_t left_value, int64_t left_weight,
             Split& best) {
    if (!accept(score, rank, best)) return;
    best.cut = cut;
    best.left_sums.resize(2);
    best.left_sums[0] = left_value, best.left_sums[1] = left_weight;
  }

  // Scores one cut from the sums on its left, and offers it.
  void offer_sums(const Cut& cut, int rank, int64_t left_value, int64_t left_weight, Split& best) {
    const int64_t score =
        score_of_one_value(0, 0, {&left_value, 0, totals_[0]}, {&left_weight, 0, totals_[1]},
                           rules_, direction_of(cut.feature));
    offer(cut, rank, score, left_value, left_weight, best);
  }

 private:
  int draw_by_value(OfferedFeature offered, int lowest, int highest, bool has_missing) const;

  int64_t* running(int lane) { return &running_[size_t(lane) * stride_]; }
  RunningSums side(int lane, const int64_t* extra) {
    return {running(lane), extra[lane], totals_[lane]};
  }

  // Returns false if the cut loses or gains too little. Otherwise the caller records the cut.
  bool accept(int64_t score, int rank, Split& best) const {
    return score >= 0 && best.loses_to(gain_bits_of(score), rank) && record_gain(score, rank, best);
  }

  bool record_gain(int64_t score, int rank, Split& best) const {
    if (!scale_.is_enough(score)) return false;
    best.score = gain_bits_of(score);
    best.rank = rank;
    best.gain = scale_.gain(score);
    best.categories.clear();
    return true;
  }

  template <class BinAt>
  int load(const int64_t* histogram, size_t n_bins, BinAt bin_at);
  void consider_loaded(OfferedFeature offered, const int64_t* histogram, int n, Split& best);
  void scan_all_bins(OfferedFeature offered, const int64_t* histogram, Split& best);
  void consider_vectors(OfferedFeature offered, const int64_t* histogram, int n, Split& best);
  void consider_random_threshold(OfferedFeature offered, const int64_t* histogram, int n,
                                 Split& best);
  void consider_cuts(OfferedFeature offered, const int64_t* missing, int n, int n_cuts,
                     Split& best);
  int64_t best_cut(int n, const int64_t* extra, double direction);
  void record_left_sums(int cut, const int64_t* extra, Split& best);

  // These are defined in category_sets.cpp.
  void consider_sets(OfferedFeature offered, const int64_t* histogram, int n, Split& best);
  void consider_random_set(OfferedFeature offered, int n, Split& best);
  int list_categories(const int64_t* histogram, int n);
  std::span<const int> lanes_to_order_by(int n);
  void order_categories(int n, int by);
  void record_set(int feature, int n, int cut, Split& best) const;

  const TreeSettings* settings_ = nullptr;
  CutRules rules_{};
  size_t stride_ = 0;
  bool scans_quickly_ = false;

  const int64_t* totals_ = nullptr;
  Key key_ = 0;
  GainScale scale_;
  std::vector<int> lanes_;  // the values that are not zero throughout the node

  std::vector<uint16_t> bins_;
  std::vector<int64_t> running_, zeros_;
  std::vector<double> gains_, lane_gains_;

  std::vector<const int64_t*> category_sums_;
  std::vector<int64_t> pooled_;
  std::vector<uint64_t> order_, spare_order_;
  std::vector<int> order_lanes_;
};

}  // namespace woodlot
