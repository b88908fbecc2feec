#include "cpu/split/lane_search.hpp"

#include "cpu/runtime/simd.hpp"
#include "cpu/split/vectors.hpp"

namespace woodlot {
namespace {

// A row's term is its value, weight and count in one integer, from the highest bits down.
struct Packing {
  int bits, value_bits, weight_bits, count_bits;

  bool holds(int64_t n_rows, int64_t weight) const {
    return n_rows >> count_bits == 0 && weight >> weight_bits == 0;
  }
};
constexpr Packing kNarrow{32, 17, 8, 7}, kWide{64, 32, 15, 16};

// A bin's cells lie in the order from which their halves are quickest to take apart.
constexpr int kPlaces[] = {0, 1, 4, 5, 2, 3, 6, 7};

// Four 64-bit cells, as halves to be shuffled.
typedef float CellHalves __attribute__((vector_size(32), may_alias));

// Returns a bit for each lane of the mask that is set.
unsigned bits_of(const Int32x8& mask) {
  Int32x8 bits = mask & Int32x8{1, 2, 4, 8, 16, 32, 64, 128};
  bits |= __builtin_shufflevector(bits, bits, 4, 5, 6, 7, 0, 1, 2, 3);
  bits |= __builtin_shufflevector(bits, bits, 2, 3, 0, 1, 6, 7, 4, 5);
  return bits[0] | bits[1];
}

int32_t highest_of(const Int32x8& lanes) {
  Int32x8 other = __builtin_shufflevector(lanes, lanes, 4, 5, 6, 7, 0, 1, 2, 3);
  Int32x8 highest = lanes > other ? lanes : other;
  other = __builtin_shufflevector(highest, highest, 2, 3, 0, 1, 6, 7, 4, 5);
  highest = highest > other ? highest : other;
  return std::max(highest[0], highest[1]);
}

// Calls visit<kLanes>() with the number of lanes, so that loops over them are unrolled.
template <int kLanes = FeatureLanes::kMost, class Visitor>
void with_lane_count(int n_lanes, Visitor visit) {
  if constexpr (kLanes > 1) {
    if (n_lanes < kLanes) return with_lane_count<kLanes - 1>(n_lanes, visit);
  }
  visit.template operator()<kLanes>();
}

}  // namespace

// With the values taken from their mean, a cut's gain goes by S² / ab, where S is the sum on the
// left and a and b are the sides' weights. An estimate is the bits of that as a float. It is
// negative for a cut that the rules forbid.
struct LaneSearch::Estimates {
  struct Sums {
    Int32x8 value, weight, count;
  };

  int32_t n_rows, total_weight, min_rows, min_weight;
  Sums missing = {};
  unsigned with_missing = 0;  // a bit for each lane
  Int32x8 best = ~Int32x8{}, second = ~Int32x8{}, best_bin = {};

  void set_missing(const Sums& sums) {
    missing = sums;
    with_missing = bits_of(sums.count != 0);
  }

  void estimate(const Sums& left, Int32x8& result) const {
    const Floatx8 sum = __builtin_convertvector(left.value, Floatx8);
    const Floatx8 a = __builtin_convertvector(left.weight, Floatx8);
    const Floatx8 both = a * (float(total_weight) - a);
    result = (Int32x8)(sum * sum / both) | (both == 0);
    if (min_rows == 1 && min_weight == 1) return;
    const Int32x8 spare = (left.count - min_rows) | (n_rows - min_rows - left.count) |
                          (left.weight - min_weight) | (total_weight - min_weight - left.weight);
    result |= spare >> 31;
  }

