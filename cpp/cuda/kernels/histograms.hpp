// The kernels that draw a tree's rows, divide them among its nodes, and add them up by bin.
//
// A histogram has a cell for each bin of each feature. A cell has a lane for each value, and then
// one for the weight and the count.
#pragma once

#include "cuda/kernels/arguments.hpp"

namespace woodlot::cuda {

// A row of a node, with its terms if they are quantized. They travel together, so that a histogram
// gathers only bins.
struct Entry {
  uint64_t bits;

  static Entry of(Row row, TermScales::Pair terms) {
    return {uint64_t(terms.value) << 48 | uint64_t(terms.weight) << 32 | row};
  }

  Row row() const { return Row(bits); }
  int64_t weight() const { return uint16_t(bits >> 32); }
  int64_t value() const { return int64_t(bits) >> 48; }
};

// Features whose bins are read together: up to 32 of 8 bits, which are stored by row, or else one
// of 16 bits. A row of 32 bytes is one sector of memory, and gives each bank of shared memory a
// feature.
struct BinGroup {
  static constexpr uint32_t kWidth = 32;

  Column column;
  uint32_t n_features, most_bins;
  uint32_t first_cell[kWidth];
};

// Fills a group's rows from its columns.
struct GroupBins {
  WOODLOT_KERNEL_TRAITS(GroupBins, 256);
  Row n_rows;
  uint32_t n_features;
  const uint8_t* columns[BinGroup::kWidth];
  uint8_t* rows;
};

// Reads the rows from which a sample by gradient is planned. Along y is the task.
struct ReadPilot {
  WOODLOT_KERNEL_TRAITS(ReadPilot, 256);
  struct Task {
    TreeGradients gradients;
    const Row* rows;
    size_t n;
    PilotRow* out;
  };
  const Task* tasks;
};

// In the two kernels that move entries, a thread takes this many, and a block kRowsInBlock.
inline constexpr uint32_t kTurns = 8, kRowsInBlock = 256 * kTurns;

// Lists the rows of a tree's sample in any order, and adds up their terms. Along y is the task.
struct DrawRows {
  WOODLOT_KERNEL_TRAITS(DrawRows, 256);
  struct Task {
    TreeGradients gradients;
    RowSample sample;
    GradientDraw draw;
    TermScales scales;
    Entry* entries;
    int64_t* terms;   // unless they are quantized, each lane's term for each row
    int64_t* totals;  // a cell of zeros
  };
  const Task* tasks;
};

// Sends nodes' entries to their children. The order within a child is arbitrary, as sums are
// integers.
struct Partition {
  WOODLOT_KERNEL_TRAITS(Partition, 256);
  struct Task {
    uint32_t first_block, n_entries;
    const Entry* entries;
    Entry *left, *right;
    Rule rule;
  };
  const Task* tasks;
  uint32_t n_tasks;
  uint64_t* cursors;  // zeros, one for each task
};

// Sets histograms to zero, or takes other histograms away from them. Along y is the task.
struct ReduceHistograms {
  WOODLOT_KERNEL_TRAITS(ReduceHistograms, 256);
  struct Task {
    int64_t* histogram;
    const int64_t* less;
    size_t size;
  };
  const Task* tasks;
};

// Adds nodes' entries to their histograms. A block takes one run of entries and one group. With
// exact terms it also takes only one lane.
struct SumBins {
  WOODLOT_KERNEL_TRAITS(SumBins, 1024);
  static constexpr uint32_t kCells = 256 * BinGroup::kWidth, kSharedBytes = 8 * kCells;
  struct Task {
    uint32_t first_block, n_entries, n_groups;
    const Entry* entries;
    const BinGroup* groups;
    const int64_t* terms;  // null if they are quantized
    int64_t* histogram;
  };
  const Task* tasks;
  uint32_t n_tasks, run_length, n_lanes, count_bits;
  Row n_rows;
};

}  // namespace woodlot::cuda
