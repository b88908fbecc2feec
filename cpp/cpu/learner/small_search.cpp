#include "cpu/learner/small_search.hpp"

#include <array>
#include <numeric>

#include "cpu/histogram/stats_rows.hpp"
#include "cpu/runtime/simd.hpp"
#include "cpu/split/tiny_search.hpp"

namespace woodlot {
namespace {

constexpr auto kInOrder = [] {
  std::array<uint32_t, kMostSmallRows> places;
  std::iota(places.begin(), places.end(), 0);
  return places;
}();

// Each search goes on from where the node's sampler has got to.
class SmallNode {
 public:
  SmallNode(const ListedNode& node, const Workspace& work, Scratch& scratch)
      : node_(node),
        matrix_(*work.matrix),
        rows_(node.rows),
        scratch_(scratch),
        sampler_(scratch.sampler),
        search_(scratch.search),
        stats_(scratch.gathered.data()) {
    node.copy ? node.copy->gather(rows_, scratch.gathered.data())
              : work.table.gather(rows_, scratch.gathered.data());
    search_.start_node(node.tree, node.id);
    sampler_.start(node.tree, node.id, matrix_.n_features());
    has_lanes_ = !search_.cuts_by_value() && scratch.lanes.start_node(search_, rows_, stats_);
  }

  // Considers the features up to rank `end`.
  void search(int end, Split& best) {
    // Every split of two rows has the same gain, though a vector's may be rounded differently.
    if (rows_.size() == 2 && search_.layout().shape != SumShape::vector)
      return search_for_any(end, best);
    while (sampler_.drawn() < end) {
      FeatureLanes features;
      while (sampler_.drawn() < end && features.size < FeatureLanes::kMost) {
        const OfferedFeature offered = next();
        if (suits_a_lane(offered)) {
          features.add(offered, node_.column(matrix_, offered.feature));
        } else {
          consider(offered, best);
        }
      }
      if (features.size == 0) return;
      for (unsigned left = scratch_.lanes.consider(features, best); left != 0; left &= left - 1) {
        const FeatureLanes::Lane& lane = features.lanes[std::countr_zero(left)];
        consider({lane.feature, lane.rank, matrix_.binnings()[lane.feature]}, best);
      }
    }
  }

  // Considers the features up to rank `end`, until one can split the node.
  void search_for_any(int end, Split& best) {
    while (sampler_.drawn() < end && !best.found()) {
      const OfferedFeature offered = next();
      if (rows_.size() > 2 || !suits_a_lane(offered) || !consider_two_rows(offered, best))
        consider(offered, best);
    }
  }

 private:
  OfferedFeature next() {
    const int rank = sampler_.drawn(), feature = sampler_.next();
    return {feature, rank, matrix_.binnings()[feature]};
  }

  bool suits_a_lane(OfferedFeature offered) const {
    // Many bins that are mostly empty are better searched from the few rows that they hold.
    if (rows_.size() > kMostTinyRows && offered.binning.n_bins > 32 &&
        !search_.draws_thresholds() && matrix_.groups().default_bin(offered.feature).is_common())
      return false;
    return has_lanes_ && !offered.binning.categorical &&
           offered.binning.n_bins <= FeatureLanes::kMostBins &&
           search_.direction_of(offered.feature) == 0;
  }

  // Returns false, having done nothing, if a value is missing.
  bool consider_two_rows(OfferedFeature offered, Split& best) {
    FeatureLanes features;
    features.add(offered, node_.column(matrix_, offered.feature));
    const int first = features.lanes[0].bin(rows_[0]), second = features.lanes[0].bin(rows_[1]);
    const int low = std::min(first, second), high = std::max(first, second);
    if (low == high || low == 0) return low == high;
    Cut cut{offered.feature, uint16_t(low), uint16_t(high)};
    if (search_.draws_thresholds()) {
      cut.left = uint16_t(search_.draw_last_left(offered, low, high, false));
      cut.right = cut.left + 1;
    }
    const int64_t* const left = stats_ + 2 * (second < first);
    search_.offer_sums(cut, offered.rank, left[0], left[1], best);
    return true;
  }

  void consider(OfferedFeature offered, Split& best) {
    vectorised([&] { consider_alone(offered, best); });
  }

  void consider_alone(OfferedFeature offered, Split& best) {
    const int feature = offered.feature, rank = offered.rank;
    const size_t n = rows_.size();
    const bool is_number = !offered.binning.categorical;
    if (is_number && search_.draws_thresholds()) {
      return n <= kFewRows ? consider_random<true>(offered, best)
                           : consider_random<false>(offered, best);
    }
    if (is_number && n <= kMostTinyRows && search_.has_one_value()) {
      const auto [varies, has_missing] = read_few(feature);
      if (!varies) return;
      if (!has_missing)
        return consider_tiny<kMostTinyRows>(search_, feature, rank, n, bins_, stats_, best);
    } else {
      node_.column(matrix_, feature).read(rows_, bins_);
    }
    consider_read(offered, best);
  }

  // Fewer rows than this do not repay setting up a vector loop.
  static constexpr size_t kFewRows = 16;

  template <bool kFew, class Task>
  void for_each_row(Task task) const {
    if constexpr (kFew) {
#pragma GCC unroll 16
      for (size_t i = 0; i < kFewRows; ++i) {
        if (i == rows_.size()) break;
        task(i);
      }
    } else {
      for (size_t i = 0, n = rows_.size(); i < n; ++i) task(i);
    }
  }

  struct Seen {
    bool varies, has_missing;
  };