  // Notes the cut after `bin`, unless it is to be skipped. `left` includes the missing values.
  void note(const Sums& left, const Int32x8& bin, const Int32x8& skipped) {
    Int32x8 gain;
    estimate(left, gain);
    if (with_missing != 0) {
      Int32x8 other;
      estimate(
          {left.value - missing.value, left.weight - missing.weight, left.count - missing.count},
          other);
      gain = gain > other ? gain : other;
    }
    gain |= skipped;
    const Int32x8 lower = gain < best ? gain : best;
    second = second > lower ? second : lower;
    best_bin = gain > best ? bin : best_bin;
    best = gain > best ? gain : best;
  }
};

void LaneSearch::make_room(size_t n_rows) {
  constexpr size_t kLanes = FeatureLanes::kMost;
  centred_.resize(n_rows);
  terms_.resize(n_rows);
  bins_.reserve(n_rows * kLanes);
  std::fill_n(bins_.data(), n_rows * kLanes, 1);
  cells_.reserve(FeatureLanes::kMostBins * kLanes);
  std::fill_n(cells_.data(), FeatureLanes::kMostBins * kLanes, 0);
}

bool LaneSearch::start_node(SplitSearch& search, std::span<const Row> rows, const int64_t* pairs) {
  if (!search.has_one_value()) return false;
  search_ = &search;
  rows_ = rows;
  pairs_ = pairs;
  weight_ = search.layout().weight(search.totals()[1]);
  term_bits_ = 0;
  const bool has_small_weights =
      search.rules().l2 == 0 && weight_ >= 2 && kWide.holds(rows.size(), weight_);
  if (!has_small_weights && !search.draws_thresholds()) return false;
  if (terms_.size() < rows.size()) make_room(std::bit_ceil(rows.size() + 3));
  return true;
}

unsigned LaneSearch::consider(const FeatureLanes& features, Split& best) {
  if (features.size == 1) return 1;
  if (search_->draws_thresholds())
    return vectorised([&] { return consider_random_cuts(features, best); });
  return vectorised([&] { return consider_best_cuts(features, best); });
}

// Takes the mean from each value, and scales what is left to the range of the sums. The values
// then add up to nothing, so no sum of some of them is over half of `spread`. The share of the
// total in `spread` keeps all rounding of doubles, here and in an exact score, under 0.2 of a unit.
void LaneSearch::round_values(int bits) {
  if (std::exchange(term_bits_, bits) == bits) return;
  highest_estimate_ = 0;
  const Packing packing = bits == kNarrow.bits ? kNarrow : kWide;
  const auto n = static_cast<int64_t>(rows_.size());
  const int count_bits = search_->layout().count_bits;
  const double total = double(search_->totals()[0]), mean = total / double(weight_);
  const Int64x4* const pairs = reinterpret_cast<const Int64x4*>(pairs_);
  Doublex4* const centred = reinterpret_cast<Doublex4*>(centred_.data());
  Int64x4* const terms = reinterpret_cast<Int64x4*>(terms_.data());
  const auto integer_shift = std::bit_cast<uint64_t>(kIntegerShift);
  Doublex4 spreads = {};
  for (int64_t i = 0; 4 * i < n; ++i) {
    const Int64x4 low = pairs[2 * i], high = pairs[2 * i + 1];
    const Int64x4 is_row = Int64x4{0, 1, 2, 3} < n - 4 * i;
    const auto weights = (Uint64x4)__builtin_shufflevector(low, high, 1, 3, 5, 7) >> count_bits;
    Doublex4 values;
    to_doubles(__builtin_shufflevector(low, high, 0, 2, 4, 6), values);
    values -= ((Doublex4)(weights + integer_shift) - kIntegerShift) * mean;
    centred[i] = values;
    terms[i] = (Int64x4)(weights << packing.count_bits | 1);
    spreads += (Doublex4)((Int64x4)values & is_row & INT64_MAX);
  }
  const double spread =
      (spreads[0] + spreads[1]) + (spreads[2] + spreads[3]) + (1.0 + std::abs(total) * 0x1p-14);
  const double scale = 0.9 * double(int64_t{1} << packing.value_bits) / spread;
  for (int64_t i = 0; 4 * i < n; ++i) {
    const auto rounded = (Uint64x4)(centred[i] * scale + kIntegerShift);
    terms[i] |= (Int64x4)(rounded << (packing.bits - packing.value_bits));
  }
}

void LaneSearch::read_bins(const FeatureLanes& features) {
  with_lane_count(features.size, [&, rows = rows_]<int kLanes>() {
    int32_t* __restrict bins = bins_.data();
    for (Row row : rows) {
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) bins[lane] = features.lanes[lane].bin(row);
      bins += FeatureLanes::kMost;
    }
  });
}

