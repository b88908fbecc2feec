#include "cpu/ensemble/cpu_boosting.hpp"

#include <stdexcept>

#include "cpu/ensemble/boosting_leaves.hpp"
#include "cpu/ensemble/gradient_stats.hpp"
#include "cpu/ensemble/leaf_steps.hpp"
#include "cpu/learner/learner_pool.hpp"
#include "cpu/runtime/exact_sums.hpp"
#include "tree/monotone.hpp"

namespace woodlot {
namespace {

template <class Test>
std::vector<Row> rows_where(size_t n_rows, Test passes) {
  std::vector<Row> rows(n_rows);
  size_t n = 0;
  for (Row row = 0; row < n_rows; ++row) {
    rows[n] = row;
    n += passes(row);
  }
  rows.resize(n);
  return rows;
}

// Returns the exact sum, over all workers, of each row's term times its weight (1 if null).
double weighted_sum(std::vector<double> terms, std::span<const Row> rows, const double* weights,
                    const Dataset& data) {
  if (weights != nullptr) {
    for (size_t i = 0; i < rows.size(); ++i) terms[i] *= weights[rows[i]];
  }
  return exact_sums(terms, nullptr, 1, data.communicator, data.n_threads)[0];
}

// Copies a fold's array that is stored output by output, as rows × outputs.
template <class T>
void copy_by_row(const ScoreUpdater& fold, T* (ScoreUpdater::*array)(int) const, double* out) {
  const size_t width = fold.n_outputs();
  const auto copy = [&](size_t begin, size_t end, int) {
    for (int output = 0; output < fold.n_outputs(); ++output) {
      const T* const values = (fold.*array)(output);
      for (size_t row = begin; row < end; ++row) out[row * width + output] = values[row];
    }
  };
  parallel_blocks(fold.data().n_rows(), 4 * kRowBlock / width + 1, fold.data().n_threads, copy);
}

class CpuBoosting final : public BoostingBackend {
 public:
  CpuBoosting(const Dataset& data, TreeSettings tree_settings, Objective objective,
              BoostingSettings settings)
      : data_(data),
        tree_settings_(std::move(tree_settings)),
        objective_(objective),
        settings_(settings),
        learners_(data.communicator, data.n_threads),
        weights_(data) {
    const int n_outputs = count_outputs(objective, {data.target.n_classes, data.target.n_targets});
    if (n_outputs < 1)
      throw std::invalid_argument(
          "This objective needs a target of classes, or another number of targets.");
    leaf_width_ = settings.vector_leaves ? n_outputs : 1;
    trees_per_fold_ = n_outputs / leaf_width_;
  }

  size_t n_rows() const override { return data_.n_rows(); }
  size_t n_folds() const override { return folds_.size(); }
  size_t n_outputs() const override { return trees_per_fold_ * leaf_width_; }
  size_t trees_per_round() const override { return folds_.size() * trees_per_fold_; }

  void add_fold(const BinMatrix& matrix, const Role* roles, Key seed) override {
    folds_.push_back({matrix, seed,
                      ScoreUpdater(data_, weights_, roles, objective_, settings_.custom_gradients),
                      Buffer<uint32_t>(trees_per_fold_ * n_rows())});
  }

  void set_scores(const std::vector<WeightedScores>& terms) override {
    losses_.resize(folds_.size());
    learners_.all().share(folds_.size(), [&](size_t fold, LearnerLease lease) {
      ScoreUpdater& updater = folds_[fold].updater;
      updater.update(lease.n_threads, [&](size_t begin, size_t end) {
        for (int output = 0; output < updater.n_outputs(); ++output) {
          double* const scores = updater.scores(output);
          std::fill(scores + begin, scores + end, 0.0);
          for (const WeightedScores& term : terms) {
            const double *const given = term.by_fold[fold].data() + output, weight = term.weight;
            const size_t stride = term.by_fold[fold].size() == n_outputs() ? 0 : n_outputs();
            for (size_t row = begin; row < end; ++row) scores[row] += weight * given[row * stride];
          }
        }
      });
      losses_[fold] = {updater.training_loss(), updater.validation_loss()};
    });
  }

  void set_stopping_weights(std::span<const double> weights) override {
    stopping_weights_.emplace(weights.begin(), weights.end());
  }

  void grow(int64_t round) override { queue(std::vector<Tree>(trees_per_round())).number = round; }
  void revisit(std::vector<Tree> trees) override { queue(std::move(trees)); }
  void refit(std::vector<Tree> trees) override { queue(std::move(trees)).refits = true; }

  void add_trees(double rate) override {
    if (queued_.empty()) throw std::invalid_argument("No round is queued.");
    queued_.back().rate = rate;
  }

