#include "cuda/kernels/splits.hpp"
#include "cuda/kernels/warp.hpp"
#include "tree/category_order.hpp"

namespace woodlot::cuda {

// One feature of one node. A warp lists the bins that it will cut between, writes their running
// sums, and scores each cut from those. Each method gives all its threads the same answer.
class FeatureScan {
 public:
  FeatureScan(const NodeQuery& node, int rank)
      : feature(node.offered[rank]),
        binning(node.features[feature]),
        rules(node.rules),
        n_values(rules.layout.n_values),
        n_items(binning.n_bins + 1),
        totals(node.totals),
        cells_(node.memory.histogram + size_t{binning.first_cell} * (n_values + 1)) {
    const size_t first_item = size_t{binning.first_cell} + feature;
    running_ = node.memory.running + first_item * (n_values + 1);
    order = node.memory.order + first_item;
    bins = node.memory.bins + 2 * first_item;
    ordered_bins = bins + n_items;
  }

  int64_t sum_in(uint32_t bin, int lane) const {
    return cells_[size_t{bin} * (n_values + 1) + lane];
  }
  int64_t* running(int lane) const { return running_ + size_t(lane) * n_items; }

  RunningSums side(int lane, bool missing_left) const {
    return {running(lane), missing_left ? sum_in(0, lane) : 0, totals[lane]};
  }

  // Lists in `bins` those from 1 on that have at least this many rows, and returns their number.
  int list_bins(int64_t fewest_rows) const {
    int n = 0;
    for (uint32_t first = 1; first < binning.n_bins; first += kWarp) {
      const uint32_t bin = first + place_in_warp();
      const bool is_listed =
          bin < binning.n_bins && rules.layout.count(sum_in(bin, n_values)) >= fewest_rows;
      const uint32_t listed = __ballot_sync(kWholeWarp, is_listed);
      if (is_listed) bins[n + count_before(listed)] = bin;
      n += __popc(listed);
    }
    __syncwarp();
    return n;
  }

  // Writes the running sums of sum_of(i, lane), for i below n.
  template <class SumOf>
  void accumulate(int n, SumOf sum_of) const {
    for (int lane = 0; lane <= n_values; ++lane) {
      int64_t before = 0;
      for (int first = 0; first < n; first += kWarp) {
        const int i = first + place_in_warp();
        const int64_t sum = before + warp_running_sum(i < n ? sum_of(i, lane) : 0);
        if (i < n) running(lane)[i] = sum;
        before = __shfl_sync(kWholeWarp, sum, kWarp - 1);
      }
    }
    __syncwarp();
  }

  // Returns the best score of the cuts [first, end). Several values' contrasts are summed either
  // `in_fours` or one by one, since the order of that sum is part of the model.
  int64_t best_cut(int first, int end, bool missing_left, double direction, bool in_fours) const {
    const auto value_of = [&](int lane) { return side(lane, missing_left); };
    const RunningSums weight = value_of(n_values);
    const auto score_of = [&](int cut) {
      if (n_values == 1) return score_of_one_value(cut, cut, value_of(0), weight, rules, direction);
      double squares = in_fours ? contrasts_in_fours(cut, value_of, weight, rules) : 0.0;
      for (int lane = 0; lane < n_values && !in_fours; ++lane) {
        const double d = contrast(cut, value_of(lane), weight, rules);
        squares += d * d;
      }
      return score_of_contrasts(cut, squares, weight, rules);
    };
    int64_t best = kNoScore;
    for (int cut = first + place_in_warp(); cut < end; cut += kWarp) {
      best = std::max(best, score_of(cut));
    }
    return warp_max(best);
  }

  const int feature;
  const FeatureBins binning;
  const CutRules rules;
  const int n_values;
  const uint32_t n_items;
  const int64_t* const totals;
  uint64_t* order;
  uint16_t *bins, *ordered_bins;

