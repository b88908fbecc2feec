#include "cpu/histogram/block_sums.hpp"

#include <cstring>
#include <numeric>

#include "cpu/runtime/simd.hpp"

namespace woodlot {
namespace {

constexpr uint32_t kLanes = SparseRows::kLanes;

// The magnitudes of a node's excesses add up to this, and its weights to under twice as much.
constexpr int kSumBits = 29;
// A scale suits a node until the change of mean adds this share to the magnitudes.
constexpr double kMostDrift = 0.5;

typedef int32_t Int32x8 __attribute__((vector_size(32), may_alias));
typedef float Float32x8 __attribute__((vector_size(32)));

// The constants of a node's bounds. An excess is in its terms' units, and a weight is a share of
// the node's. Each allowance for rounding is far larger than a float's errors in the kernel.
struct BoundRules {
  float weight_share;    // of one unit of a term's weight
  float weight_error;    // the most weight that rounding takes from a row
  float drift;           // what the excess loses for a whole weight, as the mean has changed
  float penalty_excess;  // what it loses for the penalty
  float row_error, error;
  float penalty, least_row, least_side, all_but_penalty;
  int32_t min_rows, most_rows;
};

// These take and return vectors by reference, which needs no AVX in the calling convention.
[[gnu::always_inline]] inline void raise_to(Float32x8& x, const Float32x8& least) {
  x = x > least ? x : least;
}
[[gnu::always_inline]] inline void drop_sign(Float32x8& x) {
  x = Float32x8(Int32x8(x) & INT32_MAX);
}
[[gnu::always_inline]] inline bool any_lane(const Int32x8& mask) {
  const Terms half = __builtin_shufflevector(mask, mask, 0, 1, 2, 3) |
                     __builtin_shufflevector(mask, mask, 4, 5, 6, 7);
  return (Int64x2(half)[0] | Int64x2(half)[1]) != 0;
}

// Sets the bound of each chain of a panel, and its count of entries. A chain that has no allowed
// cut gets a bound that is not above 0. Empty levels may be left out.
//
// A cut inside a block has on its outer side the blocks before it, and at the most all of the
// block's positive excesses or all of its negative ones.
[[gnu::always_inline]] inline void bound_panel(const Terms* blocks, const uint8_t* one_bin,
                                               std::span<const uint32_t> levels,
                                               const BoundRules& rules, Float32x8& bounds,
                                               Int32x8& counts) {
  // The loads leave the chains in this order.
  constexpr Int32x8 kBits = {1, 4, 16, 64, 2, 8, 32, 128};
  const Float32x8 zero = {}, least_side = zero + rules.least_side;
  Int32x8 excess_sum = {}, weight_sum = {}, count = {};
  Float32x8 most = zero - 1, weight = zero, excess = zero - rules.penalty_excess;
  for (size_t level : levels) {
    const auto* const two = reinterpret_cast<const Int32x8*>(blocks + level * kLanes);
    const Int32x8 low01 = __builtin_shufflevector(two[0], two[1], 0, 8, 1, 9, 4, 12, 5, 13),
                  low23 = __builtin_shufflevector(two[2], two[3], 0, 8, 1, 9, 4, 12, 5, 13),
                  high01 = __builtin_shufflevector(two[0], two[1], 2, 10, 3, 11, 6, 14, 7, 15),
                  high23 = __builtin_shufflevector(two[2], two[3], 2, 10, 3, 11, 6, 14, 7, 15);
    excess_sum += __builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13);
    const Int32x8 size = __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15);
    weight_sum += __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13);
    const Int32x8 n = __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15);

    const Int32x8 count_before = count;
    const Float32x8 weight_before = weight, excess_before = excess;
    count += n;
    weight = __builtin_convertvector(weight_sum, Float32x8) * rules.weight_share;
    excess = __builtin_convertvector(excess_sum, Float32x8) -
             (rules.drift * weight + rules.penalty_excess);
    const Float32x8 rows = __builtin_convertvector(count, Float32x8);

    // The block may have only one allowed cut, at its end.
    const Int32x8 one_cut =
        (n == 1) | (count == rules.min_rows) | ((kBits & int32_t{one_bin[level]}) == kBits);
    Float32x8 at_end = excess, inside = excess_before + excess;
    drop_sign(at_end), drop_sign(inside);
    inside +=
        __builtin_convertvector(size, Float32x8) + std::abs(rules.drift) * (weight - weight_before);
    const Float32x8 reach =
        (one_cut ? at_end : 0.5f * inside) + (rows * rules.row_error + rules.error);
    Float32x8 outer = (one_cut ? weight : weight_before + rules.least_row) + rules.penalty;
    Float32x8 inner = rules.all_but_penalty - (weight + rows * rules.weight_error);
    raise_to(outer, least_side), raise_to(inner, least_side);
    const Int32x8 allowed = (n > 0) & (count > rules.min_rows - 1) &
                            ((one_cut ? count - 1 : count_before) < rules.most_rows);
    raise_to(most, Float32x8(Int32x8(reach * reach / (outer * inner)) | (~allowed & INT32_MIN)));
  }
  bounds = __builtin_shufflevector(most, most, 0, 4, 1, 5, 2, 6, 3, 7);
  counts = __builtin_shufflevector(count, count, 0, 4, 1, 5, 2, 6, 3, 7);
}

}  // namespace

