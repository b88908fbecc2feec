#include "cpu/data/distinct_values.hpp"

#include <atomic>
#include <mutex>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

class ValueSet {
 public:
  size_t size() const { return size_; }

  void insert(double value) {
    // Adding zero makes -0 and 0 one value.
    const auto bits = std::bit_cast<uint64_t>(value + 0.0);
    size_t slot = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL >> shift_;
    if (slots_[slot] == bits || value != value) return;
    for (; slots_[slot] != kEmpty; slot = (slot + 1) & (slots_.size() - 1)) {
      if (slots_[slot] == bits) return;
    }
    slots_[slot] = bits;
    if (++size_ * 8 > slots_.size()) widen();
  }

  std::vector<double> values() const {
    std::vector<double> values;
    values.reserve(size_);
    for (uint64_t bits : slots_) {
      if (bits != kEmpty) values.push_back(std::bit_cast<double>(bits));
    }
    return values;
  }

 private:
  static constexpr uint64_t kEmpty = ~uint64_t{0};  // a NaN

  void widen() {
    const std::vector<double> held = values();
    slots_.assign(slots_.size() * 4, kEmpty);
    shift_ -= 2;
    size_ = 0;
    for (double value : held) insert(value);
  }

  std::vector<uint64_t> slots_ = std::vector<uint64_t>(32, kEmpty);
  int shift_ = 64 - 5;
  size_t size_ = 0;
};

std::vector<DistinctValues> distinct_stored(const Source& source, std::span<const Feature> features,
                                            size_t limit, int n_threads) {
  std::vector<DistinctValues> found(features.size());
  source.for_each_stored(features, n_threads, [&](size_t i, auto&, std::vector<double>& values) {
    if (values.size() < source.n_rows) values.push_back(0.0);
    ValueSet set;
    for (size_t at = 0; at < values.size() && set.size() <= limit; ++at) set.insert(values[at]);
    if (set.size() <= limit) std::ranges::sort(found[i].emplace(set.values()));
  });
  return found;
}

}  // namespace

std::vector<DistinctValues> distinct_values(const Source& source, std::span<const Feature> features,
                                            size_t limit, int n_threads) {
  if (source.entry_start != nullptr || source.is_mostly_zero)
    return distinct_stored(source, features, limit, n_threads);
  // A task reads neighbouring features together, as a row-major table keeps them together.
  constexpr size_t kGroup = 16, kStretch = 1 << 16, kBlock = 256;
  const size_t n_groups = (features.size() + kGroup - 1) / kGroup;
  const size_t n_stretches = (source.n_rows + kStretch - 1) / kStretch;
  std::vector<DistinctValues> found(features.size(), std::vector<double>());
  std::vector<std::atomic<bool>> too_many(features.size());
  std::mutex mutex;
  n_threads = threads_for(double(source.n_rows) * double(features.size()) / 10, n_threads);

  parallel_for(n_groups * n_stretches, n_threads, [&](size_t task, int) {
    checkpoint();
    const size_t first = task % n_groups * kGroup,
                 count = std::min(kGroup, features.size() - first);
    const size_t start = task / n_groups * kStretch,
                 end = std::min(source.n_rows, start + kStretch);
    std::vector<ValueSet> sets(count);
    double values[kBlock];
    for (size_t begin = start; begin < end; begin += kBlock) {
      const size_t n = std::min(kBlock, end - begin);
      for (size_t i = 0; i < count; ++i) {
        if (too_many[first + i].load(std::memory_order_relaxed)) continue;
        source.read(features[first + i], begin, n, values);
        for (size_t row = 0; row < n; ++row) sets[i].insert(values[row]);
        if (sets[i].size() > limit) too_many[first + i] = true;
      }
    }
    for (size_t i = 0; i < count; ++i) {
      if (too_many[first + i]) continue;
      std::vector<double> seen = sets[i].values(), merged;
      std::ranges::sort(seen);
      std::lock_guard lock(mutex);
      std::ranges::set_union(seen, *found[first + i], std::back_inserter(merged));
      if (merged.size() > limit) too_many[first + i] = true;
      found[first + i] = std::move(merged);
    }
  });
  for (size_t i = 0; i < features.size(); ++i) {
    if (too_many[i]) found[i].reset();
  }
  return found;
}

}  // namespace woodlot