  Seen read_few(int feature) {
    std::fill_n(bins_, kMostTinyRows, 0);
    const BinColumn& column = node_.column(matrix_, feature);
    return column.visit([&, stride = column.stride, rows = rows_](const auto* bins) {
      unsigned lowest = UINT16_MAX, any = 0;
      for (size_t i = 0; i < rows.size(); ++i) {
        const unsigned bin = bins_[i] = bins[rows[i] * stride];
        lowest = std::min(lowest, bin);
        any |= bin;
      }
      return Seen{any != lowest, lowest == 0};
    });
  }

  // The rows in a default bin are left out, as their sums follow from the others'.
  [[gnu::noinline]] void consider_read(OfferedFeature offered, Split& best) {
    const size_t n = rows_.size();
    const DefaultBin usual = matrix_.groups().default_bin(offered.feature);
    if (!usual.is_common()) {
      return scratch_.column.consider(search_, offered, {{bins_, n}, kInOrder.data(), stats_},
                                      best);
    }
    const auto default_bin = static_cast<uint16_t>(usual.bin);
    uint32_t places[kMostSmallRows], others[kMostSmallRows];
    const size_t n_listed =
        compress_rows(kInOrder.data(), bins_, n, {default_bin, 0}, others, places);
    if (int64_t(n_listed) < search_.rules().min_rows) return;
    for (size_t i = 0; i < n_listed; ++i) bins_[i] = bins_[places[i]];
    scratch_.column.consider(search_, offered, {{bins_, n_listed}, places, stats_, default_bin},
                             best);
  }

  template <bool kFew>
  void consider_random(OfferedFeature offered, Split& best) {
    const BinColumn& column = node_.column(matrix_, offered.feature);
    uint16_t lowest = UINT16_MAX, below_lowest_value = UINT16_MAX, highest = 0;
    const auto note = [&](uint16_t bin) {
      lowest = std::min(lowest, bin);
      below_lowest_value = std::min<uint16_t>(below_lowest_value, bin - 1);
      highest = std::max(highest, bin);
    };
    if constexpr (kFew) {
      column.visit([&, stride = column.stride](const auto* bins) {
        for_each_row<true>([&](size_t i) { note(bins_[i] = bins[rows_[i] * stride]); });
      });
    } else {
      column.read(rows_, bins_);
      for_each_row<false>([&](size_t i) { note(bins_[i]); });
    }
    if (lowest == highest) return;
    const bool has_missing = lowest == 0;
    const int last_left =
        search_.draw_last_left(offered, below_lowest_value + 1, highest, has_missing);
    if (has_missing || !search_.has_one_value())
      return consider_cut(offered, last_left, highest, best);

    int64_t value = 0, weight = 0;
    for_each_row<kFew>([&](size_t i) {
      const int64_t if_left = -int64_t{bins_[i] <= last_left};
      value += stats_[2 * i] & if_left;
      weight += stats_[2 * i + 1] & if_left;
    });
    search_.offer_sums({offered.feature, uint16_t(last_left), uint16_t(last_left + 1)},
                       offered.rank, value, weight, best);
  }

  // One cut needs three cells: the missing values', the left side's and the rest.
  [[gnu::noinline]] void consider_cut(OfferedFeature offered, int last_left, int highest,
                                      Split& best) {
    const SumLayout layout = search_.layout();
    int64_t* const cells = scratch_.column.cells();
    with_row_type(layout, [&]<class StatsRow>() {
      for (size_t i = 0; i < rows_.size(); ++i) {
        const size_t cell = (bins_[i] > 0) + (bins_[i] > last_left);
        StatsRow(stats_, i, layout).add_to(cells + cell * layout.width);
      }
    });
    search_.consider_cut(offered, last_left, highest, cells + layout.width, cells, best);
    std::fill_n(cells, 3 * layout.width, 0);
  }

  const ListedNode& node_;
  const BinMatrix& matrix_;
  std::span<const Row> rows_;
  Scratch& scratch_;
  FeatureSampler& sampler_;
  SplitSearch& search_;
  const int64_t* stats_;
  bool has_lanes_;
  uint16_t bins_[kMostSmallRows];
};

ListedNode listed(const Workspace& work, int node, Scratch& scratch) {
  if (work.rows.n_shards() == 1) return {work.tree, node, work.rows.rows(node, 0)};
  work.rows.list(node, scratch.rows);
  return {work.tree, node, scratch.rows};
}

}  // namespace

void search_small(const ListedNode& node, const Workspace& work, Scratch& scratch, Split& best) {
  SmallNode small(node, work, scratch);
  small.search(scratch.sampler.quota(), best);
  small.search_for_any(scratch.sampler.size(), best);
}

void search_small_piece(const Workspace& work, int node, int piece, int n_pieces, Scratch& scratch,
                        Split& best) {
  const ListedNode whole = listed(work, node, scratch);
  SmallNode small(whole, work, scratch);
  const int64_t quota = scratch.sampler.quota();
  while (scratch.sampler.drawn() < quota * piece / n_pieces) scratch.sampler.next();
  small.search(static_cast<int>(quota * (piece + 1) / n_pieces), best);
}

void search_small_beyond_quota(const Workspace& work, int node, Scratch& scratch, Split& best) {
  if (work.features_offered() == work.matrix->n_features()) return;
  const ListedNode whole = listed(work, node, scratch);
  SmallNode small(whole, work, scratch);
  while (scratch.sampler.drawn() < scratch.sampler.quota()) scratch.sampler.next();
  small.search_for_any(scratch.sampler.size(), best);
}

}  // namespace woodlot
