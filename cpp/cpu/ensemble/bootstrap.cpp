#include "cpu/ensemble/bootstrap.hpp"

#include <stdexcept>

namespace woodlot {

Bootstrap::Bootstrap(const Dataset& data, BootstrapSettings settings, Key seed)
    : data_(data),
      settings_(settings),
      seed_(seed),
      sampler_(data.n_rows(), data.communicator),
      weights_(data) {
  if (settings.draws == Draws::distinct) return;
  if (settings.n_draws > 0 && settings.groups != nullptr) {
    // Every worker counts the draws of all groups, as if it were alone.
    Communicator alone;
    alone.total_rows = settings.n_groups;
    sampler_ = BootstrapSampler(settings.n_groups, alone);
    draw_weights_ = data.weights;
  } else if (data.weights != nullptr || settings.included != nullptr) {
    fix_weights();
    if (settings.n_draws == 0) return;
    if (data.weights != nullptr && settings.draws == Draws::bootstrap) cap_heavy_rows();
    sampler_.weigh(fixed_weights_.data(), data.communicator, data.n_threads);
  }
}

void Bootstrap::fix_weights() {
  fixed_weights_.reserve(data_.n_rows());
  const auto fix = [this](size_t row) {
    return fixed_weights_[row] = includes(row) ? weights_.fixed(row) : 0;
  };
  total_weight_ = total_over(data_, fix);
  if (total_weight_ == 0) throw std::invalid_argument("The bootstrap includes no row.");
}

// Returns the weight that is kWeightCap times the mean of the weights once they are capped at it.
// Each step solves that for the rows above the last cap, which only lowers it.
int64_t Bootstrap::find_cap() const {
  constexpr int kMostSteps = 8;
  const auto sum = [this, fixed = fixed_weights_.data()](auto term) {
    return double(total_over(data_, [=](size_t row) { return term(fixed[row]); }));
  };
  const double n_rows = sum([](int64_t weight) { return weight > 0; });
  auto cap = static_cast<int64_t>(std::ceil(kWeightCap * double(total_weight_) / n_rows));
  double n_heavy = 0;
  for (int step = 0; step < kMostSteps; ++step) {
    const double n_above = sum([cap](int64_t weight) { return weight > cap; });
    if (std::exchange(n_heavy, n_above) == n_above || n_rows <= kWeightCap * n_heavy) break;
    const double light = sum([cap](int64_t weight) { return weight > cap ? 0 : weight; });
    cap = static_cast<int64_t>(std::ceil(kWeightCap * light / (n_rows - kWeightCap * n_heavy)));
  }
  return cap;
}

// A capped row makes up for being drawn less by weighing more at each draw. All draws are then
// scaled, so that one is expected to weigh 1.
void Bootstrap::cap_heavy_rows() {
  const int64_t cap = find_cap();
  const double cap_weight = double(cap) * weights_.unit();
  const auto capped = [cap, fixed = fixed_weights_.data()](size_t row) {
    return fixed[row] = std::min(fixed[row], cap);
  };
  const int64_t total = total_over(data_, capped);
  if (total == total_weight_) return;
  const double share = double(total) / double(total_weight_);
  capped_draw_weights_.reserve(data_.n_rows());
  double* const each = capped_draw_weights_.data();
  for_each_row(data_, [=, weights = data_.weights](size_t row) {
    each[row] = std::max(1.0, weights[row] / cap_weight) * share;
  });
  draw_weights_ = each;
  total_weight_ = total;
}

void Bootstrap::count(int64_t tree, int n_threads, uint32_t* counts) const {
  if (settings_.n_draws == 0) {
    for_each_row(data_.n_rows(), n_threads, [=, this](size_t row) { counts[row] = includes(row); });
  } else if (settings_.groups != nullptr) {
    const Buffer<uint32_t> by_group(settings_.n_groups);
    count_units(tree, n_threads, {by_group.data(), size_t(settings_.n_groups)});
    for_each_row(data_.n_rows(), n_threads, [&, counts](size_t row) {
      counts[row] = includes(row) ? by_group[settings_.groups[row]] : 0;
    });
  } else {
    count_units(tree, n_threads, {counts, data_.n_rows()});
  }
}

// A unit is what is drawn: a group if there are any, and otherwise one of this worker's rows.
void Bootstrap::count_units(int64_t tree, int n_threads, std::span<uint32_t> counts) const {
  if (settings_.draws == Draws::distinct) return count_distinct(tree, counts);
  const Key key = child_key(child_key(seed_, tree), Stream::rows);
  sampler_.count(key, settings_.n_draws, n_threads, counts.data());
}

void Bootstrap::count_distinct(int64_t tree, std::span<uint32_t> counts) const {
  const bool by_group = settings_.groups != nullptr, by_half = settings_.trees_per_half > 0;
  const auto n_units = uint32_t(by_group ? settings_.n_groups : data_.communicator.total_rows);
  const auto first = uint32_t(by_group ? 0 : data_.communicator.first_row);
  const uint32_t n_offered = by_half ? (n_units + 1) / 2 : n_units;
  const int64_t run = by_half ? tree / settings_.trees_per_half : 0;
  const Permutation halves(child_key(child_key(seed_, run), Stream::half), n_units);
  const Permutation order(child_key(child_key(seed_, tree), Stream::rows), n_offered);
  const bool takes_all = settings_.n_draws >= n_offered;
  std::ranges::fill(counts, 0);
  for (uint32_t draw = 0; draw < std::min<int64_t>(settings_.n_draws, n_offered); ++draw) {
    const uint32_t place = takes_all ? draw : order.at(draw);
    const uint32_t unit = (by_half ? halves.at(place) : place) - first;
    if (unit < counts.size()) counts[unit] = 1;
  }
}

Bag Bootstrap::draw(int64_t tree, int n_threads, BagStorage& storage) const {
  if (settings_.n_draws == 0 && settings_.included == nullptr) {
    return {.weights = fixed_weights_.data(), .total = total_weight_};
  }
  storage.counts.reserve(data_.n_rows());
  uint32_t* const counts = storage.counts.data();
  count(tree, n_threads, counts);
  if (settings_.n_draws == 0)
    return {counts, fixed_weights_.data(), total_weight_, weights_.unit()};
  if (settings_.draws == Draws::distinct)
    return {.counts = counts, .total = data_.communicator.total_rows};
  if (settings_.groups || draw_weights_) return weigh_draws(n_threads, storage);
  return {.counts = counts, .total = settings_.n_draws};
}

// The largest weight and the total vary from tree to tree, so each has its own scale. It keeps
// every row under 2^term_bits, and so the total under 2^62, however often a row is drawn.
Bag Bootstrap::weigh_draws(int n_threads, BagStorage& storage) const {
  const Communicator& communicator = data_.communicator;
  const uint32_t* const counts = storage.counts.data();
  const auto weight = [counts, each = draw_weights_](size_t row) {
    return small_to_double(counts[row]) * (each ? each[row] : 1.0);
  };
  const double largest = communicator.max(max_over(data_.n_rows(), n_threads, weight));
  const double scale = scale_for(largest, term_bits(communicator.total_rows));
  storage.weights.reserve(data_.n_rows());
  int64_t* const fixed = storage.weights.data();
  const int64_t total = communicator.sum(sum_over(data_.n_rows(), n_threads, [=](size_t row) {
    return fixed[row] = std::max<int64_t>(counts[row] > 0, nearest(weight(row) * scale));
  }));
  if (total == 0) throw std::invalid_argument("A tree drew only groups that have no rows.");
  return {counts, fixed, total, 1 / scale};
}

void Bootstrap::mark_out_of_bag(int64_t first, size_t n, uint8_t* bits) const {
  const size_t n_rows = data_.n_rows(), n_bytes = (n_rows + 7) / 8;
  std::vector<Buffer<uint32_t>> storage(data_.n_threads);
  parallel_for(n, data_.n_threads, [&](size_t i, int slot) {
    checkpoint();
    storage[slot].reserve(n_rows);
    uint32_t* const counts = storage[slot].data();
    count(first + int64_t(i), 1, counts);
    uint8_t* const tree_bits = bits + i * n_bytes;
    std::fill_n(tree_bits, n_bytes, 0);
    for (size_t row = 0; row < n_rows; ++row) tree_bits[row / 8] |= (counts[row] == 0) << row % 8;
  });
}

}  // namespace woodlot
