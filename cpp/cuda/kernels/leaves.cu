#include "cuda/kernels/leaves.hpp"
#include "cuda/kernels/warp.hpp"

namespace woodlot::cuda {

WOODLOT_KERNEL(FindLeaves) {
  const FindLeaves::Task task = a.tasks[blockIdx.y];
  for_each_item(a.n_rows, [&](Row row) {
    int32_t node = task.root;
    while (node >= 0) {
      const Branch& branch = task.branches[node];
      node = branch.children[!branch.rule.goes_left(branch.rule.column.at(row))];
    }
    task.leaves[row] = ~node;
  });
}

// Adds up term_of(row, term) by leaf. The sums lie pair by pair, and within a pair by leaf.
//
// A block first sums in shared memory, if there is room. A small tree has several copies of each
// sum there, so that a warp's adds seldom collide.
template <class TermOf>
void sum_by_leaf(const LeafRows& rows, uint32_t n_terms, TermOf term_of,
                 SharedSums<kSharedLeafSums>& shared, int64_t* sums) {
  const size_t n_sums = size_t{n_terms} * rows.n_leaves;
  uint32_t n_copies = kWarp;
  while (n_copies * n_sums > kSharedLeafSums) n_copies /= 2;
  shared.clear(n_copies * n_sums);
  __syncthreads();
  for_each_item(rows.n_rows, [&](Row row) {
    if (!rows.sample.has(row)) return;
    const uint32_t leaf = rows.leaf_of(row);
    for (uint32_t term = 0; term < n_terms; ++term) {
      const size_t place = 2 * (size_t{term / 2} * rows.n_leaves + leaf) + term % 2;
      if (n_copies == 0) {
        add_atomically(sums + place, term_of(row, term));
      } else {
        shared.add(place * n_copies + (threadIdx.x & (n_copies - 1)), term_of(row, term));
      }
    }
  });
  __syncthreads();
  for (uint32_t place = threadIdx.x; n_copies > 0 && place < n_sums; place += blockDim.x) {
    int64_t sum = 0;
    // Neighbouring threads start at different copies, and so in different banks.
    for (uint32_t k = 0; k < n_copies; ++k) {
      sum += shared.at(place * n_copies + ((place + k) & (n_copies - 1)));
    }
    add_atomically(sums + place, sum);
  }
}

WOODLOT_KERNEL(SumLeaves) {
  const SumLeaves::Task task = a.tasks[blockIdx.y];
  const uint32_t n_gradients = 2 * task.gradients.n_outputs;
  const auto term_of = [&](Row row, uint32_t term) {
    if (term >= n_gradients) return term == n_gradients ? task.rows.weights.fixed(row) : 1;
    const int output = term / 2;
    const float* const gradients =
        term % 2 ? task.gradients.hessians(output) : task.gradients.residuals(output);
    return nearest(gradients[row] * task.scales[term]);
  };
  sum_by_leaf(task.rows, n_gradients + 2, term_of, SharedSums<kSharedLeafSums>::of(a), task.sums);
}

WOODLOT_KERNEL(SumDistances) {
  const auto term_of = [&](Row row, uint32_t term) {
    if (term == 1) return a.rows.weights.fixed(row);
    return a.clipped.term(a.errors.at(row) - a.values[a.rows.leaf_of(row)], a.rows.weights.at(row));
  };
  sum_by_leaf(a.rows, 2, term_of, SharedSums<kSharedLeafSums>::of(a), a.sums);
}

WOODLOT_KERNEL(FindLargestError) {
  int64_t largest = 0;
  for_each_item(a.n_rows, [&](Row row) {
    if (a.roles != nullptr && a.roles[row] == Role::unused) return;
    largest = std::max(largest, size_bits(a.errors.at(row)));
  });
  raise_from_warp(a.largest, largest);
}

WOODLOT_KERNEL(FillErrorBuckets) {
  int64_t* const weights = a.buckets + place_in_grid() % a.n_copies * 3 * a.n_buckets;
  int64_t* const ends = weights + a.n_buckets;
  for_each_item(a.rows.n_rows, [&](Row row) {
    if (!a.rows.sample.has(row)) return;
    const double error = a.errors.at(row);
    const int64_t bits = ordered_bits(a.takes_sizes ? std::abs(error) : error);
    const int64_t bucket = a.ranges[a.rows.leaf_of(row)].bucket_of(bits);
    if (bucket < 0) return;
    add_atomically(weights + bucket, a.rows.weights.fixed(row));
    raise_atomically(ends + 2 * bucket, bits);
    raise_atomically(ends + 2 * bucket + 1, ~bits);
  });
}

}  // namespace woodlot::cuda
