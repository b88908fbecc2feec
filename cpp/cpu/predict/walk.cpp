#include "cpu/predict/walk.hpp"

namespace woodlot {

void Walk::read(const Source& source, size_t begin, size_t n) {
  n_rows_ = n;
  values_.reserve(features_.size() * n);
  codes_.reserve(compact_ ? features_.size() * n : 0);
  has_missing_ = false;
  leaves_.reserve(trees_at_once() * n);
  // A leaf reads the first feature's code, whether or not that is used.
  for (size_t row = 0; compact_ && row < n; ++row) codes_[row * features_.size()] = 1;
  // Few rows at a time, which stay in cache from column to column of a table stored by row.
  for (size_t row = 0; row < n; row += BinFinder::kBlock) {
    const size_t size = std::min(BinFinder::kBlock, n - row);
    for (int feature : used_) {
      const size_t start = feature * n + row;
      source.read(features_[feature], begin + row, size, &values_[start]);
      if (!compact_) continue;
      has_missing_ |= compact_->encode(feature, &values_[start], size,
                                       &codes_[row * features_.size() + feature], features_.size());
    }
  }
}

void Walk::read(const StoredRows& stored, size_t begin, size_t n) {
  n_rows_ = n;
  leaves_.reserve(trees_at_once() * n);
  for (size_t place : nonzero_) values_[place] = 0.0;
  nonzero_.clear();
  if (n_zeroed_ < features_.size() * n) {
    values_.reserve(n_zeroed_ = features_.size() * n);
    std::fill_n(values_.data(), n_zeroed_, 0.0);
  }
  for (size_t row = 0; row < n; ++row) {
    for (const auto [feature, value] : stored.of_row(begin + row)) {
      values_[nonzero_.emplace_back(feature * n + row)] = value;
    }
  }
}

const int32_t* Walk::find_leaves(int first, int end) {
  const auto n = static_cast<uint32_t>(n_rows_);
  size_t n_walkers = 0;
  const auto finish = [&] {
    advance_by_value(n_walkers);
    n_walkers = 0;
  };
  for (int tree = first; tree < end; ++tree) {
    const auto root = static_cast<uint32_t>(trees_.split_start[tree]), number = (tree - first) * n;
    if (trees_.n_splits(tree) == 0) {
      std::fill_n(leaves_.data() + number, n, 0);
      continue;
    }
    if (compact_) {
      for (uint32_t row = 0; row < n; row += kMostWalkers) {
        const size_t size = std::min<size_t>(kMostWalkers, n - row);
        has_missing_ ? advance_by_code<true>(tree, row, size, &leaves_[number])
                     : advance_by_code<false>(tree, row, size, &leaves_[number]);
      }
      continue;
    }
    for (uint32_t row = 0; row < n; ++row) {
      walkers_[n_walkers++] = {root, root, row, number + row};
      if (n_walkers == kMostWalkers) finish();
    }
  }
  finish();
  return leaves_.data();
}

void Walk::advance_by_value(size_t n_walkers) {
  const PackedTrees trees = trees_;
  const size_t n_rows = n_rows_;
  const double* const values = values_.data();
  const uint8_t* const categorical = categorical_.data();
  Walker* __restrict const walkers = walkers_.data();
  int32_t* __restrict const leaves = leaves_.data();
  while (n_walkers > 0) {
    size_t n_kept = 0;
    for (size_t i = 0; i < n_walkers; ++i) {
      Walker walker = walkers[i];
      const size_t split = walker.split, feature = trees.feature[split];
      const double x = values[feature * n_rows + walker.row];
      const int32_t child =
          trees.children[2 * split + trees.goes_right(split, x, categorical[feature])];
      leaves[walker.number] = ~child;
      walker.split = walker.first_split + child;
      walkers[n_kept] = walker;
      n_kept += child >= 0;
    }
    n_walkers = n_kept;
  }
}

// A walker at its leaf stays there, so those that are done need be dropped only now and then. The
// leaves are looked up last, all together.
template <bool kHasMissing>
void Walk::advance_by_code(int tree, uint32_t first_row, size_t n_walkers, int32_t* leaves) {
  constexpr int kStepsAtOnce = 4;
  const CompactTrees::Branch* const branches = compact_->branches();
  const uint8_t* const missing_left = trees_.missing_left;
  const size_t n_all = n_walkers, stride = features_.size();
  uint32_t at[kMostWalkers], rows[kMostWalkers], last[kMostWalkers];
  const uint16_t* codes[kMostWalkers];
  for (uint32_t i = 0; i < n_all; ++i) {
    at[i] = compact_->root(tree), rows[i] = i, codes[i] = &codes_[(first_row + i) * stride];
  }
  const auto step = [&](size_t i) {
    const CompactTrees::Branch& branch = branches[at[i]];
    const uint16_t code = codes[i][branch.feature];
    uint32_t right = code > branch.code;
    if (code == branch.code) [[unlikely]] {
      const double x = values_[branch.feature * n_rows_ + first_row + rows[i]];
      right = trees_.goes_right(branch.next / 2, x, categorical_[branch.feature]);
    }
    if constexpr (kHasMissing) {
      right |=
          (code == 0) & (branch.code != CompactTrees::kLeafCode) & !missing_left[branch.next / 2];
    }
    return branch.next + right;
  };
  while (n_walkers > 0) {
    for (int turn = 0; turn < kStepsAtOnce; ++turn) {
#pragma GCC unroll 4
      for (size_t i = 0; i < n_walkers; ++i) at[i] = step(i);
    }
    size_t n_kept = 0;
    for (size_t i = 0; i < n_walkers; ++i) {
      const uint32_t branch = last[rows[i]] = at[i];
      at[n_kept] = branch, rows[n_kept] = rows[i], codes[n_kept] = codes[i];
      n_kept += branches[branch].code != CompactTrees::kLeafCode;
    }
    n_walkers = n_kept;
  }
  for (size_t i = 0; i < n_all; ++i) leaves[first_row + i] = ~trees_.children[last[i]];
}

}  // namespace woodlot
