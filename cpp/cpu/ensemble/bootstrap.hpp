// Which rows each of a forest's trees has, and what they weigh in it.
#pragma once

#include "cpu/data/sample_weights.hpp"
#include "cpu/ensemble/bootstrap_sampler.hpp"
#include "cpu/strategy/bag.hpp"

namespace woodlot {

// Where a bag's arrays are kept, and reused for the next.
struct BagStorage {
  Buffer<uint32_t> counts;
  Buffer<int64_t> weights;
};

enum class Draws {
  bootstrap,  // with replacement, and in proportion to the weights up to kWeightCap
  by_weight,  // with replacement, and in proportion to the weights however large
  distinct,   // without replacement, and whatever the weights, which the bag then lacks
};

// The arrays are by row, and belong to the caller. All workers give an array, or none does.
struct BootstrapSettings {
  int64_t n_draws = 0;  // 0: every tree has every included row once, with its weight

  // If set, whole groups are drawn, all alike. Codes are numbered over all workers.
  const int32_t* groups = nullptr;
  int32_t n_groups = 0;

  const uint8_t* included = nullptr;  // if set, no tree has the other rows

  Draws draws = Draws::bootstrap;
  // If set, each run of this many trees makes its distinct draws from the same half of the rows or
  // groups. How much the runs differ then shows the variance (Sexton and Laake, 2009).
  int64_t trees_per_half = 0;
};

class Bootstrap {
 public:
  // Rows are drawn in proportion to their weights, up to this many times the mean of the weights so
  // capped. Without a cap, a heavy row would never be out of bag.
  static constexpr double kWeightCap = 2.0;

  Bootstrap(const Dataset& data, BootstrapSettings settings, Key seed);

  // Draws a tree's rows. All workers must ask for the same trees in the same order.
  Bag draw(int64_t tree, int n_threads, BagStorage& storage) const;

  // Writes how often that tree has each row.
  void count(int64_t tree, int n_threads, uint32_t* counts) const;

  // Writes a row of bits for each of trees [first, first + n), set for the rows that it lacks.
  void mark_out_of_bag(int64_t first, size_t n, uint8_t* bits) const;

  const Dataset& data() const { return data_; }
  const int32_t* groups() const { return settings_.groups; }

 private:
  bool includes(size_t row) const { return !settings_.included || settings_.included[row]; }
  void fix_weights();
  int64_t find_cap() const;
  void cap_heavy_rows();
  void count_units(int64_t tree, int n_threads, std::span<uint32_t> counts) const;
  void count_distinct(int64_t tree, std::span<uint32_t> counts) const;
  Bag weigh_draws(int n_threads, BagStorage& storage) const;

  const Dataset& data_;
  BootstrapSettings settings_;
  Key seed_;
  BootstrapSampler sampler_;  // draws groups if there are any, and otherwise rows
  SampleWeights weights_;
  Buffer<int64_t> fixed_weights_;  // 0 for a row that is not included
  int64_t total_weight_ = 0;
  const double* draw_weights_ = nullptr;  // what each draw of a row weighs; if null, 1
  Buffer<double> capped_draw_weights_;
};

// Names one tree's rows, which are drawn only on the thread that grows it.
struct BootstrapSample {
  const Bootstrap* bootstrap;
  int64_t tree;
};

}  // namespace woodlot
