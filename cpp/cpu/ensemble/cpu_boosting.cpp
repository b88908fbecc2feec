#include "cpu/ensemble/cpu_boosting.hpp"

#include <stdexcept>

#include "cpu/ensemble/boosting_leaves.hpp"
#include "cpu/ensemble/gradient_stats.hpp"
#include "cpu/ensemble/leaf_steps.hpp"
#include "cpu/learner/learner_pool.hpp"
#include "cpu/runtime/exact_sums.hpp"
#include "ensemble/queued_boosting.hpp"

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

class CpuBoosting final : public QueuedBoosting {
 public:
  CpuBoosting(const Dataset& data, TreeSettings tree_settings, Objective objective,
              BoostingSettings settings)
      : QueuedBoosting(data.n_rows(), {data.target.n_classes, data.target.n_targets},
                       data.communicator, std::move(tree_settings), std::move(objective), settings),
        data_(data),
        learners_(data.communicator, data.n_threads),
        weights_(data) {}

  void add_fold(const BinMatrix& matrix, const Role* roles, Key seed) override {
    note_fold(roles, seed);
    folds_.push_back({matrix,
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
      losses_[fold] = updater.measures().losses();
    });
  }

  void set_stopping_weights(std::span<const double> weights) override {
    stopping_weights_.emplace(weights.begin(), weights.end());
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
    for (CpuBoosting* backend : backends) backend->finish_rounds();
  }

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
    require_custom_gradients();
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

  void copy_terms(size_t tree, int64_t round, double* out) const override {
    stats_of(tree, round).copy_terms(out);
  }

 private:
  struct FoldModel {
    const BinMatrix& matrix;
    ScoreUpdater updater;
    Buffer<uint32_t> leaf_of;
  };

  const ScoreUpdater& updater(size_t fold) const { return folds_.at(fold).updater; }

  // Returns each row's leaf in one of the round's trees.
  uint32_t* leaves(size_t tree) const {
    return folds_.at(fold_of(tree)).leaf_of.data() + output_of(tree) * n_rows();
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
        set_leaves(round.trees[index], index, {.roles = updater(fold).roles()}, true,
                   part.n_threads);
      }
    });
    if (round.rate) move_scores(fold, &round.trees[first], *round.rate, lease.n_threads);
    round.losses[fold] = updater(fold).measures().losses();
  }

  void move_scores(size_t fold, const Tree* trees, double rate, int n_threads) {
    ScoreUpdater& updater = folds_[fold].updater;
    std::vector<std::vector<double>> by_output;
    for (size_t output = 0; output < n_outputs(); ++output) {
      by_output.push_back(steps(trees, output, rate));
    }
    updater.update(n_threads, [&](size_t begin, size_t end) {
      for (size_t output = 0; output < by_output.size(); ++output) {
        add_steps(by_output[output], leaves(fold * trees_per_fold_ + output / leaf_width_) + begin,
                  end - begin, updater.scores(int(output)) + begin);
      }
    });
  }

  // Returns what each row adds to the sums of one of a round's trees.
  GradientStats stats_of(size_t index, int64_t round) const {
    const ScoreUpdater& fold = updater(fold_of(index));
    const RowSample rows = sample(fold_of(index), round);
    const TreeGradients gradients{fold.residuals(output_of(index)), n_rows(), leaf_width_,
                                  settings_.newton_gain, weights_};
    std::vector<PilotRow> pilot;
    if (samples_by_gradient()) {
      for (Row row : pilot_rows(rows, n_rows(), communicator_))
        pilot.push_back(gradients.pilot(row));
    }
    const TreePlan plan = plan_tree(gradients, output_of(index), fold.measures(),
                                    {gradient_share(), pilot}, key_of(index, round), communicator_);
    return {gradients, plan, rows};
  }

  Tree grow_one(size_t index, int64_t round, LearnerLease lease) {
    TreeLearner& learner = lease.learner();
    const BinMatrix& matrix = folds_[fold_of(index)].matrix;
    const RowSample rows = sample(fold_of(index), round);
    const GradientStats stats = stats_of(index, round);
    const GrowingTree& grown =
        learner.grow(matrix, stats, rows, tree_settings_, key_of(index, round));
    const bool covers_by_weight = weights_.data() != nullptr && !samples_by_gradient();
    Tree tree = grown.finalize(
        matrix.binnings(),
        covers_by_weight ? learner.cover(weights_) : searched_cover(grown, learner.leaf_nodes()));
    learner.find_leaves(matrix, tree, true, leaves(index));
    set_leaves(tree, index, rows, samples_by_gradient(), lease.n_threads);
    return tree;
  }

  // Gives each leaf its step from these rows, and with `recounts` their weight and number too.
  void set_leaves(Tree& tree, size_t index, const RowSample& rows, bool recounts, int n_threads) {
    const ScoreUpdater& fold = updater(fold_of(index));
    const BoostingLeaves stats(fold, rows, leaves(index), leaf_options(index), n_threads, recounts,
                               tree);
    set_leaf_values(tree, stats, fold.loss());
  }

  const Dataset& data_;
  LearnerPool learners_;
  SampleWeights weights_;
  std::optional<std::vector<double>> stopping_weights_;
  std::deque<FoldModel> folds_;
};

}  // namespace

std::unique_ptr<BoostingBackend> cpu_boosting(const Dataset& data, TreeSettings tree_settings,
                                              Objective objective, BoostingSettings settings) {
  return std::make_unique<CpuBoosting>(data, std::move(tree_settings), std::move(objective),
                                       settings);
}

}  // namespace woodlot
