// A split, in terms of bins.
#pragma once

#include "tree/growing_tree.hpp"

namespace woodlot {

struct BinSplit {
  int feature;
  bool missing_left;
  int last_left = 0;
  // A categorical split lists the categories that go the other way from the missing values. Adding
  // `category_to_bin` makes them bins.
  std::span<const uint16_t> categories = {};
  int category_to_bin = 0;

  static BinSplit of(const Tree& tree, int split, std::span<const Binning> binnings) {
    BinSplit found{tree.feature[split], tree.missing_left[split] != 0};
    if (const Binning& binning = binnings[found.feature]; binning.categorical) {
      found.categories = tree.categories(split);
      found.category_to_bin = 1;
    } else {
      found.last_left = binning.last_left(tree.threshold[split]);
    }
    return found;
  }

  // Returns the split that is proposed for a node. It holds only for that node's rows.
  static BinSplit of(const GrowingTree& tree, int node, std::span<const Binning> binnings) {
    const Cut& cut = tree[node].cut;
    BinSplit found{cut.feature, cut.missing == MissingSide::left};
    if (binnings[found.feature].categorical) {
      found.categories = tree.categories(node, !found.missing_left);
    } else {
      found.last_left = cut.left;
    }
    return found;
  }
};

}  // namespace woodlot
