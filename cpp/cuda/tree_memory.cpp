#include "cuda/tree_memory.hpp"

#include <numeric>

namespace woodlot::cuda {
namespace {

// With these many trees at once, a launch's nodes stay within the 65,535 that a grid allows.
constexpr size_t kMostTreesAtOnce = 128;
// Trees grow together only if each can have this many slots, and none has more than the most.
constexpr size_t kEnoughSlots = 16, kMostSlots = 1024;
// More memory than this, beyond what one tree's rows need, would gain little.
constexpr size_t kAmpleBytes = size_t{4} << 30;

}  // namespace

MemoryPlan::MemoryPlan(std::span<const std::shared_ptr<const DeviceMatrix>> matrices,
                       size_t n_lanes, size_t n_trees, const TreeSettings& settings, size_t budget)
    : n_lanes_(n_lanes) {
  for (const auto& matrix : matrices) {
    n_rows_ = matrix->host.n_rows();
    n_cells_ = std::max(n_cells_, matrix->host.n_cells());
    n_features_ = std::max<size_t>(n_features_, matrix->host.n_features());
  }
  budget = std::min(budget, row_bytes() + kAmpleBytes);
  size_t most_leaves = std::min<size_t>(n_rows_ / settings.min_rows_leaf, kMostSlots);
  most_leaves = std::min(most_leaves, size_t{1} << std::min<int64_t>(settings.max_depth, 30));
  if (settings.max_leaves > 0) most_leaves = std::min<size_t>(most_leaves, settings.max_leaves);
  const size_t wanted = std::clamp<size_t>(2 * most_leaves, 2, kMostSlots);
  const size_t enough = row_bytes() + std::min(wanted, kEnoughSlots) * slot_bytes();
  trees_at_once_ = std::clamp<size_t>(budget / enough, 1, std::min(n_trees, kMostTreesAtOnce));
  const size_t for_slots = std::max(budget / trees_at_once_, row_bytes()) - row_bytes();
  n_slots_ = std::clamp<size_t>(for_slots / slot_bytes(), 2, wanted);
}

size_t MemoryPlan::slot_bytes() const {
  const size_t n_items = n_cells_ + n_features_;
  const size_t bytes = 8 * n_cells_ * n_lanes_ + n_items * (8 * n_lanes_ + 8 + 2 * 2) +
                       n_features_ * sizeof(Candidate);
  return blocks_for(bytes, 256) * 256;
}

TreeMemory::TreeMemory(const MemoryPlan& plan, char* start)
    : plan_(plan),
      entries_(reinterpret_cast<Entry*>(start + plan.n_slots_ * plan.slot_bytes())),
      slots_(start),
      free_slots_(plan.n_slots_),
      owners_(plan.n_slots_) {
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
}

void TreeMemory::place_children(const GrowingTree& tree, int node) {
  nodes_.resize(tree.size());
  const size_t first = (nodes_[node].first_entry + plan_.n_rows_) % (2 * plan_.n_rows_);
  nodes_[tree[node].left].first_entry = first;
  nodes_[tree[node].left + 1].first_entry = first + tree.count(tree[node].left);
}

NodeMemory TreeMemory::slot(int node) const {
  const size_t n_items = plan_.n_cells_ + plan_.n_features_;
  auto* const histogram =
      reinterpret_cast<int64_t*>(slots_ + nodes_[node].slot * plan_.slot_bytes());
  int64_t* const running = histogram + plan_.n_cells_ * plan_.n_lanes_;
  auto* const order = reinterpret_cast<uint64_t*>(running + n_items * plan_.n_lanes_);
  auto* const candidates = reinterpret_cast<Candidate*>(order + n_items);
  auto* const bins = reinterpret_cast<uint16_t*>(candidates + plan_.n_features_);
  return {histogram, running, order, bins, candidates};
}

void TreeMemory::pass_slot(int from, int to) {
  nodes_[to].slot = std::exchange(nodes_[from].slot, -1);
  owners_[nodes_[to].slot] = to;
}

void TreeMemory::free_slot(int node) {
  if (has_slot(node)) free_slots_.push_back(std::exchange(nodes_[node].slot, -1));
}

void TreeMemory::take_slot(const GrowingTree& tree, int node) {
  if (free_slots_.empty()) {
    const auto worth = [&](int id) {
      return tree[id].left >= 0 && !tree[id].divided ? tree[id].gain : kInfinity;
    };
    free_slot(std::ranges::min(owners_, {}, worth));
  }
  nodes_[node].slot = free_slots_.back();
  free_slots_.pop_back();
  owners_[nodes_[node].slot] = node;
}

}  // namespace woodlot::cuda
