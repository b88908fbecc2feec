#include "cpu/ensemble/adaboost_state.hpp"

namespace woodlot {

AdaBoostState::AdaBoostState(const BinMatrix& matrix, const Dataset& data,
                             TreeSettings tree_settings, AdaBoostSettings settings, Key seed)
    : matrix_(matrix),
      data_(data),
      tree_settings_(std::move(tree_settings)),
      settings_(settings),
      seed_(seed),
      learner_(data_.communicator, data_.n_threads),
      sample_weights_(data),
      strategy_(choose_strategy(data, tree_settings_.criterion, /*votes=*/true)),
      sampler_(n_rows(), data_.communicator),
      log_weights_(n_rows()),
      losses_(n_rows()),
      fixed_(n_rows()),
      counts_(settings.resample ? n_rows() : 0),
      leaf_of_(n_rows()) {
  for_each_row(data_, [&, weights = data.weights](size_t row) {
    log_weights_[row] = weights == nullptr ? 0.0 : logarithm(weights[row]);
    losses_[row] = leaf_of_[row] = 0;
    if (settings.resample) counts_[row] = 0;
  });
  fix_weights();
}

void AdaBoostState::fix_weights() {
  const double* const logs = log_weights_.data();
  const double top = largest_over(data_, [=](size_t row) { return logs[row]; });
  const double scale = scale_for(1.0, term_bits(data_.communicator.total_rows));
  total_ = total_over(data_, [=, fixed = fixed_.data()](size_t row) {
    return fixed[row] = std::max<int64_t>(1, nearest(exponential(logs[row] - top) * scale));
  });
}

void AdaBoostState::draw_rows(int64_t round) {
  sampler_.weigh(fixed_.data(), data_.communicator, data_.n_threads);
  const Key key = child_key(child_key(seed_, round), Stream::rows);
  sampler_.count(key, data_.communicator.total_rows, data_.n_threads, counts_.data());
}

// Cover describes the table, so it goes by the user's weights and not by this round's.
Tree AdaBoostState::grow(int64_t round) {
  const int64_t total_rows = data_.communicator.total_rows;
  if (settings_.resample) draw_rows(round);
  const Bag bag = settings_.resample ? Bag{.counts = counts_.data(), .total = total_rows}
                                     : Bag{.weights = fixed_.data(), .total = total_};
  const TreeWeights weights(bag, total_rows);
  const auto stats = strategy_->row_stats(weights);
  learner_.grow(matrix_, *stats, {.counts = bag.counts}, tree_settings_, child_key(seed_, round));
  Tree tree = learner_.tree().finalize(matrix_.binnings(), learner_.cover(sample_weights_));
  strategy_->set_leaves(learner_, weights, tree);
  if (settings_.resample) {
    learner_.route(matrix_, tree);
    std::ranges::copy(learner_.cover(sample_weights_), tree.cover.begin());
    const auto count = [](size_t, std::span<const Row> rows, int64_t& n) { n += rows.size(); };
    std::ranges::copy(learner_.sums_by_leaf(count), tree.row_count.begin());
  }
  note_losses(tree);
  return tree;
}

void AdaBoostState::revisit(int64_t round, const Tree& tree) {
  if (settings_.resample) draw_rows(round);
  learner_.route(matrix_, tree);
  note_losses(tree);
}

void AdaBoostState::note_losses(const Tree& tree) {
  double* const losses = losses_.data();
  uint32_t* const leaf_of = leaf_of_.data();
  learner_.for_each_run([=, &tree, y = data_.target](size_t leaf, auto rows, size_t) {
    const double* const values = &tree.values[size_t(tree.value_row[leaf]) * tree.width];
    for (Row row : rows) leaf_of[row] = static_cast<uint32_t>(leaf);
    if (y.n_classes > 0) {
      for (Row row : rows) losses[row] = 1.0 - values[y.labels[row]];
    } else {
      for (Row row : rows) losses[row] = std::abs(y.numbers[row] - values[0]);
    }
  });
  largest_error_ = largest_over(data_, [=](size_t row) { return losses[row]; });
  if (data_.target.n_classes > 0 || largest_error_ == 0) return;
  for_each_row(data_, [=, most = largest_error_, shape = settings_.error_shape](size_t row) {
    const double share = losses[row] / most;
    losses[row] = shape == ErrorShape::linear   ? share
                  : shape == ErrorShape::square ? share * share
                                                : 1.0 - exponential(-share);
  });
}

double AdaBoostState::error() const {
  const double* const losses = losses_.data();
  if (counts_only_draws()) {
    const auto wrong = [=, counts = counts_.data()](size_t row) {
      return losses[row] > 0 ? counts[row] : 0;
    };
    return double(total_over(data_, wrong)) / double(data_.communicator.total_rows);
  }
  const auto wrong = [=, fixed = fixed_.data()](size_t row) {
    return nearest(small_to_double(fixed[row]) * losses[row]);
  };
  return double(total_over(data_, wrong)) / double(total_);
}

double AdaBoostState::log_drawn_weight() const {
  const auto log_of = [logs = log_weights_.data(), counts = counts_.data()](size_t row) {
    return counts[row] > 0 ? logs[row] : -kInfinity;
  };
  const double top = largest_over(data_, log_of);
  const double scale = scale_for(1.0, term_bits(data_.communicator.total_rows));
  const auto term = [=](size_t row) { return nearest(exponential(log_of(row) - top) * scale); };
  return top + logarithm(double(total_over(data_, term)));
}

void AdaBoostState::reweight(double step) {
  double *const logs = log_weights_.data(), *const losses = losses_.data();
  if (counts_only_draws()) {
    const uint32_t* const counts = counts_.data();
    const double before = log_drawn_weight();
    for_each_row(data_,
                 [=](size_t row) { logs[row] += counts[row] > 0 ? step * losses[row] : 0.0; });
    const double excess = log_drawn_weight() - before;
    for_each_row(data_, [=](size_t row) { logs[row] -= counts[row] > 0 ? excess : 0.0; });
  } else {
    for_each_row(data_, [=](size_t row) { logs[row] += step * losses[row]; });
  }
  fix_weights();
}

}  // namespace woodlot
