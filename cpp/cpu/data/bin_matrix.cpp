#include "cpu/data/bin_matrix.hpp"

#include "cpu/data/bin_finder.hpp"
#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr size_t kBlock = 4096;

bool is_wide(const Binning& binning) { return binning.n_bins > 256; }

}  // namespace

BinMatrix::BinMatrix(std::vector<Binning> binnings, size_t n_rows, const BinMatrix* base,
                     const std::optional<std::vector<int>>& base_features, bool sparse)
    : n_rows_(n_rows) {
  if (base != nullptr) {
    storage_ = base->storage_;
    const size_t n_shared = base_features ? base_features->size() : base->n_features();
    for (size_t i = 0; i < n_shared; ++i) {
      const size_t feature = base_features ? (*base_features)[i] : i;
      binnings_.push_back(base->binnings_[feature]);
      columns_.push_back(base->columns_[feature]);
    }
  }
  columns_.reserve(columns_.size() + binnings.size());
  if (sparse) {
    SparseColumn* next = make_sparse_columns(binnings.size());
    for (const Binning& binning : binnings) {
      next->default_bin = static_cast<uint16_t>(std::min(binning.bin_of(0.0), binning.n_bins - 1));
      columns_.push_back({nullptr, 1, is_wide(binning), next++});
    }
  } else {
    add_dense_columns(binnings);
  }
  binnings.insert(binnings.begin(), binnings_.begin(), binnings_.end());
  binnings_ = std::move(binnings);
  first_cell_.reserve(binnings_.size() + 1);
  for (const Binning& binning : binnings_) {
    first_cell_.push_back(first_cell_.back() + binning.n_bins);
    most_bins_ = std::max(most_bins_, binning.n_bins);
  }
  is_sparse_ = std::ranges::any_of(columns_, &BinColumn::sparse);
}

void BinMatrix::add_dense_columns(std::span<const Binning> binnings) {
  // An odd number of cache lines, so that one row's bins do not compete for one cache set.
  const size_t length = ((n_rows_ + 63) / 64 | 1) * 64;
  const size_t n_bytes = (binnings.size() + std::ranges::count_if(binnings, is_wide)) * length;
  const auto bytes = std::make_shared<Buffer<uint8_t>>(n_bytes + 2 * kSpareRows);
  storage_.push_back(bytes);
  uint8_t* next = bytes->data();
  for (const Binning& binning : binnings) {
    columns_.push_back({next, 1, is_wide(binning)});
    next += is_wide(binning) ? 2 * length : length;
  }
}

SparseColumn* BinMatrix::make_sparse_columns(size_t n) {
  const auto columns = std::make_shared<std::vector<SparseColumn>>(n);
  storage_.push_back(columns);
  return columns->data();
}

void BinMatrix::fill(const Source& source, std::span<const Feature> features, size_t first_row,
                     int n_threads) {
  if (!features.empty() && columns_.back().data == nullptr)
    return fill_sparse(source, features, first_row, n_threads);
  constexpr size_t kGroup = 32;
  n_threads = threads_for(double(source.n_rows) * double(features.size()) / 10, n_threads);
  const auto binnings = std::span(binnings_).last(features.size());
  const auto columns = std::span(columns_).last(features.size());
  std::vector<BinFinder> finders(features.size());
  parallel_for(features.size(), n_threads, [&](size_t feature, int) {
    finders[feature] = BinFinder(binnings[feature].edges());
  });

  const auto bin_block = [&](size_t feature, size_t begin, size_t n) {
    double values[BinFinder::kBlock];
    int32_t ranks[BinFinder::kBlock];
    source.read(features[feature], begin, n, values);
    vectorised([&, n] {
      if (binnings[feature].categorical) {
        for (size_t i = 0; i < n; ++i) ranks[i] = static_cast<int32_t>(values[i]) + 1;
      } else {
        finders[feature].rank(values, n, ranks);
      }
      columns[feature].visit([&](auto* bins) { std::copy_n(ranks, n, bins + first_row + begin); });
    });
  };
  const size_t n_groups = (features.size() + kGroup - 1) / kGroup;
  parallel_for((source.n_rows + kBlock - 1) / kBlock * n_groups, n_threads, [&](size_t task, int) {
    checkpoint();
    const size_t first = task % n_groups * kGroup, last = std::min(features.size(), first + kGroup);
    const size_t start = task / n_groups * kBlock, end = std::min(source.n_rows, start + kBlock);
    for (size_t begin = start; begin < end; begin += BinFinder::kBlock) {
      for (size_t feature = first; feature < last; ++feature) {
        bin_block(feature, begin, std::min(BinFinder::kBlock, end - begin));
      }
    }
  });
}

void BinMatrix::fill_sparse(const Source& source, std::span<const Feature> features,
                            size_t first_row, int n_threads) {
  const size_t first = columns_.size() - features.size();
  source.for_each_stored(features, n_threads, [&](size_t feature, auto& rows, auto& values) {
    SparseColumn& column = *columns_[first + feature].sparse;
    std::vector<uint16_t> bins(rows.size());
    size_t n = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[n] = static_cast<Row>(first_row + rows[i]);
      bins[n] = static_cast<uint16_t>(binnings_[first + feature].bin_of(values[i]));
      n += bins[n] != column.default_bin;
    }
    column.append({rows.data(), n}, {bins.data(), n});
  });
}

void BinMatrix::list_dense_columns(int n_threads) {
  std::vector<int> dense;
  for (int feature = 0; feature < n_features(); ++feature) {
    if (columns_[feature].sparse == nullptr) dense.push_back(feature);
  }
  SparseColumn* const lists = make_sparse_columns(dense.size());
  parallel_for(dense.size(), n_threads, [&](size_t i, int) {
    lists[i] = SparseColumn(columns_[dense[i]], binnings_[dense[i]].n_bins, n_rows_);
    columns_[dense[i]].sparse = &lists[i];
  });
}

std::span<const SparseRows> BinMatrix::sparse_rows(size_t min_rows_leaf, int n_threads) const {
  const std::lock_guard lock(sparse_rows_mutex_);
  std::vector<SparseRows>& parts = sparse_rows_[min_rows_leaf];
  if (parts.empty()) parts = list_by_rows(binnings_, columns_, n_rows_, min_rows_leaf, n_threads);
  return parts;
}

void BinMatrix::arrange(int n_threads) {
  n_threads = threads_for(double(n_rows_) * n_features() / 10, n_threads);
  if (is_sparse_) {
    list_dense_columns(n_threads);
  } else {
    groups_ = FeatureGroups(binnings_, columns_, n_rows_, n_threads);
    few_rows_ = std::min<size_t>(n_rows_ / 64, 8192);
  }
}

}  // namespace woodlot
