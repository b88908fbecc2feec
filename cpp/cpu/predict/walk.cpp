#include "cpu/predict/walk.hpp"

namespace woodlot {
namespace {

// Calls `finish` on each walker that is done, closes the gaps, and returns how many remain. The
// answers are gathered as bits first: a store whose address waited for one of them would hold up
// the loads for the next.
template <class Walker, class IsDone, class Finish>
size_t drop_finished(Walker* walkers, size_t n_walkers, IsDone is_done, Finish finish) {
  Walker* end_of_kept = walkers;
  for (size_t first = 0; first < n_walkers; first += 64) {
    Walker* const group = walkers + first;
    const size_t size = std::min<size_t>(64, n_walkers - first);
    uint64_t done = 0;
#pragma GCC unroll 4
    for (size_t i = size; i > 0; --i) done = 2 * done + is_done(group[i - 1]);
    uint64_t kept = ~done & (~uint64_t{0} >> (64 - size));
    for (; done != 0; done &= done - 1) finish(group[unsigned(std::countr_zero(done))]);
    for (; kept != 0; kept &= kept - 1) *end_of_kept++ = group[unsigned(std::countr_zero(kept))];
  }
  return end_of_kept - walkers;
}

}  // namespace

void Walk::read(const Source& source, size_t begin, size_t n) {
  n_rows_ = n;
  values_.reserve(features_.size() * n);
  if (compact_) codes_.reserve(features_.size() * n);
  has_missing_ = false;
  leaves_.reserve(trees_at_once() * n);
  is_plain_ = n == 1 && !compact_;
  if (is_plain_) {
    source.read_row(features_, used_, begin, values_.data());
    for (int feature : used_) is_plain_ &= !categorical_[feature] & !std::isnan(values_[feature]);
    return;
  }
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
  is_plain_ = false;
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
    is_plain_ ? advance_by_value<true>(n_walkers) : advance_by_value<false>(n_walkers);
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
      walkers_[n_walkers++] = {0, root, row, number + row};
      if (n_walkers == kMostWalkers) finish();
    }
  }
  finish();
  return leaves_.data();
}

template <bool kIsPlain>
void Walk::advance_by_value(size_t n_walkers) {
  const PackedTrees trees = trees_;
  const size_t n_rows = n_rows_;
  const double* const values = values_.data();
  const uint8_t* const categorical = categorical_.data();
  Walker* __restrict const walkers = walkers_.data();
  int32_t* __restrict const leaves = leaves_.data();
  const auto step = [&](Walker& walker) {
    const size_t split = walker.first_split + walker.node, feature = trees.feature[split];
    const bool right = kIsPlain ? values[feature] > trees.threshold[split]
                                : trees.goes_right(split, values[feature * n_rows + walker.row],
                                                   categorical[feature]);
    walker.node = trees.children[2 * split + right];
    return walker.node < 0;
  };
  while (n_walkers > 0) {
    n_walkers = drop_finished(walkers, n_walkers, step,
                              [&](const Walker& walker) { leaves[walker.number] = ~walker.node; });
  }
}

// A walker at its leaf stays there, so those that are done need be dropped only now and then. The
// leaves are looked up last, all together.
template <bool kHasMissing>
void Walk::advance_by_code(int tree, uint32_t first_row, size_t n_walkers, int32_t* leaves) {
  constexpr int kStepsAtOnce = 4;
  constexpr size_t kLanes = 4;
  const CompactTrees::Branch* const branches = compact_->branches();
  const int32_t* const children = trees_.children;
  const uint8_t* const missing_left = trees_.missing_left;
  const size_t n_all = n_walkers, stride = features_.size();
  struct CodeWalker {
    uint32_t branch, row;
    const uint16_t* codes;
  };
  CodeWalker walkers[kMostWalkers];
  uint32_t last[kMostWalkers];
  const uint32_t root = compact_->root(tree);
  const uint16_t* row_codes = &codes_[first_row * stride];
#pragma GCC unroll 4
  for (uint32_t i = 0; i < n_all; ++i, row_codes += stride) walkers[i] = {root, i, row_codes};

  const auto step = [&](const CodeWalker& walker, size_t from) -> uint32_t {
    const CompactTrees::Branch branch = branches[from];
    const uint32_t code = walker.codes[branch.feature()];
    const uint32_t difference = branch.code() - code;
    if (difference == 0) [[unlikely]] {
      return settle_tie(from, first_row + walker.row);
    }
    uint32_t next = branch.next() + (difference >> 31);
    if constexpr (kHasMissing) {
      next += (code == 0) & !branch.is_leaf() & !missing_left[branch.next() / 2];
    }
    return next;
  };
  // Calls visit(walker) for each walker. Copies of the first fill the last lanes.
  const auto for_each = [&](auto visit) {
    for (size_t i = n_walkers; i % kLanes != 0; ++i) walkers[i] = walkers[0];
    for (CodeWalker* lanes = walkers; lanes < walkers + n_walkers; lanes += kLanes) {
#pragma GCC unroll 4
      for (size_t lane = 0; lane < kLanes; ++lane) visit(lanes[lane]);
    }
  };
  // The top levels of a large tree stay in cache, and few walks end there.
  const int n_top_levels = std::min<int>(8, std::bit_width(unsigned(trees_.n_splits(tree))) / 2);
  for (int level = 0; level < n_top_levels; level += 2) {
    for_each(
        [&](CodeWalker& walker) { walker.branch = step(walker, step(walker, walker.branch)); });
  }
  while (n_walkers > 0) {
    for (int turn = 0; turn < kStepsAtOnce; ++turn) {
      for_each([&](CodeWalker& walker) {
        walker.branch = step(walker, walker.branch);
        prefetch(branches + walker.branch);
      });
    }
    n_walkers = drop_finished(
        walkers, n_walkers,
        [&](const CodeWalker& walker) { return branches[walker.branch].is_leaf(); },
        [&](const CodeWalker& walker) {
          prefetch(children + walker.branch);
          last[walker.row] = walker.branch;
        });
  }
  for (size_t i = 0; i < n_all; ++i) leaves[first_row + i] = ~children[last[i]];
}

// This stays out of line, so that the steps that call it are short.
[[gnu::noinline]] uint32_t Walk::settle_tie(size_t from, size_t row) const {
  const CompactTrees::Branch branch = compact_->branches()[from];
  const double x = values_[branch.feature() * n_rows_ + row];
  return branch.next() + trees_.goes_right(branch.next() / 2, x, categorical_[branch.feature()]);
}

}  // namespace woodlot
