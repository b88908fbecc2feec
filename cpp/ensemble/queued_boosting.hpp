// The part of a boosting back end that touches no row, and so is the same on every device.
#pragma once

#include <deque>
#include <optional>

#include "common/communicator.hpp"
#include "ensemble/boosting_backend.hpp"
#include "ensemble/summed_leaves.hpp"
#include "tree/growing_tree.hpp"

namespace woodlot {

// It keeps the queue of rounds, and knows each tree's key and sample. A round's trees are numbered
// fold by fold.
class QueuedBoosting : public BoostingBackend {
 public:
  QueuedBoosting(size_t n_rows, TargetShape shape, const Communicator& communicator,
                 TreeSettings tree_settings, Objective objective, BoostingSettings settings);

  size_t n_rows() const final { return n_rows_; }
  size_t n_folds() const final { return fold_samples_.size(); }
  size_t n_outputs() const final { return trees_per_fold_ * leaf_width_; }
  size_t trees_per_round() const final { return n_folds() * trees_per_fold_; }

  void grow(int64_t round) final;
  void revisit(std::vector<Tree> trees) final;
  void refit(std::vector<Tree> trees) final;
  void add_trees(double rate) final;
  std::vector<Tree> take_round() final;
  std::vector<double> training_losses() const final { return by_fold(&Losses::training); }
  std::vector<double> validation_losses() const final { return by_fold(&Losses::validation); }
  void copy_sampled(size_t fold, int64_t round, uint8_t* out) const final;

 protected:
  struct Round {
    std::vector<Tree> trees;
    std::vector<Losses> losses;
    std::optional<int64_t> number = {};  // set if the trees are to be grown
    std::optional<double> rate = {};     // set if they are to be added to the scores
    bool refits = false;
  };

  void note_fold(const Role* roles, Key seed) { fold_samples_.push_back({roles, seed}); }

  // Makes the queued rounds, which have been run, ready to be taken.
  void finish_rounds();

  size_t fold_of(size_t tree) const { return tree / trees_per_fold_; }
  int output_of(size_t tree) const { return static_cast<int>(tree % trees_per_fold_); }
  Key key_of(size_t tree, int64_t round) const;

  // Returns the share of the rows that a sample by gradient draws, or 1 if there is no such sample.
  double gradient_share() const { return settings_.gradient_sampling ? settings_.subsample : 1.0; }
  bool samples_by_gradient() const { return gradient_share() < 1; }

  // Returns the rows that give the leaf values of the fold's trees in that round.
  RowSample sample(size_t fold, int64_t round) const;

  // Returns the count of each leaf's rows, or for a sample by gradient, a multiple of an estimate
  // of their weight.
  std::vector<double> searched_cover(const GrowingTree& tree, std::span<const int> leaves) const;

  LeafOptions leaf_options(size_t tree) const;
  void set_leaf_values(Tree& tree, const LeafStats& leaves, const AnyLoss& loss) const;

  // Returns what each leaf adds to the scores of one of a fold's outputs, given the fold's trees.
  std::vector<double> steps(const Tree* trees, size_t output, double rate) const;

  void require_custom_gradients() const;

  const Communicator& communicator_;
  const TreeSettings tree_settings_;
  const Objective objective_;
  const BoostingSettings settings_;
  int leaf_width_;
  size_t trees_per_fold_;
  std::deque<Round> queued_;
  std::vector<Losses> losses_;

 private:
  struct FoldSample {
    const Role* roles;
    Key seed;
  };

  std::vector<double> by_fold(double Losses::* loss) const;

  size_t n_rows_;
  std::vector<FoldSample> fold_samples_;
  std::deque<Round> finished_;
};

}  // namespace woodlot