// Tries a cut after each row's bin, two rows at a time. That costs less than ordering a few bins.
void LaneSearch::estimate_by_rows(Estimates& estimates) {
  round_values(kNarrow.bits);
  const size_t n = rows_.size();
  const Int32x8* const bins = reinterpret_cast<const Int32x8*>(bins_.data());
  const auto term = [terms = terms_.data()](size_t i) { return static_cast<int32_t>(terms[i]); };
  const auto unpacked = [](const Int32x8& sum) {
    return Estimates::Sums{sum >> (kNarrow.bits - kNarrow.value_bits),
                           sum >> kNarrow.count_bits & ((1 << kNarrow.weight_bits) - 1),
                           sum & ((1 << kNarrow.count_bits) - 1)};
  };
  Int32x8 all = {}, missing = {};
  for (size_t i = 0; i < n; ++i) {
    all += term(i);
    missing += (bins[i] == 0) & term(i);
  }
  estimates.set_missing(unpacked(missing));
  for (size_t row = 0; row < n; row += 2) {
    const Int32x8 cut = bins[row], next_cut = bins[std::min(row + 1, n - 1)];
    Int32x8 left = all, next_left = all;
    for (size_t i = 0; i < n; ++i) {
      left -= (bins[i] > cut) & term(i);
      next_left -= (bins[i] > next_cut) & term(i);
    }
    estimates.note(unpacked(left), cut, cut == estimates.best_bin);
    estimates.note(unpacked(next_left), next_cut, next_cut == estimates.best_bin);
  }
}

void LaneSearch::estimate_by_bins(const FeatureLanes& features, Estimates& estimates) {
  round_values(kWide.bits);
  int64_t* const cells = cells_.data();
  const int n_bins = features.n_bins;
  with_lane_count(features.size, [&]<int kLanes>() {
    const int32_t* bins = bins_.data();
    for (int64_t term : std::span(terms_).first(rows_.size())) {
      // A row's cells are all located first, so that no load waits to learn where a store goes.
      int64_t* of_bin[kLanes];
      for (int lane = 0; lane < kLanes; ++lane)
        of_bin[lane] = cells + size_t(bins[lane]) * FeatureLanes::kMost;
      for (int lane = 0; lane < kLanes; ++lane) of_bin[lane][kPlaces[lane]] += term;
      bins += FeatureLanes::kMost;
    }
  });
  Int32x8 values = {}, tallies = {}, is_empty, in_each_lane = {};
  const auto add_and_clear = [&](int bin) {
    CellHalves* const cell = reinterpret_cast<CellHalves*>(cells + bin * FeatureLanes::kMost);
    const auto tally =
        (Int32x8)__builtin_shufflevector(cell[0], cell[1], 0, 2, 8, 10, 4, 6, 12, 14);
    values += (Int32x8)__builtin_shufflevector(cell[0], cell[1], 1, 3, 9, 11, 5, 7, 13, 15);
    tallies += tally;
    is_empty = tally == 0;
    cell[0] = cell[1] = CellHalves{};
    return Estimates::Sums{values, tallies >> kWide.count_bits, tallies & 0xFFFF};
  };
  estimates.set_missing(add_and_clear(0));
  for (int bin = 1; bin < n_bins; ++bin) {
    const Estimates::Sums left = add_and_clear(bin);
    estimates.note(left, in_each_lane += 1, is_empty);
  }
}

unsigned LaneSearch::consider_best_cuts(const FeatureLanes& features, Split& best) {
  const auto n = static_cast<int32_t>(rows_.size()), weight = static_cast<int32_t>(weight_);
  const CutRules& rules = search_->rules();
  if (rules.min_rows > n / 2 || rules.min_weight > weight / 2) return 0;
  Estimates estimates{n, weight, int32_t(rules.min_rows), int32_t(rules.min_weight)};
  // These costs are in cycles. A few features with many bins are cheaper one at a time.
  const int by_rows = kNarrow.holds(n, weight) ? n * (n + 8) : INT32_MAX;
  const int by_bins = 8 * features.n_bins, one_at_a_time = features.size * (100 + 25 * n);
  if (one_at_a_time < std::min(by_rows, by_bins)) return (1U << features.size) - 1;
  read_bins(features);
  if (by_rows < by_bins) {
    estimate_by_rows(estimates);
  } else {
    estimate_by_bins(features, estimates);
  }
  alignas(32) const Int32x8 gains =
      estimates.best | (Int32x8{0, 1, 2, 3, 4, 5, 6, 7} >= features.size);
  const int32_t highest = highest_of(gains);
  if (highest < 0) return 0;
  highest_estimate_ = std::max(highest_estimate_, std::bit_cast<float>(highest));

  // A sum is wrong by under (n + 1) / 2, and ab is at least the weight less one. So the roots of
  // two estimates are together wrong by under `error`, apart from the rounding of floats.
  const float error = float(n + 1) / std::sqrt(float(weight - 1));
  const float root = std::max(0.0f, std::sqrt(highest_estimate_) * (1 - 0x1p-18f) - error);
  const auto least = std::bit_cast<int32_t>(root * root);
  const unsigned likely = bits_of(gains >= least);
  const unsigned unclear = likely & (bits_of(estimates.second >= least) | estimates.with_missing);
  for (unsigned clear = likely & ~unclear; clear != 0; clear &= clear - 1) {
    const int lane = std::countr_zero(clear);
    consider_cut(features, lane, estimates.best_bin[lane], best);
  }
  return unclear;
}

