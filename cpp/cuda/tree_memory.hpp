// The working memory of the trees that grow at once.
#pragma once

#include "cuda/device.hpp"
#include "tree/growing_tree.hpp"

namespace woodlot::cuda {

// How the device's working memory is divided. Less of it only makes growth slower.
class MemoryPlan {
 public:
  // Plans for a round of `n_trees` on these matrices, whose cells have `n_lanes`.
  MemoryPlan(std::span<const std::shared_ptr<const DeviceMatrix>> matrices, size_t n_lanes,
             size_t n_trees, const TreeSettings& settings, size_t budget);

  size_t trees_at_once() const { return trees_at_once_; }
  size_t tree_bytes() const { return row_bytes() + n_slots_ * slot_bytes(); }

  // Returns how many nodes one tree may divide at a time. Each needs two slots.
  int batch_size() const { return static_cast<int>(std::min<size_t>(n_slots_ / 2, 128)); }

 private:
  friend class TreeMemory;

  size_t row_bytes() const { return blocks_for(8 * n_rows_ * (2 + n_lanes_), 256) * 256; }
  size_t slot_bytes() const;

  size_t n_rows_ = 0, n_lanes_, n_cells_ = 0, n_features_ = 0;
  size_t trees_at_once_, n_slots_;
};

// One tree's entries, terms and histograms.
class TreeMemory {
 public:
  TreeMemory(const MemoryPlan& plan, char* start);

  int64_t* terms() const { return reinterpret_cast<int64_t*>(entries_ + 2 * plan_.n_rows_); }

  // A node's entries are consecutive. Its children's have the same place in a second array.
  Entry* entries(int node) const { return entries_ + nodes_[node].first_entry; }
  void place_children(const GrowingTree& tree, int node);

  // A slot has a node's histogram, and room to search it.
  bool has_slot(int node) const { return nodes_[node].slot >= 0; }
  NodeMemory slot(int node) const;
  void pass_slot(int from, int to);
  void free_slot(int node);

  // Gives the node a slot. If none is free, the node of least gain among those that wait to be
  // divided loses its histogram, and so both its children will be summed.
  void take_slot(const GrowingTree& tree, int node);

 private:
  struct NodePlace {
    size_t first_entry = 0;
    int slot = -1;
  };

  const MemoryPlan& plan_;
  Entry* entries_;
  char* slots_;
  std::vector<NodePlace> nodes_{1};
  std::vector<int> free_slots_, owners_;
};

}  // namespace woodlot::cuda
