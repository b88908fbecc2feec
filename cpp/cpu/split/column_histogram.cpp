#include "cpu/split/column_histogram.hpp"

#include "cpu/histogram/stats_rows.hpp"
#include "cpu/runtime/simd.hpp"

namespace woodlot {
namespace {

// Gives the other rows' bin what the listed rows leave of the node's totals.
template <class StatsRow>
void fill_other_bin(BinnedRows rows, const SumLayout layout, const int64_t* totals, int64_t* cell) {
  if constexpr (std::is_same_v<StatsRow, ClassRow>) {
    for (size_t i = 0; i < rows.bins.size(); ++i)
      ClassRow(rows.stats, rows.places[i], layout).add_to(cell);
    std::transform(totals, totals + layout.width, cell, cell, std::minus());
  } else {
    constexpr size_t kLanes = std::is_same_v<StatsRow, PairRow> ? 2 : 4;
    const size_t width = StatsRow::width(layout);
    for (size_t lane = 0; lane < width; lane += kLanes) {
      int64_t sums[kLanes] = {};
      for (size_t i = 0; i < rows.bins.size(); ++i) {
        for (size_t k = 0; k < kLanes; ++k)
          sums[k] += rows.stats[rows.places[i] * width + lane + k];
      }
      for (size_t k = 0; k < kLanes; ++k) cell[lane + k] = totals[lane + k] - sums[k];
    }
  }
}

}  // namespace

void ColumnHistogram::start_tree(const SumLayout& layout, int max_bins) {
  cells_.resize(size_t(std::max(max_bins, 3)) * layout.width);
  occupied_.resize(std::bit_ceil(size_t(max_bins) / 64 + 1));
  listed_.resize(max_bins);
}

void ColumnHistogram::consider(SplitSearch& search, OfferedFeature offered, BinnedRows rows,
                               Split& best) {
  const size_t bins_a_row = !search.scans_quickly(offered.binning) ? 1
                            : g_simd == Simd::avx512               ? 8
                                                                   : 4;
  with_row_type(search.layout(), [&]<class StatsRow>() {
    if (rows.bins.size() * bins_a_row >= size_t(offered.binning.n_bins)) {
      consider_all_bins<StatsRow>(search, offered, rows, best);
    } else {
      consider_occupied<StatsRow>(search, offered, rows, best);
    }
  });
}

template <class StatsRow>
void ColumnHistogram::consider_all_bins(SplitSearch& search, OfferedFeature offered,
                                        BinnedRows rows, Split& best) {
  const SumLayout layout = search.layout();
  int64_t* const cells = cells_.data();
  const size_t width = StatsRow::width(layout);
  vectorised([=, totals = search.totals()] {
    for (size_t i = 0; i < rows.bins.size(); ++i) {
      StatsRow(rows.stats, rows.places[i], layout)
          .add_to(cells + rows.bins[i] * StatsRow::width(layout));
    }
    if (rows.other_bin >= 0)
      fill_other_bin<StatsRow>(rows, layout, totals, cells + rows.other_bin * width);
  });
  search.consider(offered, cells, best);
  std::fill_n(cells, offered.binning.n_bins * width, 0);
}

template <class StatsRow>
void ColumnHistogram::consider_occupied(SplitSearch& search, OfferedFeature offered,
                                        BinnedRows rows, Split& best) {
  const SumLayout layout = search.layout();
  int64_t* const cells = cells_.data();
  // Each bit of the summary stands for 2^shift words of the bitmap.
  const int shift = std::max(0, bits_for(offered.binning.n_bins - 1) - 12);
  const size_t n_listed = vectorised(
      [=, totals = search.totals(), occupied = occupied_.data(), listed = listed_.data()] {
        const size_t width = StatsRow::width(layout);
        uint64_t summary = 0;
        const auto occupy = [&](size_t bin) {
          occupied[bin / 64] |= uint64_t{1} << bin % 64;
          summary |= uint64_t{1} << (bin / 64 >> shift);
        };
        for (size_t i = 0; i < rows.bins.size(); ++i) {
          StatsRow(rows.stats, rows.places[i], layout).add_to(cells + rows.bins[i] * width);
          occupy(rows.bins[i]);
        }
        if (rows.other_bin >= 0) {
          fill_other_bin<StatsRow>(rows, layout, totals, cells + rows.other_bin * width);
          occupy(rows.other_bin);
        }
        occupied[0] &= ~uint64_t{1};
        size_t n = 0;
        for (; summary != 0; summary &= summary - 1) {
          const size_t group = std::countr_zero(summary);
          for (size_t word = group << shift; word < (group + 1) << shift; ++word) {
            for (uint64_t bits = std::exchange(occupied[word], 0); bits != 0; bits &= bits - 1) {
              listed[n++] = static_cast<uint16_t>(word * 64 + std::countr_zero(bits));
            }
          }
        }
        return n;
      });
  search.consider(offered, cells, {listed_.data(), n_listed}, best);
  vectorised([=] {
    const size_t width = StatsRow::width(layout);
    for (size_t i = 0; i < rows.bins.size(); ++i) {
      StatsRow(rows.stats, rows.places[i], layout).clear(cells + rows.bins[i] * width);
    }
    if (rows.other_bin >= 0) std::fill_n(cells + rows.other_bin * width, width, 0);
  });
}

}  // namespace woodlot