  void run(std::span<BoostingBackend* const> others) override {
    std::vector<CpuBoosting*> backends{this};
    for (BoostingBackend* other : others) backends.push_back(&dynamic_cast<CpuBoosting&>(*other));
    std::vector<std::pair<CpuBoosting*, size_t>> chains;
    std::vector<size_t> lengths;
    for (CpuBoosting* backend : backends) {
      for (size_t fold = 0; fold < backend->folds_.size() && !backend->queued_.empty(); ++fold) {
        chains.emplace_back(backend, fold);
        lengths.push_back(backend->queued_.size());
      }
    }
    learners_.all().share_chains(lengths, n_rows(), [&](size_t chain, size_t step, auto lease) {
      const auto [backend, fold] = chains[chain];
      backend->run_round(backend->queued_[step], fold, lease);
    });
    for (CpuBoosting* backend : backends) {
      std::ranges::move(backend->queued_, std::back_inserter(backend->finished_));
      backend->queued_.clear();
    }
  }

  std::vector<Tree> take_round() override {
    if (finished_.empty()) throw std::invalid_argument("No round has been run.");
    Round round = std::move(finished_.front());
    finished_.pop_front();
    losses_ = std::move(round.losses);
    return std::move(round.trees);
  }

  std::vector<double> training_losses() const override { return by_fold(&Losses::training); }
  std::vector<double> validation_losses() const override { return by_fold(&Losses::validation); }

  double stopping_loss(size_t fold) const override {
    if (!stopping_weights_) throw std::invalid_argument("No stopping weights are set.");
    const ScoreUpdater& model = updater(fold);
    const auto rows =
        rows_where(n_rows(), [&](Row row) { return model.role(row) == Role::validation; });
    return weighted_sum(model.row_losses(rows), rows, stopping_weights_->data(), data_);
  }

  double left_out_loss(size_t fold, int64_t round) const override {
    const ScoreUpdater& model = updater(fold);
    const Buffer<uint8_t> sampled(n_rows());
    copy_sampled(fold, round, sampled.data());
    const auto rows = rows_where(
        n_rows(), [&](Row row) { return model.role(row) == Role::training && !sampled[row]; });
    const double weight = weighted_sum(std::vector(rows.size(), 1.0), rows, data_.weights, data_);
    if (!(weight > 0)) return kNan;
    return weighted_sum(model.row_losses(rows), rows, data_.weights, data_) / weight;
  }

  void set_gradients(size_t fold, const double* gradients, const double* hessians) override {
    if (!settings_.custom_gradients) {
      throw std::invalid_argument("Gradients can be set only with custom_gradients.");
    }
    folds_.at(fold).updater.set_gradients(gradients, hessians);
  }

  void copy_scores(size_t fold, double* out) const override {
    copy_by_row(updater(fold), &ScoreUpdater::scores, out);
  }

  void copy_scores_at(size_t fold, std::span<const int64_t> rows, double* out) const override {
    const ScoreUpdater& model = updater(fold);
    for (int64_t row : rows) {
      for (int output = 0; output < model.n_outputs(); ++output) *out++ = model.scores(output)[row];
    }
  }

  void copy_residuals(size_t fold, double* out) const override {
    copy_by_row(updater(fold), &ScoreUpdater::residuals, out);
  }

  void copy_hessians(size_t fold, double* out) const override {
    copy_by_row(updater(fold), &ScoreUpdater::hessians, out);
  }

  void copy_leaves(size_t tree, uint32_t* out) const override {
    std::copy_n(leaves(tree), n_rows(), out);
  }

  void copy_sampled(size_t fold, int64_t round, uint8_t* out) const override {
    sample(fold, round).mark(0, n_rows(), out);
  }

 private:
  struct FoldModel {
    const BinMatrix& matrix;
    Key seed;
    ScoreUpdater updater;
    Buffer<uint32_t> leaf_of;
  };

  struct Losses {
    double training = 0.0, validation = 0.0;
  };

  struct Round {
    std::vector<Tree> trees;
    std::vector<Losses> losses;
    std::optional<int64_t> number = {};  // set if the trees are to be grown
    std::optional<double> rate = {};     // set if they are to be added to the scores
    bool refits = false;
  };

  Round& queue(std::vector<Tree> trees) {
    return queued_.emplace_back(Round{std::move(trees), std::vector<Losses>(folds_.size())});
  }

  std::vector<double> by_fold(double Losses::* loss) const {
    std::vector<double> figures;
    for (const Losses& losses : losses_) figures.push_back(losses.*loss);
    return figures;
  }

  const ScoreUpdater& updater(size_t fold) const { return folds_.at(fold).updater; }
  bool samples_by_gradient() const {
    return settings_.gradient_sampling && settings_.subsample < 1;
  }

  // Returns each row's leaf in one of the round's trees.
  uint32_t* leaves(size_t tree) const {
    return folds_.at(tree / trees_per_fold_).leaf_of.data() + tree % trees_per_fold_ * n_rows();
  }

  // Returns the rows that give the leaf values of the fold's trees in that round.
  RowSample sample(size_t fold, int64_t round) const {
    const FoldModel& model = folds_.at(fold);
    return {.roles = model.updater.roles(),
            .key = child_key(child_key(child_key(model.seed, round), 0), Stream::rows),
            .first_row = static_cast<uint32_t>(data_.communicator.first_row),
            .limit = samples_by_gradient()
                         ? UINT32_MAX
                         : static_cast<uint32_t>(settings_.subsample * UINT32_MAX),
            .units = settings_.sample_keys};
  }

