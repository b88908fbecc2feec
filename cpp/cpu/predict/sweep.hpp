// Prediction for small trees: every split is tried on a whole block of rows, a byte to a row.
#pragma once

#include <optional>

#include "cpu/data/bin_finder.hpp"
#include "cpu/data/source.hpp"
#include "tree/tree.hpp"

namespace woodlot {

class Sweep {
 public:
  static constexpr size_t kBlock = BinFinder::kBlock;
  static constexpr int kMostLeaves = 256;

  // Returns the sweep for these trees, or nothing if a tree or the tables would be too large.
  static std::optional<Sweep> of(const PackedTrees& trees, std::span<const Feature> features);

  size_t n_columns() const { return n_columns_; }

  // Writes kBlock bytes for each column.
  void encode(const Source& source, std::span<const Feature> features, size_t begin, size_t n,
              uint8_t* columns) const;

  // Writes the rows' leaves in one tree. `leaves` has room for kBlock.
  void find_leaves(int tree, const uint8_t* columns, size_t n, uint8_t* leaves) const;

 private:
  static constexpr int kThresholdsInColumn = 254;

  // A run of a number's thresholds, as the count of those below the value, or 0 or 255 if missing.
  struct NumberColumn {
    uint32_t column;
    int32_t first;
    bool missing_left;
  };

  // Eight of a feature's set splits, as a bit for each that is set if the category goes right.
  struct SetColumn {
    uint32_t column;
    std::vector<uint8_t> bits;  // for a missing value, then for each code
  };

  struct Input {
    int feature;
    BinFinder finder = {};
    std::vector<NumberColumn> numbers = {};
    std::vector<SetColumn> sets = {};
  };

  // A row's label is the leftmost leaf under the node that it has reached. So the rows at a split
  // are those with its label, and those that go right take another.
  struct Step {
    uint32_t column;
    uint8_t mask, limit, label, right_label;
  };

  void add_number(const PackedTrees& trees, int feature, std::span<const int64_t> splits);
  void add_category(const PackedTrees& trees, int feature, int n_codes,
                    std::span<const int64_t> splits);
  static void encode_values(const Input& input, const double* values, size_t n, uint8_t* columns);
  void label(const PackedTrees& trees, int tree);

  std::vector<Input> inputs_;
  uint32_t n_columns_ = 0;
  std::vector<Step> steps_;
  const int64_t* split_start_ = nullptr;
};

}  // namespace woodlot
