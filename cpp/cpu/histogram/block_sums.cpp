#include "cpu/histogram/block_sums.hpp"

#include <cstring>

#include "platform/compiler.hpp"

namespace woodlot {

// Calls visit(entry, row's block of one entry) for each entry of the rows.
template <class Visitor>
void BlockSums::for_each_entry(std::span<const Row> rows, const int64_t* pairs, Visitor visit) {
  constexpr size_t kAhead = 8;
  const SparseRows& part = *part_;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) {
      prefetch(&part.row_start[rows[i + kAhead]]);
      prefetch(part.entries.data() + part.row_start[rows[i + kAhead / 2]]);
    }
    const int64_t* const pair = pairs ? pairs + size_t{2} * rows[i] : nullptr;
    const Block row = pair ? Block{pair[0], pair[1], std::abs(pair[0])} : Block{};
    for (const SparseRows::Entry entry : part.of_row(rows[i])) visit(entry, row);
  }
}

void BlockSums::clear() {
  const bool clears_all = has_pairs_ && 3 * occupied_.size() > features_.size();
  if (clears_all) std::memset(blocks_.data(), 0, blocks_.size() * sizeof(Block));
  for (uint32_t feature : occupied_) {
    features_[feature] = {};
    if (!has_pairs_ || clears_all) continue;
    std::fill(blocks_.begin() + part_->first_block[feature],
              blocks_.begin() + part_->first_block[feature + 1], Block{});
  }
  occupied_.clear();
  n_emptied_ = 0;
}

void BlockSums::set(const SparseRows& part, std::span<const Row> rows, const int64_t* pairs,
                    const SumLayout& layout) {
  clear();
  part_ = &part;
  has_pairs_ = pairs != nullptr;
  features_.resize(part.n_features());
  if (has_pairs_) blocks_.resize(part.block_flags.size());
  // Where the entries outnumber the blocks, it is quicker to count them from the blocks.
  if (has_pairs_ && rows.size() * part.entries.size() > blocks_.size() * part.row_start.size()) {
    for_each_entry(rows, pairs, [blocks = blocks_.data()](SparseRows::Entry entry, Block row) {
      blocks[entry.block].add(row);
    });
    for (uint32_t feature = 0; feature < features_.size(); ++feature) {
      int64_t packed = 0;
      for (uint32_t i = part.first_block[feature]; i < part.first_block[feature + 1]; ++i)
        packed += blocks_[i].packed;
      features_[feature].n_entries = layout.count(packed);
      if (packed != 0) occupied_.push_back(feature);
    }
    return;
  }
  FeatureSums* const features = features_.data();
  for_each_entry(rows, pairs, [=, this, blocks = blocks_.data()](auto entry, Block row) {
    if (features[entry.feature].n_entries++ == 0) occupied_.push_back(entry.feature);
    if (pairs != nullptr) blocks[entry.block].add(row);
  });
  // Many are quicker to go through in order.
  if (8 * occupied_.size() < features_.size()) return;
  occupied_.clear();
  for (uint32_t feature = 0; feature < features_.size(); ++feature) {
    if (features_[feature].n_entries > 0) occupied_.push_back(feature);
  }
}

void BlockSums::subtract(std::span<const Row> rows, const int64_t* pairs) {
  size_t n_emptied = n_emptied_;
  FeatureSums* const features = features_.data();
  for_each_entry(rows, pairs, [=, &n_emptied, blocks = blocks_.data()](auto entry, Block row) {
    n_emptied += --features[entry.feature].n_entries == 0;
    features[entry.feature].excess = kInfinity;
    blocks[entry.block].subtract(row);
  });
  n_emptied_ = n_emptied;
  drop_emptied();
}

