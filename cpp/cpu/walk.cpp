#include "cpu/walk.hpp"

namespace woodlot {

void Walk::read(const Source& source, size_t begin, size_t n) {
  n_rows_ = n;
  values_.reserve(features_.size() * n);
  walkers_.reserve(trees_at_once() * n);
  leaves_.reserve(trees_at_once() * n);
  bool special = false;
  for (int feature : used_) {
    double* const values = values_.data() + feature * n;
    source.read(features_[feature], begin, n, values);
    special |= categorical_[feature] != 0;
    for (size_t i = 0; i < n; ++i) special |= values[i] != values[i];
  }
  plain_ = !special;
}

const int32_t* Walk::find_leaves(int first, int end) {
  const auto n = static_cast<uint32_t>(n_rows_);
  size_t n_walkers = 0;
  for (int tree = first; tree < end; ++tree) {
    const auto root = static_cast<uint32_t>(trees_.split_start[tree]), number = (tree - first) * n;
    if (trees_.n_splits(tree) == 0) {
      std::fill_n(leaves_.data() + number, n, 0);
      continue;
    }
    for (uint32_t row = 0; row < n; ++row) walkers_[n_walkers++] = {root, root, row, number + row};
  }
  plain_ ? advance<true>(n_walkers) : advance<false>(n_walkers);
  return leaves_.data();
}

template <bool kPlain>
void Walk::advance(size_t n_walkers) {
  const Trees trees = trees_;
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
      const bool right =
          kPlain ? x > trees.threshold[split] : trees.goes_right(split, x, categorical[feature]);
      const int32_t child = trees.children[2 * split + right];
      leaves[walker.number] = ~child;
      walker.split = walker.first_split + child;
      walkers[n_kept] = walker;
      n_kept += child >= 0;
    }
    n_walkers = n_kept;
  }
}

}  // namespace woodlot