 private:
  const int64_t* cells_;
  int64_t* running_;
};

inline Candidate best_threshold(const Search& search, const NodeQuery& node,
                                const FeatureScan& scan) {
  const int n = scan.list_bins(1);
  const bool has_missing = scan.sum_in(0, scan.n_values) != 0;
  if (n + has_missing < 2) return {};
  scan.accumulate(n, [&](int i, int lane) { return scan.sum_in(scan.bins[i], lane); });
  const double direction = search.directions == nullptr ? 0 : search.directions[scan.feature];

  if (!search.random_thresholds) {
    const auto best_of = [&](int n_cuts, bool missing_left) {
      return scan.best_cut(0, n_cuts, missing_left, direction, true);
    };
    const int64_t score = best_on_either_side(n, n - 1 + has_missing, has_missing, best_of);
    if (!node.scale.is_enough(score)) return {};
    const Cut cut = cut_at(scan.feature, score, scan.bins, n, has_missing);
    return {score, gain_bits_of(score), cut, 0, cut_of(score)};
  }

  const int highest = scan.bins[n - 1];
  const int last_left = draw_last_left(node.key, scan.feature, scan.bins[0], highest, has_missing);
  int n_left = 0;
  for (int i = place_in_warp(); i < n; i += kWarp) n_left += scan.bins[i] <= last_left;
  const int place = int(warp_sum(n_left)) - 1;
  const auto best_of = [&](int n_cuts, bool missing_left) {
    return scan.best_cut(place, place + n_cuts, missing_left, direction, false);
  };
  const int64_t score = best_on_either_side(last_left < highest ? 2 : 1, 1, has_missing, best_of);
  if (!node.scale.is_enough(score)) return {};
  const Cut cut{scan.feature, uint16_t(last_left),
                uint16_t(last_left < highest ? last_left + 1 : 0),
                missing_side(score, has_missing)};
  return {score, gain_bits_of(score), cut, 0, place};
}

// A bitonic sort whose every comparison is ascending, so that it needs no padding beyond n.
inline void sort_in_warp(uint64_t* keys, uint32_t n) {
  for (uint32_t run = 2; run / 2 < n; run *= 2) {
    for (uint32_t mask = run - 1, step = run / 2; step > 0; mask = step /= 2) {
      __syncwarp();
      for (uint32_t i = place_in_warp(); i < n; i += kWarp) {
        const uint32_t other = i ^ mask;
        if (other > i && other < n && keys[other] < keys[i]) std::swap(keys[i], keys[other]);
      }
    }
  }
  __syncwarp();
}

// The search of a feature's categories. Those that stand alone are listed first, and then the pool
// of missing and rare ones as bin 0. The pool's sums are the last item of the running sums.
class SetScan {
 public:
  SetScan(const Search& search, const NodeQuery& node, const FeatureScan& scan)
      : search_(search), node_(node), scan_(scan), n_(scan.list_bins(1)) {
    const bool pools = search.pool_rare_categories && n_ > kMostUnpooledCategories;
    if (pools) n_ = scan.list_bins(kFewestRowsInCategory);
    for (int lane = 0; lane <= scan.n_values; ++lane) {
      int64_t alone = 0;
      for (int i = place_in_warp(); i < n_; i += kWarp) alone += scan.sum_in(scan.bins[i], lane);
      alone = warp_sum(alone);
      if (leads_warp()) pooled(lane) = scan.totals[lane] - alone;
    }
    if (leads_warp()) scan.bins[n_] = 0;
    __syncwarp();
    n_ += pooled(scan.n_values) != 0;
    const bool is_short = n_ <= SearchCategories::kMostSortedInShared;
    order_ = is_short ? reinterpret_cast<uint64_t*>(shared_memory) : scan.order;
  }

  Candidate best_set() const {
    if (n_ < 2) return {};
    return search_.random_thresholds ? random_set() : best_run();
  }

 private:
  int64_t& pooled(int lane) const { return scan_.running(lane)[scan_.n_items - 1]; }
  uint16_t bin_in_order(int i) const { return scan_.bins[uint32_t(order_[i])]; }

  int64_t sum_of(int i, int lane) const {
    return scan_.bins[i] == 0 ? pooled(lane) : scan_.sum_in(scan_.bins[i], lane);
  }

  void accumulate_in_order() const {
    scan_.accumulate(n_, [&](int i, int lane) { return sum_of(uint32_t(order_[i]), lane); });
  }

  void order_by(int lane) const {
    const CategoryOrder order(lane, scan_.totals, scan_.rules.layout, search_.cautious_sets);
    for (int i = place_in_warp(); i < n_; i += kWarp) {
      order_[i] = order.key(sum_of(i, lane), sum_of(i, scan_.n_values), i);
    }
    sort_in_warp(order_, n_);
    accumulate_in_order();
  }

  // Finds the values that vary most, from the most down. For now, each lane's first running sum
  // holds the bits of its spread.
  void choose_lanes(int* lanes) const {
    const auto sum = [&](int i, int lane) { return sum_of(i, lane); };
    for (int lane = place_in_warp(); lane < scan_.n_values; lane += kWarp) {
      *scan_.running(lane) = size_bits(spread_of(lane, n_, sum, scan_.totals, scan_.rules));
    }
    for (int k = 0; k < kMostOrders; ++k) {
      int64_t widest = -1, lane_of_widest = 0;
      for (int lane = place_in_warp(); lane < scan_.n_values; lane += kWarp) {
        if (*scan_.running(lane) > widest) widest = *scan_.running(lane), lane_of_widest = lane;
      }
      const bool has_widest = warp_max(widest) == widest;
      lanes[k] = -warp_max(has_widest ? -lane_of_widest : INT64_MIN);
      if (lanes[k] % kWarp == place_in_warp()) *scan_.running(lanes[k]) = -1;
    }
  }

