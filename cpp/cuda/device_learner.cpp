#include "cuda/device_learner.hpp"

#include <list>

#include "cpu/runtime/thread_pool.hpp"
#include "cuda/batch.hpp"
#include "tree/grower.hpp"

namespace woodlot::cuda {
namespace {

// Draws each tree's rows, and starts the tree from their totals.
std::vector<DeviceTree> start_trees(std::span<const TreeJob> jobs, const TreeSettings& settings,
                                    const MemoryPlan& memory, Device& device) {
  Stream& stream = device.stream();
  char* const start = device.scratch<char>(memory.trees_at_once() * memory.tree_bytes());
  const size_t width = jobs[0].plan.scales.layout.width;
  int64_t* const totals = stream.zeros<int64_t>(jobs.size() * width);
  std::vector<DeviceTree> trees;
  std::vector<DrawRows::Task> tasks;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const TreeJob& job = jobs[i];
    const TreeMemory rows(memory, start + i * memory.tree_bytes());
    trees.push_back({job.matrix, job.plan.scales.quantized, rows});
    tasks.push_back({job.gradients, job.sample, job.plan.draw, job.plan.scales, rows.entries(0),
                     rows.terms(), totals + i * width});
  }
  stream.launch({blocks_for(jobs[0].gradients.n_rows, kRowsInBlock), jobs.size()},
                DrawRows{stream.stage(tasks)});
  const std::vector<int64_t> sums = stream.fetch(totals, jobs.size() * width);
  for (size_t i = 0; i < jobs.size(); ++i) {
    trees[i].grown.start(settings, jobs[i].plan.scales.layout, jobs[i].key,
                         {&sums[i * width], width});
  }
  return trees;
}

}  // namespace

std::vector<GrowingTree> grow_together(std::span<const TreeJob> jobs, const TreeSettings& settings,
                                       const MemoryPlan& memory, Device& device) {
  std::vector<DeviceTree> trees = start_trees(jobs, settings, memory, device);
  std::list<std::pair<DeviceTree&, Grower>> growing;
  for (DeviceTree& tree : trees)
    growing.emplace_back(tree, Grower(tree.grown, memory.batch_size()));
  while (!growing.empty()) {
    checkpoint();
    growing.remove_if([](auto& one) { return !one.second.next(); });
    Batch batch(device.stream(), settings);
    for (auto& [tree, grower] : growing) batch.add(tree, grower.to_divide(), grower.to_search());
    batch.run();
  }
  std::vector<GrowingTree> grown;
  for (DeviceTree& tree : trees) grown.push_back(std::move(tree.grown));
  return grown;
}

}  // namespace woodlot::cuda