TermScale::TermScale(const BoundedNode& node, std::span<const Row> rows, const int64_t* pairs)
    : layout_(node.rules.layout),
      mean_(node.mean),
      weight_shift_(std::max(0, bits_for(node.row_weights) - kSumBits - 1)) {
  double spread = 0;
  for (Row row : rows) {
    const int64_t* const pair = pairs + size_t{2} * row;
    spread += std::abs(double(pair[0]) - mean_ * double(layout_.weight(pair[1])));
  }
  // A unit is kept far above the rounding of doubles, here and in the exact search.
  spread += 1e-4 * std::abs(mean_) * node.weight + 1;
  excess_scale_ = (1 << kSumBits) / spread;
}

Terms TermScale::write(std::span<const Row> rows, const int64_t* pairs,
                       std::vector<Terms>& terms) const {
  if (terms.size() < rows.size()) terms.resize(rows.size());
  return vectorised([=, *this, out = terms.data()] {
    Terms sum = {};
    for (size_t i = 0; i < rows.size(); ++i) {
      const int64_t* const pair = pairs + size_t{2} * rows[i];
      const int64_t weight = layout_.weight(pair[1]);
      const auto excess =
          int32_t(nearest((double(pair[0]) - mean_ * double(weight)) * excess_scale_));
      sum += out[i] = Terms{excess, std::abs(excess), int32_t(weight >> weight_shift_), 1};
    }
    return sum;
  });
}

bool TermScale::suits(const BoundedNode& node, Terms sum) const {
  constexpr int32_t kLeastSum = 1 << (kSumBits - 10);
  const double drift = std::abs(node.mean - mean_) * double(node.row_weights) * excess_scale_;
  return drift <= kMostDrift * sum[1] && sum[1] >= kLeastSum &&
         (weight_shift_ == 0 || sum[2] >= kLeastSum);
}

// Calls visit(block, its row's terms) for each entry of the rows.
template <class Visitor>
void BlockSums::for_each_entry(std::span<const Row> rows, const Terms* terms, Visitor visit) {
  constexpr size_t kAhead = 8;
  const size_t* const starts = part_->row_start.data();
  const uint32_t* const blocks = part_->blocks.data();
  const size_t n_lines =
      std::min<size_t>(part_->blocks.size() / part_->row_start.size() / 16 + 2, 8);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) {
      prefetch(starts + rows[i + kAhead]);
      const uint32_t* const later = blocks + starts[rows[i + kAhead / 2]];
      for (size_t line = 0; line < n_lines; ++line) prefetch(later + 16 * line);
    }
    const Terms row = terms[i];
    const uint32_t* const end = blocks + starts[rows[i] + 1];
#pragma GCC unroll 4
    for (const uint32_t* block = blocks + starts[rows[i]]; block != end; ++block)
      visit(*block, row);
  }
}

void BlockSums::clear(const SparseRows& part) {
  if (std::exchange(part_, &part) != &part || holds_all_) {
    blocks_.reserve(part.n_blocks() + 1);
    std::memset(blocks_.data(), 0, (part.n_blocks() + 1) * sizeof(Terms));
  } else {
    for (size_t level : live_) std::fill_n(&blocks_[level * kLanes], kLanes, Terms{});
  }
  live_.clear();
}

void BlockSums::set(const SparseRows& part, std::span<const Row> rows, const Terms* terms) {
  clear(part);
  holds_all_ = true;
  for_each_entry(rows, terms,
                 [blocks = blocks_.data()](uint32_t block, Terms row) { blocks[block] += row; });
  live_.resize(part.panel_of.size());
  std::iota(live_.begin(), live_.end(), 0);
}

