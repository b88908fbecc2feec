#include "cpu/runtime/exact_sums.hpp"

#include "common/exact_sum.hpp"
#include "cpu/runtime/row_loops.hpp"

namespace woodlot {
namespace {

// Calls add(row, totals) for each row, on totals that start at zero. Returns those of all workers.
template <class Add>
std::vector<int64_t> add_up(size_t n_rows, size_t n_totals, const Communicator& communicator,
                            int n_threads, Add add) {
  n_threads = threads_for(double(n_rows) - 2.0 * double(n_totals), n_threads);
  // The spare room keeps the threads' totals in different cache lines.
  std::vector<std::vector<int64_t>> totals(n_threads, std::vector<int64_t>(n_totals + 16));
  parallel_blocks(n_rows, kRowBlock, n_threads, [&](size_t begin, size_t end, int slot) {
    for (size_t row = begin; row < end; ++row) add(row, totals[slot].data());
  });
  std::vector<int64_t> all = std::move(totals[0]);
  for (int slot = 1; slot < n_threads; ++slot) {
    std::ranges::transform(all, totals[slot], all.begin(), std::plus());
  }
  all.resize(n_totals);
  communicator.sum(all);
  return all;
}

}  // namespace

std::vector<double> exact_sums(std::span<const double> values, const int32_t* groups,
                               size_t n_groups, const Communicator& communicator, int n_threads) {
  const auto size = [=](size_t row) { return std::abs(values[row]); };
  const ExactSum sum(communicator.max(max_over(values.size(), n_threads, size)),
                     communicator.total_rows);
  const auto add = [=](size_t row, int64_t* sums) {
    sum.add(values[row], &sums[groups == nullptr ? 0 : 2 * size_t(groups[row])]);
  };
  const std::vector<int64_t> all =
      add_up(values.size(), 2 * n_groups, communicator, n_threads, add);
  std::vector<double> result(n_groups);
  for (size_t i = 0; i < n_groups; ++i) result[i] = sum.value(&all[2 * i]);
  return result;
}

std::vector<int64_t> count_by_group(std::span<const int32_t> groups, size_t n_groups,
                                    const Communicator& communicator, int n_threads) {
  return add_up(groups.size(), n_groups, communicator, n_threads,
                [=](size_t row, int64_t* counts) { ++counts[groups[row]]; });
}

}  // namespace woodlot
