#include "cpu/binned_table.hpp"

#include <numeric>

#include "cpu/pool.hpp"
#include "cpu/ranker.hpp"
#include "cpu/simd.hpp"

namespace woodlot {
namespace {

constexpr size_t kBlock = 4096;

// What a listed cell costs beside a dense one, and what a row's list costs before its first cell.
constexpr double kEntryCost = 2.0, kListCost = 6.0;

bool is_wide(const Binning& binning) { return binning.n_bins > 256; }

struct Usual {
  int bin = 0;
  double others = 1.0;  // the share of rows in other bins
};

// From a sample, as only speed depends on it. A majority vote finds any bin with over half.
Usual find_usual(const BinColumn& column, size_t n_rows) {
  const size_t step = n_rows / 512 | 1;
  return column.visit([&](auto* bins) {
    int leader = 0, lead = 0, others = 0, seen = 0;
    for (size_t row = 0; row < n_rows; row += step) {
      leader = lead == 0 ? bins[row] : leader;
      lead += bins[row] == leader ? 1 : -1;
    }
    for (size_t row = 0; row < n_rows; row += step, ++seen) others += bins[row] != leader;
    return Usual{leader, seen == 0 ? 1.0 : double(others) / seen};
  });
}

}  // namespace

BinnedTable::BinnedTable(std::vector<Binning> binnings, size_t n_rows, const BinnedTable* base)
    : n_rows_(n_rows) {
  if (base != nullptr) {
    binnings_ = base->binnings_;
    storage_ = base->storage_;
    columns_ = base->columns_;
  }
  // An odd number of cache lines, so that one row's bins do not compete for one cache set.
  const size_t length = ((n_rows + 63) / 64 | 1) * 64;
  const size_t n_bytes = (binnings.size() + std::ranges::count_if(binnings, is_wide)) * length;
  uint8_t* next = storage_.emplace_back(std::make_shared<Buffer<uint8_t>>(n_bytes))->data();
  for (Binning& binning : binnings) {
    columns_.push_back({next, 1, is_wide(binning)});
    next += is_wide(binning) ? 2 * length : length;
    binnings_.push_back(std::move(binning));
  }
  for (const Binning& binning : binnings_) {
    first_cell_.push_back(first_cell_.back() + binning.n_bins);
    most_bins_ = std::max(most_bins_, binning.n_bins);
  }
}

void BinnedTable::fill(const Source& source, std::span<const Feature> features, size_t first_row,
                       int n_threads) {
  constexpr size_t kGroup = 32;
  n_threads = threads_for(double(source.n_rows) * double(features.size()) / 10, n_threads);
  const auto binnings = std::span(binnings_).last(features.size());
  const auto columns = std::span(columns_).last(features.size());
  std::vector<Ranker> rankers(features.size());
  parallel_for(features.size(), n_threads,
               [&](size_t feature, int) { rankers[feature] = Ranker(binnings[feature].edges); });

  const auto bin_block = [&](size_t feature, size_t begin, size_t n) {
    double values[Ranker::kBlock];
    int32_t ranks[Ranker::kBlock];
    source.read(features[feature], begin, n, values);
    vectorised([&, n] {
      if (binnings[feature].categorical) {
        for (size_t i = 0; i < n; ++i) ranks[i] = static_cast<int32_t>(values[i]) + 1;
      } else {
        rankers[feature].rank(values, n, ranks);
      }
      columns[feature].visit([&](auto* bins) { std::copy_n(ranks, n, bins + first_row + begin); });
    });
  };
  const size_t n_groups = (features.size() + kGroup - 1) / kGroup;
  parallel_for((source.n_rows + kBlock - 1) / kBlock * n_groups, n_threads, [&](size_t task, int) {
    checkpoint();
    const size_t first = task % n_groups * kGroup, last = std::min(features.size(), first + kGroup);
    const size_t start = task / n_groups * kBlock, end = std::min(source.n_rows, start + kBlock);
    for (size_t begin = start; begin < end; begin += Ranker::kBlock) {
      for (size_t feature = first; feature < last; ++feature) {
        bin_block(feature, begin, std::min(Ranker::kBlock, end - begin));
      }
    }
  });
}

void BinnedTable::arrange(int n_threads) {
  n_threads = threads_for(double(n_rows_) * n_features() / 10, n_threads);
  in_panel_ = columns_;
  plan_panels(n_threads);
  for (Panel& panel : panels_) {
    copy_dense(panel, n_threads);
    if (!panel.sparse.empty()) list_sparse(panel, n_threads);
  }
  few_rows_ = std::min<size_t>(n_rows_ / 64, 8192);
}

void BinnedTable::plan_panels(int n_threads) {
  std::vector<Usual> usual(n_features());
  usual_bins_.resize(usual.size());
  parallel_for(usual.size(), n_threads, [&](size_t feature, int) {
    usual[feature] = find_usual(columns_[feature], n_rows_);
    usual_bins_[feature] = usual[feature].bin;
  });
  const auto saving = [&](int feature) {
    if (size_t(binnings_[feature].n_bins) > Panel::kMostCells) return 0.0;
    return std::max(0.0, 1.0 - kEntryCost * usual[feature].others);
  };
  double all_savings = 0.0;
  for (int feature = 0; feature < n_features(); ++feature) all_savings += saving(feature);
  const bool lists_pay = all_savings > 2 * kListCost * double(n_cells() / Panel::kMostCells + 1);

  panels_.clear();
  row_cost_ = 0.0;
  for (int feature = 0; feature < n_features(); ++feature) {
    const bool sparse = lists_pay && saving(feature) > 0;
    const size_t n_bins = binnings_[feature].n_bins;
    const size_t bytes = sparse ? 0 : columns_[feature].wide ? 2 : 1;
    if (panels_.empty() || panels_.back().stride + bytes > Panel::kMostBytes ||
        panels_.back().n_cells + n_bins > Panel::kMostCells) {
      panels_.emplace_back().first_feature = feature;
      panels_.back().first_cell = first_cell_[feature];
      row_cost_ += lists_pay ? 3 + kListCost : 3;
    }
    Panel& panel = panels_.back();
    panel.end_feature = feature + 1;
    panel.n_cells += n_bins;
    panel.stride += bytes;
    row_cost_ += sparse ? 1.0 - saving(feature) : 1.0;
    if (sparse) {
      panel.sparse.push_back(feature);
    } else {
      (columns_[feature].wide ? panel.wide : panel.narrow).push_back(feature);
    }
  }
}

void BinnedTable::copy_dense(Panel& panel, int n_threads) {
  if (panel.stride == 0) return;
  panel.stride = std::bit_ceil(panel.stride);
  panel.rows.reserve(n_rows_ * panel.stride + Panel::kMostBytes);
  std::vector<int> features = panel.wide;
  features.insert(features.end(), panel.narrow.begin(), panel.narrow.end());
  uint8_t* next = panel.rows.data();
  for (int feature : features) {
    const bool wide = columns_[feature].wide;
    in_panel_[feature] = {next, wide ? panel.stride / 2 : panel.stride, wide};
    next += wide ? 2 : 1;
  }
  parallel_blocks(n_rows_, kBlock, n_threads, [&](size_t start, size_t stop, int) {
    for (size_t begin = start; begin < stop; begin += 512) {
      for (int feature : features) {
        const size_t stride = in_panel_[feature].stride, end = std::min(stop, begin + 512);
        in_panel_[feature].visit([&, begin, end, stride]<class Bin>(Bin* to) {
          const auto* from = reinterpret_cast<const Bin*>(columns_[feature].data);
          for (size_t row = begin; row < end; ++row) to[row * stride] = from[row];
        });
      }
    }
  });
}

void BinnedTable::list_sparse(Panel& panel, int n_threads) {
  constexpr size_t kRows = 1024;
  panel.entry_start.reserve(n_rows_ + 1);
  size_t* const start = panel.entry_start.data();
  std::vector<size_t> block_start((n_rows_ + kRows - 1) / kRows + 1);
  parallel_blocks(n_rows_, kRows, n_threads, [&](size_t begin, size_t end, int) {
    uint16_t counts[kRows] = {};
    vectorised([&, begin, n = end - begin] {
      for (int feature : panel.sparse) {
        columns_[feature].visit([&, usual = usual_bins_[feature]](auto* bins) {
          for (size_t i = 0; i < n; ++i) counts[i] += bins[begin + i] != usual;
        });
      }
    });
    std::exclusive_scan(counts, counts + (end - begin), start + begin, size_t{0});
    block_start[begin / kRows + 1] = start[end - 1] + counts[end - begin - 1];
  });
  std::partial_sum(block_start.begin(), block_start.end(), block_start.begin());
  start[n_rows_] = block_start.back();
  panel.entries.reserve(block_start.back());

  parallel_blocks(n_rows_, kRows, n_threads, [&](size_t begin, size_t end, int) {
    uint16_t* next[kRows];
    for (size_t row = begin; row < end; ++row) {
      next[row - begin] = panel.entries.data() + (start[row] += block_start[begin / kRows]);
    }
    for (int feature : panel.sparse) {
      const size_t first = first_cell_[feature] - panel.first_cell;
      columns_[feature].visit([&, usual = usual_bins_[feature]](auto* bins) {
        for (size_t row = begin; row < end; ++row) {
          if (bins[row] != usual) *next[row - begin]++ = static_cast<uint16_t>(first + bins[row]);
        }
      });
    }
  });
}

}  // namespace woodlot
