#include "cpu/predict/sweep.hpp"

#include "cpu/runtime/simd.hpp"

namespace woodlot {

std::optional<Sweep> Sweep::of(const PackedTrees& trees, std::span<const Feature> features) {
  constexpr size_t kMostBytes = 32 << 20;
  for (int tree = 0; tree < trees.n_trees; ++tree) {
    if (trees.n_splits(tree) >= kMostLeaves) return std::nullopt;
  }
  const int64_t n_splits = trees.split_start[trees.n_trees];
  std::vector<std::vector<int64_t>> splits(features.size());
  size_t n_bytes = 0;
  for (int64_t split = 0; split < n_splits; ++split) {
    const Feature& feature = features[trees.feature[split]];
    splits[trees.feature[split]].push_back(split);
    if (feature.reading == Reading::category) n_bytes += (feature.n_codes + kBlock) / 8;
  }
  if (n_bytes > kMostBytes) return std::nullopt;

  Sweep sweep;
  sweep.split_start_ = trees.split_start;
  sweep.steps_.resize(n_splits);
  for (int feature = 0; feature < std::ssize(features); ++feature) {
    if (splits[feature].empty()) continue;
    if (features[feature].reading == Reading::category) {
      sweep.add_category(trees, feature, features[feature].n_codes, splits[feature]);
    } else {
      sweep.add_number(trees, feature, splits[feature]);
    }
  }
  for (int tree = 0; tree < trees.n_trees; ++tree) sweep.label(trees, tree);
  return sweep;
}

void Sweep::add_number(const PackedTrees& trees, int feature, std::span<const int64_t> splits) {
  std::vector<double> edges;
  for (int64_t split : splits) edges.push_back(trees.threshold[split]);
  std::ranges::sort(edges);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  Input& input = inputs_.emplace_back(feature, BinFinder(edges));
  std::vector<int64_t> column_of(2 * (edges.size() / kThresholdsInColumn + 1), -1);
  for (int64_t split : splits) {
    const auto edge = static_cast<int32_t>(std::ranges::lower_bound(edges, trees.threshold[split]) -
                                           edges.begin());
    const int32_t run = edge / kThresholdsInColumn;
    const bool missing_left = trees.missing_left[split];
    int64_t& column = column_of[2 * run + missing_left];
    if (column < 0) {
      column = n_columns_;
      input.numbers.push_back({n_columns_++, run * kThresholdsInColumn, missing_left});
    }
    steps_[split] = {uint32_t(column), 255, uint8_t(edge % kThresholdsInColumn), 0, 0};
  }
}

void Sweep::add_category(const PackedTrees& trees, int feature, int n_codes,
                         std::span<const int64_t> splits) {
  Input& input = inputs_.emplace_back(feature);
  for (size_t i = 0; i < splits.size(); ++i) {
    if (i % 8 == 0) input.sets.push_back({n_columns_++, std::vector<uint8_t>(n_codes + 1)});
    SetColumn& set = input.sets.back();
    const auto bit = static_cast<uint8_t>(1 << i % 8);
    if (!trees.missing_left[splits[i]]) {
      for (uint8_t& bits : set.bits) bits |= bit;
    }
    for (uint16_t code : trees.categories(splits[i])) set.bits[code + 1] ^= bit;
    steps_[splits[i]] = {set.column, bit, 0, 0, 0};
  }
}

void Sweep::label(const PackedTrees& trees, int tree) {
  const int64_t first = trees.split_start[tree];
  const auto label_of = [&](int child) {
    return child < 0 ? uint8_t(~child) : steps_[first + child].label;
  };
  for (int64_t split = trees.split_start[tree + 1]; split-- > first;) {
    steps_[split].label = label_of(trees.children[2 * split]);
    steps_[split].right_label = label_of(trees.children[2 * split + 1]);
  }
}

void Sweep::encode(const Source& source, std::span<const Feature> features, size_t begin, size_t n,
                   uint8_t* columns) const {
  double values[kBlock];
  StoredValues stored;
  for (const Input& input : inputs_) {
    const Feature& feature = features[input.feature];
    if (source.is_sparse(feature)) source.read_stored(feature, begin, n, stored);
    const size_t n_stored = stored.rows.size();
    if (!source.is_sparse(feature) || 4 * n_stored >= n) {
      source.read(feature, begin, n, values);
      encode_values(input, values, n, columns);
      continue;
    }
    // The stored values and a zero are encoded at the start of each column, and spread from there.
    stored.values.push_back(0.0);
    encode_values(input, stored.values.data(), n_stored + 1, columns);
    const auto spread = [&](uint32_t column) {
      uint8_t *const bytes = columns + column * kBlock, encoded[kBlock];
      std::copy_n(bytes, n_stored + 1, encoded);
      std::fill_n(bytes, kBlock, encoded[n_stored]);
      for (size_t i = 0; i < n_stored; ++i) bytes[stored.rows[i]] = encoded[i];
    };
    for (const NumberColumn& number : input.numbers) spread(number.column);
    for (const SetColumn& set : input.sets) spread(set.column);
  }
}

void Sweep::encode_values(const Input& input, const double* values, size_t n, uint8_t* columns) {
  vectorised([&input, values, n, columns] {
    int32_t ranks[kBlock];
    if (input.sets.empty()) {
      input.finder.rank(values, n, ranks);
    } else {
      for (size_t i = 0; i < n; ++i) ranks[i] = static_cast<int32_t>(values[i]) + 1;
    }
    for (const auto [column, first, missing_left] : input.numbers) {
      uint8_t* __restrict const bytes = columns + column * kBlock;
      const int32_t if_missing = missing_left ? 0 : 255;
      for (size_t i = 0; i < n; ++i) {
        const int32_t below = std::min(std::max(ranks[i] - 1 - first, 0), kThresholdsInColumn);
        bytes[i] = static_cast<uint8_t>(ranks[i] == 0 ? if_missing : below);
      }
    }
    for (const SetColumn& set : input.sets) {
      uint8_t* __restrict const bytes = columns + set.column * kBlock;
      const uint8_t* const bits = set.bits.data();
      for (size_t i = 0; i < n; ++i) bytes[i] = bits[ranks[i]];
    }
  });
}

void Sweep::find_leaves(int tree, const uint8_t* columns, size_t n, uint8_t* leaves) const {
  const std::span<const Step> steps(steps_.data() + split_start_[tree],
                                    steps_.data() + split_start_[tree + 1]);
  vectorised([=] {
    constexpr size_t kRows = 256;
    for (size_t begin = 0; begin < n; begin += kRows) {
      alignas(64) uint8_t labels[kRows];
      std::fill_n(labels, kRows, steps.empty() ? 0 : steps[0].label);
      for (const Step step : steps) {
        const uint8_t* const bytes = columns + step.column * kBlock + begin;
        for (size_t i = 0; i < kRows; ++i) {
          const bool right =
              (labels[i] == step.label) & (uint8_t(bytes[i] & step.mask) > step.limit);
          labels[i] = right ? step.right_label : labels[i];
        }
      }
      std::copy_n(labels, kRows, leaves + begin);
    }
  });
}

}  // namespace woodlot
