#include "cpu/learner/leaf_sweep.hpp"

#include "cpu/runtime/row_loops.hpp"

namespace woodlot {
namespace {

constexpr size_t kSweptRows = BinMatrix::kSpareRows;

template <class Bin>
void try_threshold(const Bin* bins, KeyRule rule, uint8_t label, uint8_t right_label,
                   uint8_t* __restrict labels) {
  const auto shift = Bin(rule.shift), last = Bin(rule.last);
  for (size_t i = 0; i < kSweptRows; ++i) {
    const bool goes_right = (labels[i] == label) & (Bin(bins[i] - shift) > last);
    labels[i] = goes_right ? right_label : labels[i];
  }
}

template <class Bin>
void try_set(const Bin* bins, const BinSplit& split, uint8_t label, uint8_t right_label,
             uint8_t* __restrict labels) {
  // The least difference from a listed bin, in bits, is 0 for those that are listed.
  alignas(64) Bin least[kSweptRows];
  std::fill_n(least, kSweptRows, 1);
  for (uint16_t category : split.categories) {
    const auto bin = Bin(category + split.category_to_bin);
    for (size_t i = 0; i < kSweptRows; ++i) least[i] = std::min<Bin>(least[i], bins[i] ^ bin);
  }
  try_threshold(least, {split.missing_left, 0}, label, right_label, labels);
}

}  // namespace

LeafSweep::LeafSweep(const BinMatrix& matrix, const Tree& tree)
    : n_rows_(matrix.n_rows()), steps_(tree.n_splits()) {
  const auto label_of = [&](int child) {
    return child < 0 ? uint8_t(~child) : steps_[child].label;
  };
  for (int i = tree.n_splits(); i-- > 0;) {
    const BinSplit split = BinSplit::of(tree, i, matrix.binnings());
    const BinColumn& column = matrix.column(split.feature);
    steps_[i] = {split, column, matrix.binnings()[split.feature].categorical,
                 label_of(tree.children[2 * i]), label_of(tree.children[2 * i + 1])};
    cost_ += (0.016 + 0.007 * double(split.categories.size())) * (column.wide ? 2 : 1);
  }
  cost_ *= g_simd == Simd::avx512 ? 1 : g_simd == Simd::avx2 ? 2 : 4;
}

void LeafSweep::write_leaves(int n_threads, uint32_t* leaf_of) const {
  parallel_rows(n_rows_, n_threads, [&](size_t start, size_t end, int) {
    vectorised([=, steps = std::span(steps_)] {
      for (size_t begin = start; begin < end; begin += kSweptRows) {
        alignas(64) uint8_t labels[kSweptRows] = {};
        for (const Step& step : steps) {
          step.column.visit([&](const auto* bins) {
            if (step.categorical) {
              try_set(bins + begin, step.split, step.label, step.right_label, labels);
            } else {
              try_threshold(bins + begin, key_rule(step.split), step.label, step.right_label,
                            labels);
            }
          });
        }
        std::copy_n(labels, std::min(kSweptRows, end - begin), leaf_of + begin);
      }
    });
  });
}

}  // namespace woodlot
