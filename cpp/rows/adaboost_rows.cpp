#include "rows/adaboost_rows.hpp"

namespace woodlot {

AdaBoostRows::AdaBoostRows(const BinnedTable& table, const Target& target, const double* weights,
                           TreeSettings tree_settings, AdaBoostSettings settings, Key seed,
                           const Peers& peers, int n_threads)
    : table_(table),
      target_(target),
      tree_settings_(std::move(tree_settings)),
      settings_(settings),
      seed_(seed),
      peers_(peers),
      n_threads_(n_threads),
      sample_weights_(weights, target.n_rows, peers, n_threads),
      terms_(target, tree_settings_.criterion, peers_, n_threads),
      draw_(target.n_rows, peers),
      log_weights_(target.n_rows),
      losses_(target.n_rows),
      fixed_(target.n_rows),
      counts_(settings.resample ? target.n_rows : 0),
      leaf_of_(target.n_rows) {
  builder_.place(table, peers_, n_threads);
  for_each_row(n_rows(), n_threads, [&](size_t row) {
    log_weights_[row] = weights == nullptr ? 0.0 : logarithm(weights[row]);
    losses_[row] = leaf_of_[row] = 0;
    if (settings.resample) counts_[row] = 0;
  });
  fix_weights();
}

void AdaBoostRows::fix_weights() {
  const double* const logs = log_weights_.data();
  const double top =
      peers_.max(max_over(n_rows(), n_threads_, [=](size_t row) { return logs[row]; }));
  const double scale = scale_for(1.0, term_bits(peers_.total_rows));
  total_ = peers_.sum(sum_over(n_rows(), n_threads_, [=, fixed = fixed_.data()](size_t row) {
    return fixed[row] = std::max<int64_t>(1, nearest(exponential(logs[row] - top) * scale));
  }));
}

void AdaBoostRows::draw_rows(int64_t round) {
  draw_.weigh(fixed_.data(), peers_, n_threads_);
  const Key key = child_key(child_key(seed_, round), Stream::rows);
  draw_.count(key, peers_.total_rows, n_threads_, counts_.data());
}

Tree AdaBoostRows::grow(int64_t round) {
  const Key key = child_key(seed_, round);
  const auto all = [](Row) { return true; };
  const Sapling* sapling;
  if (settings_.resample) {
    draw_rows(round);
    terms_.weigh_by_counts(counts_.data(), peers_.total_rows);
    const auto drawn = [counts = counts_.data()](Row row) { return counts[row] > 0; };
    sapling = &builder_.grow(terms_, tree_settings_, key, drawn);
  } else {
    terms_.weigh(fixed_.data(), total_);
    sapling = &builder_.grow(terms_, tree_settings_, key, all);
  }
  // Cover describes the table, so it goes by the user's weights and not by this round's.
  Tree tree =
      terms_.harvest(builder_, *sapling, table_, sample_weights_.cover(builder_, peers_), true);
  if (settings_.resample) {
    builder_.route(tree, all);
    std::ranges::copy(sample_weights_.cover(builder_, peers_), tree.cover.begin());
  }
  note_losses(tree);
  return tree;
}

void AdaBoostRows::revisit(int64_t round, const Tree& tree) {
  if (settings_.resample) draw_rows(round);
  builder_.route(tree, [](Row) { return true; });
  note_losses(tree);
}

void AdaBoostRows::note_losses(const Tree& tree) {
  double* const losses = losses_.data();
  builder_.for_each_run(
      [&, leaf_of = leaf_of_.data()](size_t leaf, std::span<const Row> rows, size_t) {
        const double* const values = &tree.values[size_t(tree.value_row[leaf]) * tree.width];
        for (Row row : rows) leaf_of[row] = static_cast<uint32_t>(leaf);
        if (target_.n_classes > 0) {
          for (Row row : rows) losses[row] = 1.0 - values[target_.labels[row]];
        } else {
          for (Row row : rows) losses[row] = std::abs(target_.numbers[row] - values[0]);
        }
      });
  largest_miss_ =
      peers_.max(max_over(n_rows(), n_threads_, [=](size_t row) { return losses[row]; }));
  if (target_.n_classes > 0 || largest_miss_ == 0) return;
  for_each_row(n_rows(), n_threads_,
               [=, most = largest_miss_, shape = settings_.error_shape](size_t row) {
                 const double share = losses[row] / most;
                 losses[row] = shape == ErrorShape::linear   ? share
                               : shape == ErrorShape::square ? share * share
                                                             : 1.0 - exponential(-share);
               });
}

bool AdaBoostRows::is_right_on_all() const { return largest_miss_ == 0; }

double AdaBoostRows::error() const {
  const double* const losses = losses_.data();
  if (judges_draws()) {
    const auto wrong = [=, counts = counts_.data()](size_t row) {
      return losses[row] > 0 ? counts[row] : 0;
    };
    return double(peers_.sum(sum_over(n_rows(), n_threads_, wrong))) / double(peers_.total_rows);
  }
  const auto wrong = [=, fixed = fixed_.data()](size_t row) {
    return nearest(small_to_double(fixed[row]) * losses[row]);
  };
  return double(peers_.sum(sum_over(n_rows(), n_threads_, wrong))) / double(total_);
}

double AdaBoostRows::log_drawn_weight() const {
  const auto log_of = [logs = log_weights_.data(), counts = counts_.data()](size_t row) {
    return counts[row] > 0 ? logs[row] : -kInfinity;
  };
  const double top = peers_.max(max_over(n_rows(), n_threads_, log_of));
  const double scale = scale_for(1.0, term_bits(peers_.total_rows));
  const auto term = [=](size_t row) { return nearest(exponential(log_of(row) - top) * scale); };
  return top + logarithm(double(peers_.sum(sum_over(n_rows(), n_threads_, term))));
}

void AdaBoostRows::reweight(double step) {
  double *const logs = log_weights_.data(), *const losses = losses_.data();
  if (judges_draws()) {
    const uint32_t* const counts = counts_.data();
    const double before = log_drawn_weight();
    for_each_row(n_rows(), n_threads_,
                 [=](size_t row) { logs[row] += counts[row] > 0 ? step * losses[row] : 0.0; });
    const double excess = log_drawn_weight() - before;
    for_each_row(n_rows(), n_threads_,
                 [=](size_t row) { logs[row] -= counts[row] > 0 ? excess : 0.0; });
  } else {
    for_each_row(n_rows(), n_threads_, [=](size_t row) { logs[row] += step * losses[row]; });
  }
  fix_weights();
}

}  // namespace woodlot