  // Takes one fold model through one round.
  void run_round(Round& round, size_t fold, LearnerLease lease) {
    const size_t first = fold * trees_per_fold_;
    lease.share(trees_per_fold_, [&](size_t output, LearnerLease part) {
      const size_t index = first + output;
      if (round.number) {
        round.trees[index] = grow_one(index, *round.number, part);
      } else {
        part.learner().find_leaves(folds_[fold].matrix, round.trees[index], false, leaves(index));
      }
      if (round.refits) {
        const RowSample all{.roles = updater(fold).roles()};
        set_leaves(round.trees[index], index, all, true, part.n_threads);
      }
    });
    if (round.rate) move_scores(fold, &round.trees[first], *round.rate, lease.n_threads);
    round.losses[fold] = {updater(fold).training_loss(), updater(fold).validation_loss()};
  }

  void move_scores(size_t fold, const Tree* trees, double rate, int n_threads) {
    ScoreUpdater& updater = folds_[fold].updater;
    const size_t width = leaf_width_;
    std::vector<std::vector<double>> steps(updater.n_outputs());
    for (size_t output = 0; output < steps.size(); ++output) {
      const Tree& tree = trees[output / width];
      steps[output].resize(tree.n_leaves());
      for (size_t leaf = 0; leaf < steps[output].size(); ++leaf) {
        steps[output][leaf] = rate * tree.values[leaf * width + output % width];
      }
    }
    updater.update(n_threads, [&](size_t begin, size_t end) {
      for (size_t output = 0; output < steps.size(); ++output) {
        add_steps(steps[output], leaves(fold * trees_per_fold_ + output / width) + begin,
                  end - begin, updater.scores(int(output)) + begin);
      }
    });
  }

  Tree grow_one(size_t index, int64_t round, LearnerLease lease) {
    TreeLearner& learner = lease.learner();
    const FoldModel& fold = folds_[index / trees_per_fold_];
    const auto output = static_cast<int>(index % trees_per_fold_);
    const Key key = child_key(child_key(fold.seed, round), output);
    const RowSample rows = sample(index / trees_per_fold_, round);

    const TreeGradients gradients{fold.updater, output, leaf_width_, settings_.newton_gain};
    std::optional<GradientSampler> sampler;
    if (samples_by_gradient()) sampler.emplace(gradients, settings_.subsample, rows);
    const GradientStats stats(gradients, sampler ? &*sampler : nullptr, key);
    const GrowingTree& grown = learner.grow(fold.matrix, stats, rows, tree_settings_, key);
    Tree tree = grown.finalize(fold.matrix.binnings(), cover(learner));
    learner.find_leaves(fold.matrix, tree, true, leaves(index));
    set_leaves(tree, index, rows, samples_by_gradient(), lease.n_threads);
    return tree;
  }

  // Gives each leaf its step from these rows, and with `recounts` their weight and number too.
  void set_leaves(Tree& tree, size_t index, const RowSample& rows, bool recounts, int n_threads) {
    const FoldModel& fold = folds_[index / trees_per_fold_];
    const auto output = static_cast<int>(index % trees_per_fold_);
    const BoostingLeaves leaf_stats(
        fold.updater, rows, leaves(index),
        {output, leaf_width_, tree_settings_.l2, settings_.max_step, n_threads}, recounts, tree);
    tree.width = leaf_width_;
    tree.output = output;
    const auto steps_of = [&](const auto& loss) { return loss.leaf_values(leaf_stats); };
    tree.values = settings_.custom_gradients ? newton_steps(leaf_stats)
                                             : std::visit(steps_of, fold.updater.objective());
    tree.give_each_leaf_a_row();
    make_monotone(tree, tree_settings_.monotone);
  }

  // Returns the weight of each leaf's rows, or for a sample by gradient, a multiple of an estimate.
  std::vector<double> cover(const TreeLearner& learner) const {
    if (weights_.data() != nullptr && !samples_by_gradient()) return learner.cover(weights_);
    const GrowingTree& grown = learner.tree();
    std::vector<double> cover;
    for (int node : learner.leaf_nodes()) {
      cover.push_back(double(samples_by_gradient() ? grown.weight(node) : grown.count(node)));
    }
    return cover;
  }

  const Dataset& data_;
  TreeSettings tree_settings_;
  Objective objective_;
  BoostingSettings settings_;
  LearnerPool learners_;
  SampleWeights weights_;
  std::optional<std::vector<double>> stopping_weights_;
  int leaf_width_;
  size_t trees_per_fold_;
  std::deque<FoldModel> folds_;
  std::deque<Round> queued_, finished_;
  std::vector<Losses> losses_;
};

}  // namespace

std::unique_ptr<BoostingBackend> cpu_boosting(const Dataset& data, TreeSettings tree_settings,
                                              Objective objective, BoostingSettings settings) {
  return std::make_unique<CpuBoosting>(data, std::move(tree_settings), objective, settings);
}

}  // namespace woodlot