// Works out the exact score of the cut after an occupied bin, in a lane without missing values.
void LaneSearch::consider_cut(const FeatureLanes& features, int lane, int last_left, Split& best) {
  const Int64x2* const pairs = reinterpret_cast<const Int64x2*>(pairs_);
  const int32_t* const bins = bins_.data() + lane;
  Int64x2 left = {};
  uint32_t gap = UINT32_MAX;  // to the next occupied bin; the bins on the left wrap round
  for (size_t i = 0; i < rows_.size(); ++i) {
    const int32_t beyond = bins[i * FeatureLanes::kMost] - (last_left + 1);
    gap = std::min(gap, static_cast<uint32_t>(beyond));
    left += pairs[i] & (int64_t{beyond} >> 63);
  }
  const Cut cut{features.lanes[lane].feature, uint16_t(last_left), uint16_t(last_left + 1 + gap)};
  search_->offer_sums(cut, features.lanes[lane].rank, left[0], left[1], best);
}

// With one cut in each lane, the exact sums cost little.
unsigned LaneSearch::consider_random_cuts(const FeatureLanes& features, Split& best) {
  read_bins(features);
  const size_t n = rows_.size();
  const Int32x8* const bins = reinterpret_cast<const Int32x8*>(bins_.data());
  Int32x8 lowest = bins[0], highest = bins[0];
  for (size_t i = 1; i < n; ++i) {
    const Int32x8 bin = bins[i];
    lowest = bin < lowest ? bin : lowest;
    highest = bin > highest ? bin : highest;
  }
  int32_t last_left[FeatureLanes::kMost] = {};
  for (int lane = 0; lane < features.size; ++lane) {
    last_left[lane] =
        search_->draw_last_left(features.lanes[lane].feature, lowest[lane], highest[lane], false);
  }
  const Int32x8 cuts = {last_left[0], last_left[1], last_left[2], last_left[3],
                        last_left[4], last_left[5], last_left[6], last_left[7]};

  // The lanes are widened within each half of a vector, which is quickest.
  Int64x4 values[2] = {}, weights[2] = {};
  for (size_t i = 0; i < n; ++i) {
    const Int32x8 if_right = bins[i] > cuts;
    const auto low = (Int64x4)__builtin_shufflevector(if_right, if_right, 0, 0, 1, 1, 4, 4, 5, 5);
    const auto high = (Int64x4)__builtin_shufflevector(if_right, if_right, 2, 2, 3, 3, 6, 6, 7, 7);
    values[0] += ~low & pairs_[2 * i], weights[0] += ~low & pairs_[2 * i + 1];
    values[1] += ~high & pairs_[2 * i], weights[1] += ~high & pairs_[2 * i + 1];
  }
  int64_t left_values[FeatureLanes::kMost], left_weights[FeatureLanes::kMost];
  const auto store = [](const Int64x4* sums, int64_t* in_order) {
    Int64x4* const halves = reinterpret_cast<Int64x4*>(in_order);
    halves[0] = __builtin_shufflevector(sums[0], sums[1], 0, 1, 4, 5);
    halves[1] = __builtin_shufflevector(sums[0], sums[1], 2, 3, 6, 7);
  };
  store(values, left_values);
  store(weights, left_weights);

  const unsigned present = (1U << features.size) - 1, with_missing = bits_of(lowest == 0) & present;
  const int64_t dropped = with_missing | ~present;
  const RunningSums value{left_values, 0, search_->totals()[0]};
  const RunningSums weight{left_weights, 0, search_->totals()[1]};
  const CutRules rules = search_->rules();
  int64_t score = kNoScore;
#pragma GCC unroll 4
  for (int64_t lane = 0; lane < FeatureLanes::kMost; ++lane) {
    const int64_t if_dropped = -int64_t(uint64_t(dropped) >> lane & 1);
    score = std::max(score, score_of_one_value(lane, lane, value, weight, rules, 0.0) | if_dropped);
  }
  if (score >= 0) {
    const int lane = cut_of(score);
    const FeatureLanes::Lane& winner = features.lanes[lane];
    search_->offer({winner.feature, uint16_t(last_left[lane]), uint16_t(last_left[lane] + 1)},
                   winner.rank, score, left_values[lane], left_weights[lane], best);
  }
  return with_missing;
}

}  // namespace woodlot