// A cut that loses terms of magnitudes m and weight h, and is left with the weight a, has an excess
// of at most (excess · √(a + h) + m) / √a. That is largest at the least a.
void BlockSums::subtract(const BlockSums& others, const SumLayout& layout,
                         double least_side_weight) {
  for (uint32_t feature : others.occupied_) {
    FeatureSums& sums = features_[feature];
    n_emptied_ += (sums.n_entries -= others.n_entries(feature)) == 0;
    Block lost{};
    for (uint32_t i = part_->first_block[feature], end = part_->first_block[feature + 1]; i < end;
         ++i) {
      blocks_[i].subtract(others.blocks_[i]);
      lost.add(others.blocks_[i]);
    }
    if (sums.n_entries == 0) sums = {};
    if (!std::isfinite(sums.excess)) continue;
    const auto h = double(layout.weight(lost.packed));
    const double a = sums.least_weight = std::max(sums.least_weight - h, least_side_weight);
    sums.excess = (sums.excess * std::sqrt(a + h) + double(lost.size) + std::abs(sums.mean) * h) /
                  std::sqrt(a);
  }
  drop_emptied();
}

void BlockSums::drop_emptied() {
  if (4 * n_emptied_ < occupied_.size()) return;
  std::erase_if(occupied_, [&](uint32_t feature) { return features_[feature].n_entries == 0; });
  n_emptied_ = 0;
}

// A cut inside a block has on its outer side the blocks before it, and at the most all of the
// block's positive values or all of its negative ones.
double BlockSums::bound(uint32_t feature, const NodeBounds& node, double gain) {
  const double wanted = gain / (node.weight * node.weight);
  const SumLayout layout = node.rules.layout;
  const double mean = node.mean, least = node.least_side_weight, l2 = node.rules.l2;
  const int64_t min_rows = node.rules.min_rows;
  double most = -1, most_excess = -1, most_weight = 0, least_weight = kInfinity, value = 0,
         weight = l2;
  int64_t count = 0;
  const auto note = [&](double excess, double a, double b) {
    const double cut_gain = excess * excess / (a * b);
    most = std::max(most, cut_gain);
    most_excess = std::max(most_excess, cut_gain * b);
    least_weight = std::min(least_weight, a);
  };
  const uint32_t end = n_entries(feature) < min_rows ? 0 : part_->first_block[feature + 1];
  for (uint32_t i = part_->first_block[feature]; i < end; ++i) {
    const uint8_t flags = part_->block_flags[i];
    if (flags & SparseRows::kUnordered) return kInfinity;
    if (flags & SparseRows::kOutermost) value = 0, weight = l2, count = 0;
    const Block& block = blocks_[i];
    if (block.packed == 0) continue;
    const int64_t n = layout.count(block.packed);
    const auto g = double(block.value), h = double(layout.weight(block.packed)),
               size = double(block.size);
    const double before = value - mean * weight, weight_before = weight;
    const double rounding = 1e-12 * (std::abs(value) + size + std::abs(mean) * (weight + h));
    value += g, weight += h, count += n;
    if (count < min_rows || node.n_rows - (count - n) <= min_rows) continue;

    // The block's terms of g − mean · a add up to `rise`, and their magnitudes to at most `spread`.
    const bool has_one_cut = n == 1 || flags & SparseRows::kOneBin;
    const double rise = g - mean * h, spread = size + std::abs(mean) * h;
    const double excess = rounding + (has_one_cut ? std::abs(before + rise)
                                                  : std::abs(before + rise / 2) + spread / 2);
    const double a = std::max(has_one_cut ? weight : weight_before + node.least_row_weight, least);
    const double b = std::max(node.weight - weight, least);
    most_weight = std::max(most_weight, weight);
    if (has_one_cut || excess * excess < wanted * a * b) {
      note(excess, a, b);
      continue;
    }
    // Otherwise a cut is tried after each of the block's rows.
    double off = before, side = weight_before;
    int64_t n_outside = count - n;
    for (Row row : part_->of_block(i)) {
      if (node.row_labels[row] != node.label) continue;
      const auto row_weight = double(layout.weight(node.pairs[size_t{2} * row + 1]));
      off += double(node.pairs[size_t{2} * row]) - mean * row_weight, side += row_weight;
      if (++n_outside < min_rows || node.n_rows - n_outside < min_rows) continue;
      note(std::abs(off) + rounding * double(n), std::max(side, least),
           std::max(node.weight - side, least));
    }
  }
  FeatureSums& sums = features_[feature];
  sums.excess = most < 0 ? -kInfinity : std::sqrt(most_excess);
  sums.mean = mean;
  sums.least_weight = least_weight;
  sums.root_weight = std::sqrt(most_weight);
  return most * node.weight * node.weight;
}

}  // namespace woodlot
