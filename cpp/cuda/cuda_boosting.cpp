#include "cuda/cuda_boosting.hpp"

#include "cuda/device_learner.hpp"
#include "cuda/device_leaves.hpp"
#include "cuda/device_scores.hpp"
#include "ensemble/queued_boosting.hpp"

namespace woodlot::cuda {
namespace {

// All the fold models go through a round together.
class CudaBoosting final : public QueuedBoosting {
 public:
  CudaBoosting(Device& device, const Dataset& data, TreeSettings tree_settings, Objective objective,
               BoostingSettings settings)
      : QueuedBoosting(data.n_rows(), {data.target.n_classes, data.target.n_targets},
                       data.communicator, std::move(tree_settings), std::move(objective), settings),
        device_(device),
        stream_(device.stream()),
        scores_(device, data, objective_, settings.custom_gradients),
        sample_keys_(stream_.copy_of(settings.sample_keys, data.n_rows())) {}

  void add_fold(const BinMatrix& matrix, const Role* roles, Key seed) override {
    matrices_.push_back(device_.bins().copy_of(matrix));
    leaves_.push_back(stream_.allocate<uint32_t>(trees_per_fold_ * n_rows()));
    scores_.add_fold(roles);
    note_fold(roles, seed);
  }

  void set_scores(const std::vector<WeightedScores>& terms) override {
    scores_.set(terms);
    scores_.update();
    losses_ = current_losses();
  }

  void set_stopping_weights(std::span<const double> weights) override {
    stopping_weights_ = stream_.copy_of(weights.data(), weights.size());
  }

  void run(std::span<BoostingBackend* const> others) override {
    for (Round& round : queued_) run_round(round);
    finish_rounds();
    for (BoostingBackend* other : others) other->run({});
  }

  double stopping_loss(size_t fold) const override {
    if (!stopping_weights_) throw std::invalid_argument("No stopping weights are set.");
    return scores_.sum_losses(fold, Role::validation, {}, stopping_weights_.get()).loss;
  }

  double left_out_loss(size_t fold, int64_t round) const override {
    const RowSample drawn = device_sample(fold, round);
    if (!drawn.is_subsampled()) return kNan;
    const double* const weights = scores_[fold].rows.weights.data();
    const auto [weight, loss] = scores_.sum_losses(fold, Role::training, drawn, weights);
    return weight > 0 ? loss / weight : kNan;
  }

  void set_gradients(size_t fold, const double* gradients, const double* hessians) override {
    require_custom_gradients();
    scores_.set_gradients(fold, gradients, hessians);
  }

  void copy_scores(size_t fold, double* out) const override {
    copy_by_row(scores_[fold].rows, &FoldRows::scores_of, out);
  }

  void copy_scores_at(size_t fold, std::span<const int64_t> rows, double* out) const override {
    scores_.copy_scores_at(fold, rows, out);
  }

  void copy_residuals(size_t fold, double* out) const override {
    copy_by_row(scores_[fold].rows, &FoldRows::residuals, out);
  }

  void copy_hessians(size_t fold, double* out) const override {
    copy_by_row(scores_[fold].rows, &FoldRows::hessians, out);
  }

  void copy_terms(size_t, int64_t, double*) const override {
    throw std::invalid_argument("A tree's terms are copied only from the CPU.");
  }

  void copy_leaves(size_t tree, uint32_t* out) const override {
    stream_.fetch_bytes(out, leaves(tree), n_rows() * sizeof(uint32_t));
  }

 private:
  template <class T>
  void copy_by_row(const FoldRows& fold, T* (FoldRows::*array)(int) const, double* out) const {
    for (int output = 0; output < fold.n_outputs; ++output) {
      const std::vector<T> values = stream_.fetch((fold.*array)(output), n_rows());
      for (size_t row = 0; row < n_rows(); ++row) out[row * fold.n_outputs + output] = values[row];
    }
  }

  uint32_t* leaves(size_t tree) const {
    return leaves_.at(fold_of(tree)).get() + output_of(tree) * n_rows();
  }

  FindLeaves::Task finder(const Tree& tree, size_t index) const {
    return leaf_finder(tree, *matrices_[fold_of(index)], leaves(index), stream_);
  }

  std::vector<FindLeaves::Task> finders(size_t first, std::span<const Tree> trees) const {
    std::vector<FindLeaves::Task> tasks;
    for (const Tree& tree : trees) tasks.push_back(finder(tree, first + tasks.size()));
    return tasks;
  }

  void find_leaves(const std::vector<FindLeaves::Task>& tasks) const {
    if (tasks.empty()) return;
    stream_.launch(grid_over<FindLeaves>(n_rows(), tasks.size()),
                   FindLeaves{Row(n_rows()), stream_.stage(tasks)});
  }

