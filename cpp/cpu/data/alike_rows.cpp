#include "cpu/data/alike_rows.hpp"

#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr size_t kAlikeBlock = 512;

// Enters the points from `begin` on, up to a block of them, into a probe's ascending list of its
// least squared distances.
void visit_block(std::span<const float> points, size_t n_points, size_t probe, size_t begin,
                 std::span<double> least) {
  const size_t n = std::min(kAlikeBlock, n_points - begin);
  float squares[kAlikeBlock] = {};
  for (size_t start = 0; start < points.size(); start += n_points) {
    const float *const others = &points[start + begin], centre = points[start + probe];
    for (size_t i = 0; i < n; ++i) squares[i] += (others[i] - centre) * (others[i] - centre);
  }
  int n_near = 0;
  for (size_t i = 0; i < n; ++i) n_near += squares[i] < float(least.back());
  for (size_t i = 0; n_near > 0 && i < n; ++i) {
    if (squares[i] >= least.back()) continue;
    const auto place = std::ranges::upper_bound(least, squares[i]);
    std::shift_right(place, least.end(), 1);
    *place = squares[i];
  }
}

}  // namespace

std::vector<int64_t> first_rows(std::span<const uint64_t> keys) {
  const int bits = bits_for(2 * std::ssize(keys) + 1);
  std::vector<int32_t> slots(size_t{1} << bits, -1);
  std::vector<int64_t> firsts(keys.size());
  for (size_t row = 0; row < keys.size(); ++row) {
    size_t slot = keys[row] * 0x9E3779B97F4A7C15ULL >> (64 - bits);
    while (slots[slot] >= 0 && keys[slots[slot]] != keys[row])
      slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] < 0) slots[slot] = static_cast<int32_t>(row);
    firsts[row] = slots[slot];
  }
  return firsts;
}

std::vector<double> nearest_distances(std::span<const float> points, size_t n_points,
                                      size_t n_probes, size_t n_nearest, double farthest,
                                      int n_threads) {
  std::vector<double> least(n_probes * n_nearest, farthest * farthest);
  // Several probes share each reading of a block.
  parallel_blocks(n_probes, 10, n_threads, [&](size_t first, size_t end, int) {
    vectorised([&] {
      for (size_t begin = 0; begin < n_points; begin += kAlikeBlock) {
        for (size_t probe = first; probe < end; ++probe) {
          visit_block(points, n_points, probe, begin, {&least[probe * n_nearest], n_nearest});
        }
      }
    });
  });
  for (double& square : least) square = std::sqrt(square);
  return least;
}

}  // namespace woodlot
