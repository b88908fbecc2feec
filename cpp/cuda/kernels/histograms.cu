#include "cuda/kernels/histograms.hpp"
#include "cuda/kernels/warp.hpp"
#include "tree/row_stats.hpp"

namespace woodlot::cuda {

WOODLOT_KERNEL(GroupBins) {
  for_each_item(a.n_rows, [&](Row row) {
    uint32_t words[BinGroup::kWidth / 4] = {};
#pragma unroll
    for (uint32_t k = 0; k < BinGroup::kWidth; ++k) {
      if (k < a.n_features) words[k / 4] |= uint32_t{a.columns[k][row]} << 8 * (k % 4);
    }
    uint4* const halves = reinterpret_cast<uint4*>(a.rows) + 2 * size_t{row};
    halves[0] = {words[0], words[1], words[2], words[3]};
    halves[1] = {words[4], words[5], words[6], words[7]};
  });
}

WOODLOT_KERNEL(ReadPilot) {
  const ReadPilot::Task task = a.tasks[blockIdx.y];
  for_each_item(task.n, [&](size_t i) { task.out[i] = task.gradients.pilot(task.rows[i]); });
}

// Returns the first of this thread's items in a block of kRowsInBlock. The others follow kWarp
// apart.
inline size_t first_turn(uint32_t block) {
  return size_t{block} * kRowsInBlock + threadIdx.x / kWarp * kWarp * kTurns + place_in_warp();
}

// Returns the row's factor, or 0 if it is not drawn.
inline float draw_row(const DrawRows::Task& task, Row row, float weight) {
  if (task.draw.draws_all()) return 1.0f;
  float squares = task.draw.square_of_weight(weight);
  for (int k = 0; k < task.gradients.n_outputs; ++k) {
    squares += task.draw.square_of_residual(task.gradients.residuals(k)[row]);
  }
  return task.draw.factor(squares, task.sample.bits_of(row));
}

WOODLOT_KERNEL(DrawRows) {
  const DrawRows::Task task = a.tasks[blockIdx.y];
  const TreeGradients& gradients = task.gradients;
  const TermScales& scales = task.scales;
  const size_t first = first_turn(blockIdx.x), n_rows = gradients.n_rows;
  Entry entries[kTurns];
  float factors[kTurns];
  uint64_t values = 0, weights = 0;
#pragma unroll
  for (uint32_t k = 0; k < kTurns; ++k) {
    const size_t row = first + k * kWarp;
    entries[k] = {row}, factors[k] = 0.0f;
    if (row >= n_rows || !task.sample.has(row)) continue;
    const float weight = gradients.weight(row), factor = factors[k] = draw_row(task, row, weight);
    if (factor == 0) continue;
    if (scales.quantized) {
      const auto terms =
          scales.quantize(gradients.residuals(0)[row] * factor, weight * factor, row);
      entries[k] = Entry::of(row, terms);
      values += terms.value, weights += scales.layout.one_row(terms.weight);
    } else {
      const int64_t term = scales.exact_weight(weight * factor, row);
      weights += task.terms[gradients.n_outputs * n_rows + row] = term;
    }
  }
  if (scales.quantized) add_from_warp(task.totals, values);
  for (int lane = 0; lane < gradients.n_outputs && !scales.quantized; ++lane) {
    values = 0;
#pragma unroll
    for (uint32_t k = 0; k < kTurns; ++k) {
      if (factors[k] == 0) continue;
      const Row row = entries[k].row();
      const int64_t term = scales.exact_value(gradients.residuals(lane)[row] * factors[k]);
      values += task.terms[lane * n_rows + row] = term;
    }
    add_from_warp(task.totals + lane, values);
  }
  // The count in the total weight's low bits is also where the warp's entries go.
  auto* const total_weight = reinterpret_cast<uint64_t*>(task.totals + gradients.n_outputs);
  Entry* next = task.entries + scales.layout.count(claim_for_warp(total_weight, warp_sum(weights)));
#pragma unroll
  for (uint32_t k = 0; k < kTurns; ++k) {
    const uint32_t drawn = __ballot_sync(kWholeWarp, factors[k] != 0);
    if (factors[k] != 0) next[count_before(drawn)] = entries[k];
    next += __popc(drawn);
  }
}

// A cursor counts the entries sent left in its low half, and those sent right in its high half.
WOODLOT_KERNEL(Partition) {
  const uint32_t index = task_of_block(a.tasks, a.n_tasks);
  const Partition::Task task = a.tasks[index];
  const size_t first = first_turn(blockIdx.x - task.first_block), end = task.n_entries;
  const size_t first_of_warp = first - place_in_warp();
  if (first_of_warp >= end) return;
  Entry entries[kTurns];
  uint32_t bins[kTurns], lefts[kTurns], n_left = 0;
  // The loops are separate and have no branch, so that their loads overlap.
#pragma unroll
  for (uint32_t k = 0; k < kTurns; ++k)
    entries[k] = task.entries[std::min(first + k * kWarp, end - 1)];
#pragma unroll
  for (uint32_t k = 0; k < kTurns; ++k) bins[k] = task.rule.column.at(entries[k].row());
#pragma unroll
  for (uint32_t k = 0; k < kTurns; ++k) {
    lefts[k] = __ballot_sync(kWholeWarp, first + k * kWarp < end && task.rule.goes_left(bins[k]));
    n_left += __popc(lefts[k]);
  }
  const uint64_t n_right = std::min<size_t>(kWarp * kTurns, end - first_of_warp) - n_left;
  const uint64_t starts = claim_for_warp(&a.cursors[index], n_right << 32 | n_left);
  Entry *left = task.left + uint32_t(starts), *right = task.right + (starts >> 32);
#pragma unroll
  for (uint32_t k = 0; k < kTurns; ++k) {
    const bool goes_left = lefts[k] >> place_in_warp() & 1;
    Entry* const place =
        goes_left ? left + count_before(lefts[k]) : right + count_before(~lefts[k]);
    if (first + k * kWarp < end) *place = entries[k];
    left += __popc(lefts[k]), right += __popc(~lefts[k]);
  }
}

WOODLOT_KERNEL(ReduceHistograms) {
  const ReduceHistograms::Task task = a.tasks[blockIdx.y];
  for_each_item(task.size, [&](size_t i) {
    task.histogram[i] = task.less == nullptr ? 0 : task.histogram[i] - task.less[i];
  });
}

// One block's part of SumBins. A sum in shared memory is either a QuantizedPair or one exact lane.
struct BinSums {
  const SumBins& a;
  SumBins::Task task;
  const BinGroup& group;
  uint32_t lane;
  size_t begin, end;
  SharedSums<SumBins::kCells>& sums;

