// One step in the growth of several trees: some launches that serve them all, and one wait.
#pragma once

#include "cuda/tree_memory.hpp"
#include "tree/feature_sampler.hpp"

namespace woodlot::cuda {

// A tree that is growing on the card.
struct DeviceTree {
  const DeviceMatrix& matrix;
  bool is_quantized;
  TreeMemory memory;
  GrowingTree grown = {};
};

class Batch {
 public:
  Batch(Stream& stream, const TreeSettings& settings) : stream_(stream), settings_(settings) {}

  // Adds what one tree's Grower asks for.
  void add(DeviceTree& tree, std::span<const int> to_divide, std::span<const int> to_search);

  // Does the work, and proposes the splits that it finds.
  void run();

 private:
  struct TreeNode {
    DeviceTree& tree;
    int id;
  };

  void divide(DeviceTree& tree, int node);
  void sum(DeviceTree& tree, int node);
  void sum_children(DeviceTree& tree, int node, std::span<const int> searched);
  SumBins plan_sums();
  NodeQuery query_of(const TreeNode& node, int64_t* answer);
  void launch_search(Search search, size_t n_features);
  void propose(const TreeNode& node, const GainScale& scale, const int64_t* answer);

  Stream& stream_;
  const TreeSettings& settings_;
  FeatureSampler sampler_;
  std::vector<Partition::Task> partitions_;
  std::vector<ReduceHistograms::Task> clearings_, subtractions_;
  std::vector<SumBins::Task> sums_;
  std::vector<TreeNode> searched_;
  std::vector<TreeNode> unsearched_;  // too small to split, and summed only for their siblings
  size_t n_partition_blocks_ = 0, n_sum_blocks_ = 0, largest_histogram_ = 0;
  int most_category_bins_ = 0;
};

}  // namespace woodlot::cuda
