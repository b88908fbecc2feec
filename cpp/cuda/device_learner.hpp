// Growing several trees at once on the card.
#pragma once

#include "cuda/tree_memory.hpp"
#include "ensemble/tree_plan.hpp"

namespace woodlot::cuda {

// A tree to grow. Its gradients and its sample point to the card's memory.
struct TreeJob {
  const DeviceMatrix& matrix;
  TreeGradients gradients;
  RowSample sample;
  TreePlan plan;
  Key key;
};

// Grows up to memory.trees_at_once() trees in step, so that they share their launches and waits.
std::vector<GrowingTree> grow_together(std::span<const TreeJob> jobs, const TreeSettings& settings,
                                       const MemoryPlan& memory, Device& device);

}  // namespace woodlot::cuda