  int64_t term_of(Entry entry) const {
    if (task.terms == nullptr) return QuantizedPair::one_row(entry.value(), entry.weight());
    return task.terms[size_t{lane} * a.n_rows + entry.row()];
  }

  // Adds a sum to the histogram. A quantized pair has two halves, and an exact lane only half 0.
  void add_to_cell(size_t cell, uint32_t half, int64_t sum) const {
    int64_t* const lanes = task.histogram + cell * a.n_lanes;
    if (task.terms == nullptr) {
      add_atomically(lanes + half,
                     half ? QuantizedPair::packed(sum, a.count_bits) : QuantizedPair::value(sum));
    } else if (half == 0) {
      add_atomically(lanes + lane, sum);
    }
  }

  // Sums lie by bin and then by feature. Two threads share a row, and each takes its 16 features in
  // an order of its own (k ^ twist). So a warp is always on 32 different features, which lie in 32
  // different banks. The places of features that the group lacks are summed too, but never read.
  void sum_narrow() const {
    const uint32_t half = threadIdx.x % 2, twist = place_in_warp() / 2;
    const uint32_t n_features = group.n_features, n_bins = group.most_bins + group.most_bins % 2;
    const uint4* const rows = reinterpret_cast<const uint4*>(group.column.bins);
    sums.clear(n_bins * BinGroup::kWidth);
    __syncthreads();
    for (size_t i = begin + threadIdx.x / 2; i < end && 16 * half < n_features;
         i += a.kThreads / 2) {
      const Entry entry = task.entries[i];
      const int64_t term = term_of(entry);
      uint4 bins = rows[2 * size_t{entry.row()} + half];
      if (twist & 8) bins = {bins.z, bins.w, bins.x, bins.y};
      if (twist & 4) bins = {bins.y, bins.x, bins.w, bins.z};
      const uint32_t words[] = {bins.x, bins.y, bins.z, bins.w};
      uint32_t cells[16], lows[16];
#pragma unroll
      for (uint32_t k = 0; k < 16; ++k) {
        const uint32_t bin = words[k / 4] >> 8 * ((k ^ twist) % 4) & 255;
        cells[k] = bin * BinGroup::kWidth + 16 * half + (k ^ twist);
        lows[k] = sums.add_low(cells[k], term);
      }
#pragma unroll
      for (uint32_t k = 0; k < 16; ++k) sums.add_high(cells[k], term, lows[k]);
    }
    __syncthreads();
    // Four threads take two bins of one feature, whose pairs fill a sector of the histogram.
    const uint32_t feature = threadIdx.x / 4 % BinGroup::kWidth;
    if (feature >= n_features) return;
    const uint32_t first_cell = group.first_cell[feature], bins_at_once = a.kThreads / 64;
    for (uint32_t bin = threadIdx.x / 128 * 2 + threadIdx.x / 2 % 2; bin < n_bins;
         bin += bins_at_once) {
      add_to_cell(first_cell + bin, half, sums.at(bin * BinGroup::kWidth + feature));
    }
  }

  // Bins beyond the shared memory go straight to the histogram.
  void sum_wide() const {
    const uint32_t n_shared = std::min(group.most_bins, a.kCells), first_cell = group.first_cell[0];
    sums.clear(n_shared);
    __syncthreads();
    for (size_t i = begin + threadIdx.x; i < end; i += a.kThreads) {
      const Entry entry = task.entries[i];
      if (const uint32_t bin = group.column.at(entry.row()); bin < n_shared) {
        sums.add(bin, term_of(entry));
      } else {
        for (uint32_t half = 0; half < 2; ++half)
          add_to_cell(first_cell + bin, half, term_of(entry));
      }
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < 2 * n_shared; i += a.kThreads) {
      add_to_cell(first_cell + i / 2, i % 2, sums.at(i / 2));
    }
  }
};

// Blocks that share a run of entries are neighbours, so that they find it in the cache.
WOODLOT_KERNEL(SumBins) {
  const SumBins::Task task = a.tasks[task_of_block(a.tasks, a.n_tasks)];
  const uint32_t block = blockIdx.x - task.first_block, n_lanes = task.terms ? a.n_lanes : 1;
  const size_t begin = size_t{block / n_lanes / task.n_groups} * a.run_length;
  const BinSums part{a,
                     task,
                     task.groups[block / n_lanes % task.n_groups],
                     block % n_lanes,
                     begin,
                     std::min<size_t>(begin + a.run_length, task.n_entries),
                     SharedSums<SumBins::kCells>::of(a)};
  part.group.column.is_wide ? part.sum_wide() : part.sum_narrow();
}

}  // namespace woodlot::cuda
