// Growing a tree on a binned table, with one thread or several.
#pragma once

#include "cpu/panel_search.hpp"
#include "grow/grower.hpp"

namespace woodlot {

// Holds the memory for one tree at a time, and is reused for the next.
class TreeBuilder final : Ground {
 public:
  TreeBuilder() = default;
  TreeBuilder(const TreeBuilder&) = delete;

  // Says where the next trees grow.
  void place(const BinnedTable& table, const Peers& peers, int n_threads);

  // Grows on the rows that are `wanted`.
  template <class Wanted>
  const Sapling& grow(const Contributions& contributions, const TreeSettings& settings, Key key,
                      Wanted wanted) {
    // Each node notes its rows in each shard, which is too much for a full tree on many threads.
    const bool full = settings.max_leaves == 0 && settings.max_depth > 12;
    work_.rows.select(work_.table->n_rows(), std::min(work_.n_threads, full ? 8 : INT32_MAX),
                      wanted);
    grow_selected(contributions, settings, key);
    return work_.sapling;
  }

  // Sends the rows that are `wanted` down a finished tree.
  template <class Wanted>
  void route(const Tree& tree, Wanted wanted) {
    work_.rows.select(work_.table->n_rows(),
                      std::min(work_.n_threads, tree.n_splits() > 4096 ? 8 : INT32_MAX), wanted);
    route_selected(tree);
  }

  // After `grow`: the sapling's node for each leaf of the tree.
  std::span<const int> leaves() const { return leaves_; }
  int n_shards() const { return work_.rows.n_shards(); }

  // After `grow` or `route`: calls task(leaf, rows, shard) until it has had all the rows.
  template <class Task>
  void for_each_run(Task task) const {
    work_.rows.for_each_run(leaves_, task);
  }

  void note_leaves(uint32_t* leaf_of) const;

 private:
  void grow_selected(const Contributions& contributions, const TreeSettings& settings, Key key);
  void route_selected(const Tree& tree);
  std::span<const int> drop_pure(std::span<const int> nodes);

  int batch_size() const override;
  void divide(std::span<const int> nodes) override;
  void search(std::span<const int> nodes) override;

  Workspace work_;
  ColumnSearch by_column_{work_};
  PanelSearch by_panel_{work_, by_column_};
  std::span<const int> divided_;
  std::vector<int> leaves_, impure_, left_over_;
  std::vector<double> grades_;
  size_t steps_ = 0;
};

}  // namespace woodlot