  RowSample device_sample(size_t fold, int64_t round) const {
    RowSample rows = sample(fold, round);
    rows.roles = scores_[fold].rows.roles;
    rows.units = sample_keys_.get();
    return rows;
  }

  TreeGradients gradients_of(size_t tree) const {
    const FoldRows& fold = scores_[fold_of(tree)].rows;
    return {fold.residuals(output_of(tree)), n_rows(), leaf_width_, settings_.newton_gain,
            fold.weights};
  }

  std::vector<Losses> current_losses() const {
    std::vector<Losses> losses;
    for (size_t fold = 0; fold < n_folds(); ++fold)
      losses.push_back(scores_[fold].measures.losses());
    return losses;
  }

  void run_round(Round& round) {
    checkpoint();
    if (round.number) {
      grow_trees(round.trees, *round.number);
    } else if (round.refits) {
      refit_trees(round.trees);
    } else {
      find_leaves(finders(0, round.trees));
    }
    if (round.rate) move_scores(round.trees, *round.rate);
    stream_.finish();
    round.losses = current_losses();
  }

  void grow_trees(std::span<Tree> trees, int64_t round) {
    if (!memory_) {
      memory_.emplace(matrices_, leaf_width_ + 1, trees.size(), tree_settings_,
                      device_.scratch_budget());
    }
    for (size_t first = 0; first < trees.size(); first += memory_->trees_at_once()) {
      const size_t n = std::min(memory_->trees_at_once(), trees.size() - first);
      const std::vector<TreeJob> jobs = plan_trees(first, n, round);
      finish_trees(first, jobs, grow_together(jobs, tree_settings_, *memory_, device_),
                   trees.subspan(first, n));
    }
  }

  void refit_trees(std::span<Tree> trees) const {
    std::vector<RowSample> samples;
    for (size_t i = 0; i < trees.size(); ++i) samples.push_back({scores_[fold_of(i)].rows.roles});
    const std::vector<DeviceLeaves> stats = sum_leaves(0, trees, samples);
    for (size_t i = 0; i < trees.size(); ++i) {
      stats[i].recount(stats[i].weights_and_counts(), trees[i]);
      set_leaf_values(trees[i], stats[i], scores_[fold_of(i)].loss);
    }
  }

  // Plans the trees [first, first + n) of a round.
  std::vector<TreeJob> plan_trees(size_t first, size_t n, int64_t round) const {
    const std::vector<std::vector<PilotRow>> pilots = read_pilots(first, n, round);
    std::vector<TreeJob> jobs;
    for (size_t tree = first; tree < first + n; ++tree) {
      const size_t fold = fold_of(tree);
      const Key key = key_of(tree, round);
      const TreePlan plan = plan_tree(gradients_of(tree), output_of(tree), scores_[fold].measures,
                                      {gradient_share(), pilots[tree - first]}, key, communicator_);
      jobs.push_back({*matrices_[fold], gradients_of(tree), device_sample(fold, round), plan, key});
    }
    return jobs;
  }

  std::vector<std::vector<PilotRow>> read_pilots(size_t first, size_t n, int64_t round) const {
    std::vector<std::vector<PilotRow>> pilots(n);
    if (!samples_by_gradient()) return pilots;
    std::vector<ReadPilot::Task> tasks;
    size_t longest = 0;
    for (size_t tree = first; tree < first + n; ++tree) {
      const auto rows = pilot_rows(sample(fold_of(tree), round), n_rows(), communicator_);
      tasks.push_back({gradients_of(tree), stream_.stage(rows), rows.size(), nullptr});
      longest = std::max(longest, rows.size());
    }
    PilotRow* const out = device_.scratch<PilotRow>(n * longest);
    for (size_t i = 0; i < n; ++i) tasks[i].out = out + i * longest;
    stream_.launch(grid_over<ReadPilot>(longest, n), ReadPilot{stream_.stage(tasks)});
    const std::vector<PilotRow> all = stream_.fetch(out, n * longest);
    for (size_t i = 0; i < n; ++i) {
      pilots[i].assign(all.begin() + i * longest, all.begin() + i * longest + tasks[i].n);
    }
    return pilots;
  }

  // Makes the round's trees from `first` on out of the grown ones, and gives their leaves values.
  void finish_trees(size_t first, std::span<const TreeJob> jobs, std::vector<GrowingTree> grown,
                    std::span<Tree> trees) const {
    std::vector<RowSample> samples;
    for (size_t i = 0; i < trees.size(); ++i) {
      const std::vector<double> cover = searched_cover(grown[i], grown[i].finish());
      trees[i] = grown[i].finalize(jobs[i].matrix.host.binnings(), cover);
      samples.push_back(jobs[i].sample);
    }
    const std::vector<DeviceLeaves> stats = sum_leaves(first, trees, samples);
    std::vector<FindLeaves::Task> again;
    for (size_t i = 0; i < trees.size(); ++i) {
      if (samples_by_gradient()) {
        stats[i].recount(stats[i].weights_and_counts(), trees[i]);
      } else if (weigh_leaves(jobs[i], grown[i], stats[i].weights_and_counts(), trees[i])) {
        again.push_back(finder(trees[i], first + i));
      }
    }
    find_leaves(again);
    for (size_t i = 0; i < trees.size(); ++i) {
      set_leaf_values(trees[i], stats[i], scores_[fold_of(first + i)].loss);
    }
  }

