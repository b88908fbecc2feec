#include "ensemble/queued_boosting.hpp"

#include <stdexcept>

#include "tree/monotone.hpp"

namespace woodlot {

QueuedBoosting::QueuedBoosting(size_t n_rows, TargetShape shape, const Communicator& communicator,
                               TreeSettings tree_settings, Objective objective,
                               BoostingSettings settings)
    : communicator_(communicator),
      tree_settings_(std::move(tree_settings)),
      objective_(std::move(objective)),
      settings_(settings),
      n_rows_(n_rows) {
  const int n_outputs = objective_.n_outputs(shape);
  if (n_outputs < 1)
    throw std::invalid_argument(
        "This objective needs a target of classes, or another number of targets.");
  leaf_width_ = settings.vector_leaves ? n_outputs : 1;
  trees_per_fold_ = n_outputs / leaf_width_;
}

void QueuedBoosting::grow(int64_t round) {
  revisit(std::vector<Tree>(trees_per_round()));
  queued_.back().number = round;
}

void QueuedBoosting::revisit(std::vector<Tree> trees) {
  queued_.push_back({std::move(trees), std::vector<Losses>(n_folds())});
}

void QueuedBoosting::refit(std::vector<Tree> trees) {
  revisit(std::move(trees));
  queued_.back().refits = true;
}

void QueuedBoosting::add_trees(double rate) {
  if (queued_.empty()) throw std::invalid_argument("No round is queued.");
  queued_.back().rate = rate;
}

void QueuedBoosting::finish_rounds() {
  std::ranges::move(queued_, std::back_inserter(finished_));
  queued_.clear();
}

std::vector<Tree> QueuedBoosting::take_round() {
  if (finished_.empty()) throw std::invalid_argument("No round has been run.");
  Round round = std::move(finished_.front());
  finished_.pop_front();
  losses_ = std::move(round.losses);
  return std::move(round.trees);
}

std::vector<double> QueuedBoosting::by_fold(double Losses::* loss) const {
  std::vector<double> figures;
  for (const Losses& losses : losses_) figures.push_back(losses.*loss);
  return figures;
}

Key QueuedBoosting::key_of(size_t tree, int64_t round) const {
  return child_key(child_key(fold_samples_.at(fold_of(tree)).seed, round), output_of(tree));
}

RowSample QueuedBoosting::sample(size_t fold, int64_t round) const {
  return {.roles = fold_samples_.at(fold).roles,
          .key = child_key(key_of(fold * trees_per_fold_, round), Stream::rows),
          .first_row = static_cast<uint32_t>(communicator_.first_row),
          .limit = samples_by_gradient() ? UINT32_MAX
                                         : static_cast<uint32_t>(settings_.subsample * UINT32_MAX),
          .units = settings_.sample_keys};
}

void QueuedBoosting::copy_sampled(size_t fold, int64_t round, uint8_t* out) const {
  sample(fold, round).mark(0, n_rows(), out);
}

std::vector<double> QueuedBoosting::searched_cover(const GrowingTree& tree,
                                                   std::span<const int> leaves) const {
  std::vector<double> cover;
  for (int node : leaves) {
    cover.push_back(double(samples_by_gradient() ? tree.weight(node) : tree.count(node)));
  }
  return cover;
}

LeafOptions QueuedBoosting::leaf_options(size_t tree) const {
  return {output_of(tree), leaf_width_, tree_settings_.l2, settings_.max_step};
}

void QueuedBoosting::set_leaf_values(Tree& tree, const LeafStats& leaves,
                                     const AnyLoss& loss) const {
  tree.width = leaves.width();
  tree.output = leaves.first_output();
  const auto steps_of = [&](const auto& chosen) { return chosen.leaf_values(leaves); };
  tree.values = settings_.custom_gradients ? newton_steps(leaves) : std::visit(steps_of, loss);
  tree.give_each_leaf_a_row();
  make_monotone(tree, tree_settings_.monotone);
}

std::vector<double> QueuedBoosting::steps(const Tree* trees, size_t output, double rate) const {
  const Tree& tree = trees[output / leaf_width_];
  std::vector<double> by_leaf(tree.n_leaves());
  for (size_t leaf = 0; leaf < by_leaf.size(); ++leaf) {
    by_leaf[leaf] = rate * tree.values[leaf * leaf_width_ + output % leaf_width_];
  }
  return by_leaf;
}

void QueuedBoosting::require_custom_gradients() const {
  if (!settings_.custom_gradients) {
    throw std::invalid_argument("Gradients can be set only with custom_gradients.");
  }
}

}  // namespace woodlot