// An entry of a panel that cannot fill a leaf adds zero to a spare block, which avoids a branch.
void BlockSums::set_few(const SparseRows& part, std::span<const Row> rows, const Terms* terms,
                        int64_t min_rows) {
  clear(part);
  holds_all_ = false;
  counts_.resize(part.features.size());
  fills_leaf_.assign(part.n_panels(), min_rows == 1);
  level_bits_.resize(part.panel_of.size() / 64 + 1);
  const uint32_t* const panel_of = part.panel_of.data();
  uint32_t* const counts = counts_.data();
  uint8_t* const fills_leaf = fills_leaf_.data();
  uint64_t* const level_bits = level_bits_.data();
  if (min_rows > 1) {
    for_each_entry(rows, terms, [=](uint32_t block, Terms) {
      const uint32_t panel = panel_of[block / kLanes];
      if (++counts[panel * kLanes + block % kLanes] == min_rows) fills_leaf[panel] = true;
    });
  }
  const auto spare = static_cast<uint32_t>(part.n_blocks());
  for_each_entry(rows, terms, [=, blocks = blocks_.data()](uint32_t block, Terms row) {
    const uint32_t level = block / kLanes, panel = panel_of[level],
                   mask = -uint32_t{fills_leaf[panel]};
    counts[panel * kLanes + block % kLanes] = 0;
    blocks[(block & mask) | (spare & ~mask)] += row & int32_t(mask);
    level_bits[level / 64] |= uint64_t{mask & 1} << level % 64;
  });
  for (uint32_t word = 0; word < level_bits_.size(); ++word) {
    for (uint64_t bits = std::exchange(level_bits[word], 0); bits != 0; bits &= bits - 1)
      live_.push_back(word * 64 + std::countr_zero(bits));
  }
}

void BlockSums::subtract(std::span<const Row> rows, const Terms* terms) {
  for_each_entry(rows, terms,
                 [blocks = blocks_.data()](uint32_t block, Terms row) { blocks[block] -= row; });
}

void BlockSums::subtract(const BlockSums& others) {
  vectorised([to = reinterpret_cast<Int32x8*>(blocks_.data()),
              from = reinterpret_cast<const Int32x8*>(others.blocks_.data()),
              n = part_->n_blocks() / 2] {
    for (size_t i = 0; i < n; ++i) to[i] -= from[i];
  });
}

size_t BlockSums::list_candidates(const BoundedNode& node, const TermScale& scale,
                                  double least_score, Candidate* candidates) {
  const CutRules& cut = node.rules;
  const double weight_share = double(int64_t{1} << scale.weight_shift_) / node.weight;
  const double weight_error = scale.weight_shift_ > 0 ? weight_share : 0;
  const double drift = (node.mean - scale.mean_) * node.weight * scale.excess_scale_;
  const double penalty = cut.l2 / node.weight, least_row = node.least_row_weight / node.weight;
  const double penalty_excess = node.mean * cut.l2 * scale.excess_scale_;
  const double largest_excess = (1 << kSumBits) + double(node.n_rows) + std::abs(penalty_excess) +
                                std::abs(drift) * double(node.row_weights) / node.weight;
  const BoundRules rules{
      .weight_share = float(weight_share),
      .weight_error = float(weight_error),
      .drift = float(drift),
      .penalty_excess = float(penalty_excess),
      .row_error = float(1 + std::abs(drift) * weight_error),
      .error = float(1e-6 * largest_excess),
      .penalty = float(penalty),
      .least_row = float(least_row),
      .least_side = float(penalty + std::max(double(cut.min_weight) / node.weight,
                                             double(cut.min_rows) * least_row)),
      .all_but_penalty = float(1 - penalty - 1e-6),
      .min_rows = int32_t(cut.min_rows),
      .most_rows = int32_t(node.n_rows - cut.min_rows)};
  const double to_score = (1 + 1e-5) / (scale.excess_scale_ * scale.excess_scale_);
  const float least = std::max(float(least_score / to_score), std::numeric_limits<float>::min());

  return vectorised([&, rules, least, to_score] {
    Candidate* end = candidates;
    uint32_t *const first = live_.data(), *const last = first + live_.size(), *kept = first;
    for (uint32_t* next = first; next != last;) {
      const uint32_t panel = part_->panel_of[*next], end_level = part_->first_level[panel + 1];
      size_t n_levels = std::min<size_t>(end_level - *next, last - next);
      if (!holds_all_)
        n_levels = std::find_if(next, next + n_levels,
                                [=](uint32_t level) { return level >= end_level; }) -
                   next;
      const std::span<const uint32_t> levels(next, n_levels);
      next += n_levels;
      Float32x8 bounds;
      Int32x8 counts;
      bound_panel(blocks_.data(), part_->one_bin.data(), levels, rules, bounds, counts);
      const Int32x8 fills = counts >= rules.min_rows;
      if (!any_lane(fills)) continue;
      kept = kept == levels.data() ? next : std::copy(levels.begin(), levels.end(), kept);
      const uint8_t unordered = part_->unordered[panel];
      if (unordered != 0) {
        const Int32x8 is_open = fills & ((Int32x8{1, 2, 4, 8, 16, 32, 64, 128} & unordered) > 0);
        bounds = is_open ? Float32x8{} + float(kInfinity) : bounds;
      }
      if (!any_lane(bounds >= least)) continue;
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        *end = {bounds[lane] * to_score, panel * kLanes + lane};
        end += bounds[lane] >= least;
      }
    }
    live_.resize(kept - first);
    return size_t(end - candidates);
  });
}

}  // namespace woodlot