  // Finds every row's leaf in the round's trees from `first` on, and sums each tree's sample by
  // leaf.
  std::vector<DeviceLeaves> sum_leaves(size_t first, std::span<const Tree> trees,
                                       std::span<const RowSample> samples) const {
    std::vector<DeviceLeaves> stats;
    std::vector<size_t> starts{0};
    for (size_t i = 0; i < trees.size(); ++i) {
      const DeviceScores::Fold& fold = scores_[fold_of(first + i)];
      const LeafRows rows{Row(n_rows()), uint32_t(trees[i].n_leaves()), leaves(first + i),
                          samples[i], fold.rows.weights};
      stats.emplace_back(stream_, fold.rows, fold.measures, rows, leaf_options(first + i));
      starts.push_back(starts[i] + stats[i].n_sums());
    }
    int64_t* const sums = stream_.zeros<int64_t>(starts.back());
    std::vector<SumLeaves::Task> tasks;
    for (size_t i = 0; i < trees.size(); ++i) {
      tasks.push_back(stats[i].summing_task(gradients_of(first + i), sums + starts[i]));
    }
    const SumLeaves summing{stream_.stage(tasks)};
    find_leaves(finders(first, trees));
    stream_.launch(grid_over<SumLeaves>(n_rows(), tasks.size()), summing);
    const std::vector<int64_t> found = stream_.fetch(sums, starts.back());
    for (size_t i = 0; i < trees.size(); ++i)
      stats[i].take_sums({&found[starts[i]], stats[i].n_sums()});
    return stats;
  }

  // Checks the leaves' counts, and makes the tree's cover that of the rows' weights. A missing
  // value that a split has not seen goes to the side of more cover, so rows outside the sample may
  // now take other paths. Returns true if they may.
  bool weigh_leaves(const TreeJob& job, const GrowingTree& grown,
                    std::span<const int64_t> weights_and_counts, Tree& tree) const {
    std::vector<double> cover;
    for (int leaf = 0; leaf < tree.n_leaves(); ++leaf) {
      // The two counts come from different kernels.
      if (weights_and_counts[2 * leaf + 1] != tree.row_count[leaf]) {
        throw DeviceError(stream_.card().name() +
                          " counted a leaf's rows in two ways, which disagree. Train on the CPU.");
      }
      cover.push_back(double(weights_and_counts[2 * leaf]) * job.gradients.weights.unit());
    }
    if (job.gradients.weights.data() == nullptr) return false;
    const Tree by_count = std::exchange(tree, grown.finalize(job.matrix.host.binnings(), cover));
    return tree.missing_left != by_count.missing_left;
  }

  void move_scores(const std::vector<Tree>& trees, double rate) {
    std::vector<MoveScores::Task> tasks;
    for (size_t fold = 0; fold < n_folds(); ++fold) {
      const size_t first = fold * trees_per_fold_;
      for (size_t output = 0; output < n_outputs(); ++output) {
        tasks.push_back({scores_[fold].rows.scores_of(int(output)),
                         leaves(first + output / leaf_width_),
                         stream_.stage(steps(&trees[first], output, rate))});
      }
    }
    stream_.launch(grid_over<MoveScores>(n_rows(), tasks.size()),
                   MoveScores{Row(n_rows()), stream_.stage(tasks)});
    scores_.update();
  }

  Device& device_;
  Stream& stream_;
  mutable DeviceScores scores_;  // reading it takes working memory
  DeviceArray<uint32_t> sample_keys_;
  DeviceArray<double> stopping_weights_;
  std::vector<std::shared_ptr<const DeviceMatrix>> matrices_;
  std::vector<DeviceArray<uint32_t>> leaves_;
  std::optional<MemoryPlan> memory_;
};

}  // namespace

std::unique_ptr<BoostingBackend> cuda_boosting(Device& device, const Dataset& data,
                                               TreeSettings tree_settings, Objective objective,
                                               BoostingSettings settings) {
  if (!data.communicator.alone() || tree_settings.criterion != Criterion::newton) {
    throw std::invalid_argument("A GPU grows only boosting's trees, and on one machine.");
  }
  return std::make_unique<CudaBoosting>(device, data, std::move(tree_settings),
                                        std::move(objective), settings);
}

}  // namespace woodlot::cuda