  Candidate best_run() const {
    const int n_orders = count_orders(scan_.n_values, n_);
    int lanes[kMostOrders];
    for (int k = 0; k < kMostOrders; ++k) lanes[k] = k;
    if (n_orders > 1 && n_orders < scan_.n_values) choose_lanes(lanes);
    int64_t best = kNoScore, best_contesting = kNoScore;
    int best_order = 0;
    for (int k = 0; k < n_orders; ++k) {
      order_by(lanes[k]);
      const int64_t score = scan_.best_cut(0, n_ - 1, false, 0.0, false);
      if (!node_.scale.is_enough(score)) continue;
      const int64_t contesting = contesting_score(score, n_, search_.cautious_sets);
      if (contesting > best_contesting) best = score, best_contesting = contesting, best_order = k;
    }
    if (best == kNoScore) return {};
    if (best_order < n_orders - 1) order_by(lanes[best_order]);
    return record(best, best_contesting);
  }

  Candidate random_set() const {
    int cut = leads_warp() ? shuffle_categories(node_.key, scan_.feature, n_, order_) : 0;
    cut = __shfl_sync(kWholeWarp, cut, 0);
    __syncwarp();
    accumulate_in_order();
    const int64_t score = scan_.best_cut(cut, cut + 1, false, 0.0, false);
    return node_.scale.is_enough(score) ? record(score, gain_bits_of(score)) : Candidate{};
  }

  // Lists the categories in their order, without the pool, and returns the cut that has this score.
  Candidate record(int64_t score, int64_t contesting) const {
    const bool has_pool = scan_.bins[n_ - 1] == 0;
    int pool = has_pool ? -1 : n_;
    for (int i = place_in_warp(); i < n_; i += kWarp) pool = bin_in_order(i) == 0 ? i : pool;
    pool = warp_max(pool);
    for (int i = place_in_warp(); i < n_; i += kWarp) {
      if (i != pool) scan_.ordered_bins[i - (i > pool)] = bin_in_order(i);
    }
    const int last_left = cut_of(score), n_left = last_left + 1 - (pool <= last_left);
    const MissingSide side = pool <= last_left ? MissingSide::left : MissingSide::right;
    const Cut cut{scan_.feature, uint16_t(n_left), uint16_t(n_ - has_pool - n_left),
                  has_pool ? side : MissingSide::unseen};
    return {score, contesting, cut, 0, last_left};
  }

  const Search& search_;
  const NodeQuery& node_;
  const FeatureScan& scan_;
  int n_;
  uint64_t* order_;
};

// Sets this block's candidate to find(node, scan), if its feature is of this kind.
template <class Find>
void search_feature(const Search& search, bool categorical, Find find) {
  const NodeQuery& node = search.queries[blockIdx.y];
  const int rank = (search.is_beyond_quota ? node.quota : 0) + blockIdx.x;
  if (rank >= (search.is_beyond_quota ? node.n_offered : node.quota)) return;
  if (search.is_beyond_quota && node.best->score != kNoScore) return;
  const FeatureScan scan(node, rank);
  if (scan.binning.categorical != categorical) return;
  const Candidate found = find(node, scan);
  if (leads_warp()) node.memory.candidates[rank] = found;
}

WOODLOT_KERNEL(SearchNumbers) {
  search_feature(a.search, false, [&](const NodeQuery& node, const FeatureScan& scan) {
    return best_threshold(a.search, node, scan);
  });
}

WOODLOT_KERNEL(SearchCategories) {
  search_feature(a.search, true, [&](const NodeQuery& node, const FeatureScan& scan) {
    return SetScan(a.search, node, scan).best_set();
  });
}

// Within the quota the best candidate wins, and the first among equals. Beyond it the first does.
WOODLOT_KERNEL(ChooseSplits) {
  const NodeQuery& node = a.search.queries[blockIdx.y];
  const bool is_beyond = a.search.is_beyond_quota;
  if (is_beyond && node.best->score != kNoScore) return;
  __syncwarp();
  const int first = is_beyond ? node.quota : 0, end = is_beyond ? node.n_offered : node.quota;
  int64_t best = kNoScore, best_rank = 0;
  for (int rank = first + place_in_warp(); rank < end; rank += kWarp) {
    int64_t contesting = node.memory.candidates[rank].contesting;
    if (is_beyond) contesting = std::min<int64_t>(contesting, 0);
    if (contesting > best) best = contesting, best_rank = rank;
  }
  const int64_t best_of_all = warp_max(best);
  if (best_of_all == kNoScore) {
    if (leads_warp()) *node.best = {};
    return;
  }
  const int rank = -warp_max(best == best_of_all ? -best_rank : INT64_MIN);
  Candidate winner = node.memory.candidates[rank];
  winner.rank = rank;
  if (leads_warp()) *node.best = winner;

  const FeatureScan scan(node, rank);
  const bool is_set = scan.binning.categorical;
  const bool adds_missing = !is_set && winner.cut.missing == MissingSide::left;
  for (int lane = place_in_warp(); lane <= scan.n_values; lane += kWarp) {
    node.left_sums[lane] = scan.side(lane, adds_missing).left(winner.last_left);
  }
  for (int i = place_in_warp(); is_set && i < winner.cut.left + winner.cut.right; i += kWarp) {
    node.categories[i] = scan.ordered_bins[i];
  }
}

}  // namespace woodlot::cuda
